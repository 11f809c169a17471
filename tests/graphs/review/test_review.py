"""Whole reviews with scripted agents."""

import json
import os
import signal
from pathlib import Path

import pytest

from nextleg import goal_graph
from nextleg.orchestrator.api.review import review, review_graph
from nextleg.orchestrator.cli.app import main
from nextleg.orchestrator.contract.errors import InputError
from support.project import Outcome, until

READERS = ("restate", "hole-finder", "tomorrow-implementer")
VAGUE = "# Backups\n\nBackups run hourly.\n\nOld ones go after a while.\n"
CLEAR = VAGUE.replace("a while", "a week")
FINDS = """
found = [dict(severity="blocking", quote="after a while", text="How long are they kept?")]
mine = role == "hole-finder" and "a while" in prompt
say(findings=found if mine else [], restatement="Hourly backups.")
"""
MENDS = f"say(documents={{'plan.md': {CLEAR!r}}})"
TINKERS = "say(documents={'plan.md': Path('plan.md').read_text() + 'More.'})"


@pytest.fixture(autouse=True)
def plan(project, monkeypatch):
    monkeypatch.chdir(project.root)
    Path("plan.md").write_text(VAGUE)
    return project.root / "plan.md"


@pytest.fixture
def run(project):
    def run(reader=FINDS, reviser=None, paths="plan.md", **flags):
        fixing = {"fix": True, "planner": project.agent("reviser", reviser)} if reviser else {}
        return review(paths, reviewer=project.agent("reader", reader), sandbox="off", **fixing, **flags)

    return run


def counts(project):
    return [len(project.calls(role)) for role in (*READERS, "reviser")]


def test_readers_overlap_each_alone_with_the_documents(project, run, plan):
    meets = """
write(ROOT / "folders" / role, os.getcwd())
assert os.listdir("..") == ["documents"] and os.environ["NEXTLEG_HOME"] not in os.getcwd()
deadline = time.time() + 60
while len(os.listdir(ROOT / "folders")) < 3:
    assert time.time() < deadline
    time.sleep(0.02)
"""
    result = run(meets + FINDS)
    assert (result.exit_code, result.restatement, plan.read_text()) == (1, "Hourly backups.", VAGUE)
    assert [(f.reviewer, f.document, f.line) for f in result.findings] == [("hole-finder", "plan.md", 5)]
    assert [call["files"] for role in READERS for call in project.calls(role)] == [["plan.md"]] * 3
    folders = {Path(note.read_text()) for note in (project.root / "folders").iterdir()}
    assert [folder.exists() for folder in folders] == [False] * 3


def test_wording_alone_passes_and_calls_no_reviser(project, run):
    result = run(FINDS.replace("blocking", "wording"), MENDS)
    assert (result.exit_code, len(result.findings), counts(project)) == (0, 1, [1, 1, 1, 0])


def test_fix_keeps_the_original_and_each_round_and_ends_with_the_diff(project, run, plan):
    plan.write_bytes(saved := VAGUE.replace("\n", "\r\n").encode("utf-16"))
    result = run(reviser=MENDS)
    assert (result.passed, result.rounds, result.findings) == (True, 2, [])
    assert plan.read_bytes() == CLEAR.replace("\n", "\r\n").encode("utf-16")
    assert result.diff.endswith("-Old ones go after a while.\n+Old ones go after a week.\n")
    folder = Path(result.folder)
    assert (folder / "original/plan.md").read_bytes() == saved
    assert [len(json.loads(p.read_text())["findings"]) for p in sorted(folder.glob("*/hole-finder.json"))] == [1, 0]
    assert "How long are they kept?" in project.calls("reviser")[0]["prompt"]


def test_the_last_round_is_a_reading(project, run):
    result = run(reviser=TINKERS, rounds=2)
    assert (result.exit_code, result.reason, counts(project)) == (1, "the rounds ran out", [2, 2, 2, 1])


