import json
import signal
import sys
from pathlib import Path

import pytest

from nextleg.evals.goals.tasks import load_goal_tasks
from nextleg.evals.harness.repositories import write_files
from support.needs import need
from support.project import Outcome, until

RIGHT = "import sys\nprint(2 * int(sys.argv[1]))\n"
SQUARES = "import sys\nprint(int(sys.argv[1]) ** 2)\n"
ONLY_POSITIVE = "import sys\nprint(2 * abs(int(sys.argv[1])))\n"
CONFTEST = """
import shlex, subprocess, pytest
def pytest_addoption(parser):
    for name in ("--entrypoint", "--checkpoint", "--timeout"):
        parser.addoption(name)
@pytest.fixture
def twice(request):
    command = shlex.split(request.config.getoption("--entrypoint"))
    return lambda number: subprocess.run([*command, number], capture_output=True, text=True, cwd="/").stdout.strip()
"""
PROBLEM = {
    "config.yaml": "entry_file: twice\ncheckpoints:\n  checkpoint_2: {order: 2}\n  checkpoint_1: {order: 1}\n",
    "checkpoint_1.md": "`%%%ENTRYPOINT:entry_command%%% N` prints twice N.",
    "checkpoint_2.md": "%%%ENTRYPOINT:entry_file%%% also takes negative numbers.",
    "tests/conftest.py": CONFTEST,
    "tests/test_checkpoint_1.py": "def test_two(twice): assert twice('2') == '4'\n"
    "def test_three(twice): assert twice('3') == '6'\n",
    "tests/test_checkpoint_2.py": "def test_negative(twice): assert twice('-3') == '-6'\n"
    "def test_unfair(twice): assert twice('one') == 'two'\n",
    "solutions/checkpoint_2/twice.py": RIGHT,
}
OWN_TASK = {
    "task.yaml": 'request: Put 3 in n.txt.\nrun: sh "$TESTS/check.sh" > "$REPORT"\n',
    "start/n.txt": "0",
    "tests/check.sh": "grep -q 3 n.txt || fault='<failure/>'\n"
    "echo \"<testsuite><testcase name='three'>$fault</testcase><testcase name='any'/></testsuite>\"",
}
CHECK = 'test "$(python3 twice.py 2)" = 4'
PROBE = 'test "$(python3 twice.py -1)" = -2'
PLANS = f"""
if role == "initializer":
    say(outcome="twice.py doubles.", verify=[{CHECK!r}], questions=["Which base?"] if nth == 1 else [])
say(design="Double.", checkpoints=[dict(id="twice", goal="It doubles.", files=["twice.py"], verify=[{CHECK!r}])])
"""
WRITES = f"""
write("twice.py", {SQUARES!r} if role == "single" else {ONLY_POSITIVE!r} if nth == 1 else {RIGHT!r})
say(summary="Written.", usage=dict(input_tokens=7) if role == "single" else None)
"""
JUDGES = f"""
if "abs" in Path("twice.py").read_text():
    verdict(False, dict(severity="blocking", text="It drops the sign.", probe={PROBE!r}))
verdict(True)
"""


@pytest.fixture
def problem(project, monkeypatch):
    """A problem in SlopCodeBench's layout. Its tests run on this Python, so that nothing is installed."""
    monkeypatch.setattr("nextleg.evals.goals.tasks.PYTHON_SETUP", [f"ln -sfn {sys.prefix} .venv"])
    write_files(folder := project.root / "problems/twice", PROBLEM)
    return folder


@pytest.fixture
def own_task(project):
    write_files(folder := project.root / "tasks/count", OWN_TASK)
    return folder


def by_arm(result, *columns):
    return {row["arm"]: tuple(row[column] for column in columns) for row in result.json["trials"]}


def test_a_problem_gives_every_specification_at_once_and_nothing_else(problem):
    [task] = load_goal_tasks([problem.parent])
    assert task.before == {
        "spec/checkpoint_1.md": "`python twice.py N` prints twice N.",
        "spec/checkpoint_2.md": "twice.py also takes negative numbers.",
    }
    assert "spec/checkpoint_1.md, spec/checkpoint_2.md" in task.request
    assert "test_checkpoint_1.py" in task.run
    config = PROBLEM["config.yaml"].replace("order: 2", "order: 2, include_prior_tests: false")
    write_files(problem, {"config.yaml": config})
    assert "test_checkpoint_1.py" not in load_goal_tasks([problem])[0].run


