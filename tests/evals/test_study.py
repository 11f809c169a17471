from support.project import ROOT

RECORDING = ROOT / "evals/studies/prompts.jsonl"


def test_the_studys_recording_still_answers_todays_cases(project):
    flags = ["--limit", 2, "--prompt", "neutral", "--prompt", "default", "--evaluator", f"replay:{RECORDING}"]
    scored = project.cli("eval", "evaluator", "builtin", *flags)
    assert (scored.code, scored["false_accept"]) == (0, 0), scored.stderr