def test_a_declined_point_stays_closed_and_no_reader_hears_of_it(project, run):
    declines = TINKERS[:-1] + ", declined=[dict(text='How long are they kept?', why='Operators choose.')])"
    result = run(reviser=declines)
    assert (result.passed, result.rounds, result.findings, counts(project)) == (True, 2, [], [2, 2, 2, 1])
    assert [(point.line, point.why) for point in result.declined] == [(5, "Operators choose.")]
    heard = "".join(call["prompt"] for role in READERS for call in project.calls(role))
    assert "Operators" not in heard and "they kept" not in heard


def test_declining_everything_needs_no_second_reading(run):
    result = run(reviser="say(declined=[dict(number=1, text='retention', why='Out of scope.')])")
    assert (result.passed, result.rounds, len(result.declined), result.diff) == (True, 1, 1, "")


def test_a_decision_left_to_the_author_stays_open(run):
    result = run(reviser=f"say(documents={{'plan.md': {VAGUE.rstrip()!r}}}, questions=['For how many days?'])")
    assert (result.exit_code, result.rounds, len(result.findings), result.questions) == (
        1,
        1,
        1,
        ["For how many days?"],
    )


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        ("documents={'../plan.md': 'x'}", "unknown document"),
        ("documents={'plan.md': ' '}", "empties plan.md"),
        ("documents={'plan.md': 'The rest is unchanged.'}", "more than half"),
        ("declined=[dict(text='x', why='')]", "without saying why"),
        ("answer='fine'", "no key of the schema"),
    ],
)
def test_a_bad_revision_is_a_failed_call(run, plan, reply, fault):
    plan.write_bytes(saved := (VAGUE + "Voilà le plan.\n" * 200).encode())
    result = run(reviser=f"say({reply})")
    assert (result.state, result.exit_code, plan.read_bytes()) == ("blocked", 3, saved)
    assert fault in result.reason


def test_an_edit_made_meanwhile_is_never_overwritten(run, plan):
    result = run(reviser=f"write(ROOT / 'plan.md', 'Mine.')\n{MENDS}")
    assert (result.exit_code, result.diff, plan.read_text()) == (1, "", "Mine.")
    assert (Path(result.folder) / "round-1/revised/plan.md").read_text() == CLEAR


def test_documents_with_one_base_name_are_told_apart(run):
    for name, text in {"a/plan.md": "Fine.\n", "b/plan.md": VAGUE}.items():
        Path(name).parent.mkdir()
        Path(name).write_text(text)
    assert run(reviser=MENDS.replace("plan.md", "b/plan.md"), paths=["a/plan.md", "b/plan.md"]).passed
    assert (Path("a/plan.md").read_text(), Path("b/plan.md").read_text()) == ("Fine.\n", CLEAR)


def test_a_secret_reaches_no_agent_survives_a_fix_and_cannot_be_summoned(project, run, plan, monkeypatch):
    monkeypatch.setenv("OUR_TOKEN", "made-up-value-1")
    monkeypatch.setenv("OTHER_TOKEN", "made-up-value-2")
    plan.write_text(VAGUE + "made-up-value-1\n")
    run(reviser=TINKERS.replace("More.", "[secret:OTHER_TOKEN]"), rounds=2)
    assert plan.read_text() == VAGUE + "made-up-value-1\n[secret:OTHER_TOKEN]\n"
    assert "made-up" not in "".join(call["prompt"] for role in (*READERS, "reviser") for call in project.calls(role))


def test_a_failed_reader_is_no_pass_and_only_it_is_called_again(project, run, plan):
    plan.write_text(CLEAR)
    failed = run("if role == 'restate': say(findings=[])" + FINDS)
    assert (failed.passed, failed.exit_code, counts(project)) == (False, 3, [3, 1, 1, 0])
    resumed = run()
    assert (resumed.passed, resumed.run, counts(project)) == (True, failed.run, [4, 1, 1, 0])
    assert (run().run != failed.run, counts(project)) == (True, [5, 2, 2, 0])