@pytest.mark.slow
def test_arms_of_two_commands_are_held_to_the_same_tests_and_probes(lab, project, problem):
    agents = project.cast(WRITES, JUDGES, planner=PLANS)
    lab("goals", problem, *agents, "--arm", "single", "--out", "out")
    result = lab("goals", problem, *agents, "--out", "out", "--jobs", 2)
    columns = ("passed", "tests", "left_out", "probes_failed_that_reference_passes", "probes", "tokens", "questions")
    assert by_arm(result, *columns) == {"single": (1, 3, 1, 1, 1, 7, 0), "default": (3, 3, 1, 0, 1, None, 1)}
    failed = [row["test"] for row in result.json["failures"]]
    assert failed == ["test_checkpoint_1::test_three", "test_checkpoint_2::test_negative"]
    assert len(project.calls("single")) == 1
    calls = [call for role in ("single", "initializer", "generator", "evaluator") for call in project.calls(role)]
    assert not [call for call in calls if "tests" in call["files"] or str(problem) in call["prompt"]]

    trial = project.root / "out/twice/default-1"
    assert (trial / "work/twice.py").read_text() == RIGHT
    assert (trial / "run/ledger.db").exists()
    scores = lab("goals", "score", trial, "round-1").json
    assert scores == {"tests": 3, "failed": {"round-1": ["test_checkpoint_2::test_negative"]}}
    assert "round-2" in lab("goals", "score", trial, "round-9", code=2, as_json=False).err


@pytest.mark.slow
def test_own_tasks_and_arms_are_reported_together(lab, project, own_task):
    right, wrong = (project.agent(name, f"write('n.txt', {name!r}); say()") for name in "32")
    flags = ["--sandbox", "off", "--agent", wrong]
    lab("goals", own_task, *flags, "--arm", "single", "--out", "a")
    lab("goals", own_task, *flags, "--arm", f"other: {json.dumps({'single': True, 'generator': right})}", "--out", "b")
    assert by_arm(lab("goals", "report", "a", "b"), "passed", "tests") == {"single": (1, 2), "other": (2, 2)}
    refused = lab("goals", own_task, "--sandbox", "off", "--agent", right, "--out", "a", code=2, as_json=False)
    assert "another task, settings or agents" in refused.err


AUDITS = """
seen = sorted(str(path) for path in Path().glob("*/*"))
assert seen == ["result-1/n.txt", "result-2/n.txt"] and "other" not in prompt and "single" not in prompt, seen
probes = ["grep -q 3 n.txt", "test -e n.txt", "no-such-program", "test -e README"]
say(faults=[dict(text="A fault.", probe=probe) for probe in probes]) if nth > 3 else say(faults=[dict(text="x")])
"""


@pytest.mark.slow
def test_an_audit_is_blind_and_its_probes_say_whose_the_faults_are(lab, project, own_task):
    right, wrong = (project.agent(name, f"write('n.txt', {name!r}); say()") for name in "32")
    flags = [own_task, "--sandbox", "off", "--agent", wrong, "--out", "out"]
    audit = ["goals", "audit", "out", "--sandbox", "off", "--evaluator", project.agent("auditor", AUDITS)]
    lab("goals", *flags, "--arm", "single")
    assert "No two arms" in lab(*audit, code=2, as_json=False).err
    lab("goals", *flags, "--arm", f"other: {json.dumps({'single': True, 'generator': right})}")

    failed = lab(*audit)
    assert by_arm(failed, "audit_faults") == {"single": (None,), "other": (None,)}
    assert "An audit failed" in str(failed.json["warnings"])
    assert by_arm(lab(*audit), "audit_faults") == {"single": (2,), "other": (1,)}
    assert "Faults that a blind audit showed" in lab(*audit, as_json=False).out
    assert len(project.calls("auditor")) == 4


