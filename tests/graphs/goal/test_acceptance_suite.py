"""Tests that are written from the request alone are run on the finished work, and an arbiter rules on failures."""

import os
import signal

import pytest

import nextleg
from nextleg.orchestrator.ledger.acceptance import Suite, SuiteRun
from support.driving import ended, go, on_branch, records, worked_on
from support.project import FILES, Project, step, until

pytestmark = pytest.mark.slow

SPEC = "# Files\n\nEach file holds the word *right*.\nThe file `b.txt` ends\nwith a mark.\n"
RUNNER = """case $1 in
a_is_right) grep -q right a.txt ;;
b_is_right) grep -q right b.txt || { echo "got $(cat b.txt)"; exit 1; } ;;
b_has_a_dot) grep -q '[.]' b.txt ;;
b_is_long) test $(wc -c < b.txt) -gt 99 ;;
*) exit 2 ;;
esac"""
QUOTES = {
    "a_is_right": "Each file holds the word right.",
    "b_is_right": "Each file holds the word right.",
    "b_has_a_dot": "The file b.txt ends with a mark.",
    "b_is_long": "The file b.txt ends with a mark.",
    "invented": "Each file is signed.",
}
RULES = """
    verdicts = dict(b_has_a_dot='ambiguous', b_is_long='retired')
    shown = dict(reason='A mark may be a dot or not.', input='cat it', expected='right', actual='wrong')
    say(rulings=[dict(tests=[name], verdict=verdicts.get(name, 'upheld'), **shown) for name in brief['tests']])
"""
MISSES_B = "write('a.txt', 'right') if nth == 1 else write('b.txt', 'wrong' if nth == 2 else 'right')"


def checker(*names, runner=RUNNER, arbiter=RULES, before="pass"):
    """The script of an agent that is the tester, the arbiter and an evaluator that approves."""
    tests = [{"name": name, "quote": QUOTES[name], "source": "SPEC.md"} for name in names]
    return f"""if role == 'tester':
    {before}
    write(brief['folder'] + '/run.sh', {runner!r})
    write(brief['folder'] + '/tests.json', json.dumps({tests}))
    say(command='sh ' + brief['folder'] + '/run.sh')
if role == 'arbiter':
    {arbiter}
verdict(True)"""


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, FILES | {"SPEC.md": SPEC})


def goal(project, names="ab"):
    plan = [step(name, goal=f"Planned step {name}.") for name in names]
    return project.goal(outcome="Do what SPEC.md says.", checkpoints=plan, verify=["test -s a.txt"])


def test_an_upheld_test_is_repaired_and_the_rest_are_retired_or_shown_and_it_all_replays(project):
    recording = project.root / "recording.jsonl"
    status = ended(go(project, goal(project), generator=MISSES_B, evaluator=checker(*QUOTES), record=recording), "done")
    assert (worked_on(project), on_branch(project, status, "b.txt")) == (["a", "b", "final-repair"], "right")
    [tester], [arbiter], repair = project.calls("tester"), project.calls("arbiter"), project.calls("generator")[2]
    assert "Planned step" not in tester["prompt"] + arbiter["prompt"] and "a.txt" not in tester["files"]
    assert arbiter["brief"]["tests"] == ["b_is_right", "b_has_a_dot", "b_is_long"] and "got wrong" in arbiter["prompt"]
    assert QUOTES["b_is_right"] in repair["prompt"] and "cat it" in repair["prompt"]
    assert "b_is_right" not in repair["prompt"] + project.git("log", "-p", status.branch)
    assert [check.tests for check in status.receipt.proved if check.checkpoint == "acceptance suite"] == [2]
    [guess] = status.receipt.guesses
    assert guess.choice == '"The file b.txt ends with a mark." is ambiguous. A mark may be a dot or not.'
    assert any(caveat.endswith("they quote: invented") for caveat in status.receipt.caveats)
    again = nextleg.run(goal(project), repository=project.repo, agent=f"replay:{recording}", sandbox="off")
    assert on_branch(project, ended(again, "done"), "b.txt") == "right"


def test_a_repair_that_breaks_a_test_which_passed_is_not_done(project):
    swaps = "write('a.txt', 'right' if nth % 2 else 'wrong'); write('b.txt', 'wrong' if nth % 2 else 'right')"
    scripts = {"generator": swaps, "evaluator": checker("a_is_right", "b_is_right")}
    status = ended(
        go(project, goal(project, "a"), acceptance_suite="always", patience=1, on_drift="record", **scripts), "blocked"
    )
    assert "still fail after 1 repair" in status.reason
    assert [run.ruled("upheld") for run in records(status, SuiteRun)] == [["b_is_right"], ["a_is_right"]]
    assert "It passed before the last repair." in project.calls("arbiter")[1]["prompt"]


@pytest.mark.parametrize(
    ("evaluator", "caveat"),
    [
        ("print('I am no tester.') if role == 'tester' else verdict(True)", "No acceptance suite was written"),
        (checker("b_is_right", runner="true"), "it passes a test that does not exist"),
        (checker("b_is_right", arbiter="say(rulings=[])"), "Acceptance tests fail (b_is_right), and nobody ruled"),
    ],
    ids=["no tester", "no test can fail", "no arbiter"],
)
def test_a_role_that_fails_leaves_a_caveat_and_stops_nothing(project, evaluator, caveat):
    spare = project.agent("spare", "sys.exit(1)")
    status = ended(go(project, goal(project), generator=MISSES_B, evaluator=evaluator, fallback=[spare]), "done")
    assert any(caveat in text for text in status.receipt.caveats) and not status.receipt.decisions
    assert all(check.checkpoint != "acceptance suite" for check in status.receipt.proved)


@pytest.mark.parametrize(("names", "setting"), [("a", "auto"), ("ab", "never")])
def test_there_is_no_suite_for_one_checkpoint_or_when_it_is_off(project, names, setting):
    status = ended(go(project, goal(project, names), generator=MISSES_B, acceptance_suite=setting), "done")
    assert not project.calls("tester") and not records(status, Suite)


def test_the_tester_works_beside_the_generator_and_keeps_its_files_through_a_kill(project):
    before = "nth == 1 and (write(brief['folder'] + '/early.txt', 'paid for'), hang())"
    cast = project.cast(generator=MISSES_B, evaluator=checker("b_is_right", before=before))
    process = project.spawn("run", goal(project), *cast)
    project.until_hanging()
    until(lambda: len(project.calls("evaluator")) == 2)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    status = ended(nextleg.resume(project.cli("status")["run"]), "done")
    assert records(status, Suite)[0].files[".nextleg/acceptance/early.txt"] == "paid for"
    assert (len(project.calls("tester")), on_branch(project, status, "b.txt")) == (2, "right")