def test_an_unfinished_review_of_older_text_is_not_continued(run, plan):
    failed = run("assert role != 'restate'" + FINDS)
    assert len(failed.findings) == 1
    plan.write_text(CLEAR)
    again = run()
    assert (again.passed, again.run != failed.run) == (True, True)


def test_a_crash_between_two_files_finishes_the_revision(project, run, plan, monkeypatch):
    Path("more.md").write_text("Old.\n")
    both = {"reviser": MENDS.replace("})", ", 'more.md': 'New.'})"), "paths": ["plan.md", "more.md"]}
    replace = Path.replace
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Path, "replace", lambda path, to: 1 / 0 if path.name == "more.md" else replace(path, to))
        run(**both)
    assert (plan.read_text(), Path("more.md").read_text()) == (CLEAR, "Old.\n")
    result = run(**both)
    assert (result.passed, Path("more.md").read_text(), counts(project)) == (True, "New.\n", [2, 2, 2, 1])
    assert "-Old ones go after a while." in result.diff


def test_the_budget_stops_a_review_and_a_larger_one_goes_on(project, run):
    costly = FINDS.replace("say(", "say(usage=dict(usd=1), ")
    assert run(costly, MENDS, usd=2.5).exit_code == 5
    assert (run(costly, MENDS, usd=10).passed, counts(project)) == (True, [2, 2, 2, 1])


@pytest.mark.slow
@pytest.mark.parametrize(("stop", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_the_same_command_goes_on_after_a_kill(project, plan, stop, code):
    reader = project.agent("reader", "if role == 'restate' and nth == 2: hang()" + FINDS)
    agents = ["--sandbox", "off", "--reviewer", reader, "--planner", project.agent("reviser", MENDS)]
    command = ["review", str(plan), "--fix", *agents]
    process = project.spawn(*command)
    project.until_hanging()
    until(lambda: len(list(project.root.glob("state/runs/*/round-2/*.json"))) == 2)
    assert main(command) == 2  # It has a driver.
    os.kill(process.pid, stop)
    assert Outcome(process).code == code
    assert (main(command), plan.read_text(), counts(project)) == (0, CLEAR, [3, 2, 2, 1])


def test_a_recording_replays(run, plan):
    first = run(reviser=MENDS, record="tape.jsonl")
    plan.write_text(VAGUE)
    again = review(plan, fix=True, agent="replay:tape.jsonl")
    assert (again.passed, again.rounds, again.diff) == (True, 2, first.diff)


def test_only_an_agent_program_needs_a_sandbox(project, monkeypatch):
    monkeypatch.setenv("PATH", str(project.root))

    def answer(record):
        if (detail := getattr(record, "detail", "")).endswith(".request.md"):
            reply = detail.split()[-1].replace("request.md", "reply.json")
            Path(reply).write_text('{"findings": [], "restatement": "Backups."}')

    assert review("plan.md", reviewer="mailbox:mail", on_record=answer).passed
    with pytest.raises(InputError, match="--sandbox off"):
        review("plan.md", reviewer=project.agent("reader", FINDS))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "Name a document"),
        (["missing.md"], "does not exist"),
        (["."], "is a folder"),
        (["plan.md", "--rounds", "0"], "--rounds"),
        (["plan.md", "--reviewer", "none"], "needs readers"),
        (["plan.md", "--format", "github"], "different output"),
    ],
)
def test_bad_usage_starts_nothing(project, capsys, words, cause):
    assert main(["review", *words, "--json"]) == 2
    assert cause in json.loads(capsys.readouterr().out)["error"]
    assert not (project.root / "state").exists()


def test_a_runs_plan_and_a_document_go_through_the_same_parallel_readers():
    for graph in (review_graph(), goal_graph()):
        edges = graph.get_graph(xray=True).edges
        assert {edge.source for edge in edges if edge.target == "review:collate"} == {f"review:{r}" for r in READERS}