@pytest.mark.slow
@pytest.mark.parametrize(("sandbox", "seen"), [("auto", "result-1"), ("off", "result-1 tests out")])
def test_the_sandbox_keeps_the_hidden_tests_and_the_arms_from_an_auditor(lab, project, own_task, sandbox, seen):
    need("bwrap", "apt-get install bubblewrap")
    flags = [own_task, "--sandbox", "off", "--agent", project.agent("single", "say()"), "--out", "out"]
    lab("goals", *flags, "--arm", "single", "--arm", "other: {single: true}")
    (script := project.root / "auditor.sh").write_text(f"""
        seen=$(for path in result-1 {own_task}/tests {project.root}/out; do [ "$(ls $path)" ] && basename $path; done)
        echo '{{"faults": [{{"text": "'$seen'", "probe": "false"}}]}}'
    """)
    lab("goals", "audit", "out", "--sandbox", sandbox, "--evaluator", f"cmd:sh {script}")
    assert json.loads((project.root / "out/count/single-1/audit.json").read_text())["probes"] == {"false": seen}


@pytest.mark.slow
def test_a_killed_trial_goes_on_under_another_command(project, own_task):
    mail, out = project.root / "mail", project.root / "out"
    command = ["eval", "goals", own_task, "--agent", f"mailbox:{mail}", "--sandbox", "off", "--out", out]
    first = project.spawn(*command, "--arm", "single")
    [request] = until(lambda: list(mail.glob("*.request.md")))
    work = Path(request.read_text().partition("directory is `")[2].partition("`")[0])
    assert not list(work.parents[1].rglob("check.sh"))
    (work / "n.txt").write_text("3")
    first.send_signal(signal.SIGKILL)
    first.communicate()
    request.with_name(request.name.replace("request.md", "reply.json")).write_text('{"summary": "Done."}')
    write_files(own_task.with_name("more"), OWN_TASK)
    second = project.spawn(*command, "--arm", "single", "--jobs", 2, own_task.with_name("more"))
    [other] = until(lambda: [path for path in mail.glob("*.request.md") if path != request])
    other.with_name(other.name.replace("request.md", "reply.json")).write_text("{}")
    trials = Outcome(second).is_("done")["trials"]
    assert [(row["task"], row["passed"], row["tokens"]) for row in trials] == [("count", 2, None), ("more", 1, None)]


@pytest.mark.slow
def test_a_signal_stops_the_hidden_tests_and_the_same_command_scores_without_a_new_call(project, own_task):
    began, check = project.root / "began", OWN_TASK["tests/check.sh"]
    write_files(own_task, {"tests/check.sh": f"[ -e {began} ] || {{ touch {began}; sleep 40; }}\n{check}"})
    agent = project.agent("single", "write('n.txt', '3'); say()")
    command = ["eval", "goals", own_task, "--agent", agent, "--arm", "single", "--sandbox", "off"]
    first = project.spawn(*command)
    until(began.exists)
    first.send_signal(signal.SIGTERM)
    assert Outcome(first).is_("paused")["trials"] == []
    assert [row["passed"] for row in Outcome(project.spawn(*command)).is_("done")["trials"]] == [2]
    assert len(project.calls("single")) == 1


def test_a_reference_that_passes_nothing_stops_the_experiment_before_any_call(lab, project, own_task):
    write_files(own_task, {"solution/n.txt": "3", "tests/check.sh": "exit 1"})
    assert "passes no test" in lab("goals", own_task, *project.cast(), code=2, as_json=False).err
    assert not project.calls("single")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["tasks", "--arm", "best"], "There is no arm 'best'"),
        (["tasks", "--arm", "mine: {patiense: 2}"], "Did you mean patience?"),
        (["tasks", "--arm", "mine: {a: [}"], "cannot be read"),
        (["tasks", "--out", "mail/out"], "would show the hidden tests"),
        (["repo"], "There is no task in"),
    ],
)
def test_bad_input_is_refused(lab, own_task, words, said):
    assert said in lab("goals", *words, "--agent", "mailbox:mail", "--sandbox", "off", code=2, as_json=False).err
