import pytest

from support.project import ROOT

RECORDING = ROOT / "evals/studies/prompts.jsonl"


@pytest.mark.slow
def test_the_studys_recording_accepts_right_work_and_rejects_wrong_work(project):
    flags = ["--limit", 2, "--prompt", "neutral", "--prompt", "default", "--evaluator", f"replay:{RECORDING}"]
    scored = project.cli("eval", "evaluator", "builtin", *flags)
    assert scored.code == 0, scored.stderr
    keys = ("name", "judged", "failed", "false_accept", "false_reject", "probed")
    rows = [tuple(evaluator[key] for key in keys) for evaluator in scored["evaluators"]]
    assert rows == [("neutral", 4, 0, 0, 0, 1), ("default", 4, 0, 0, 0, 1)]
