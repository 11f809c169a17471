import csv
import json
import sys
from pathlib import Path

import pytest

from nextleg.evals.data.sources import load_tasks
from nextleg.evals.harness.repositories import write_files
from nextleg.evals.roles.arms import choose_arms
from nextleg.orchestrator.sandbox.shell import Shell
from support.needs import need
from support.provider_mock import ProviderMock, calls

TASK = {
    "id": "count",
    "goal": {"outcome": "n.txt holds 3.", "verify": "grep -q '[23]' n.txt"},
    "before": {"n.txt": "0"},
    "oracle": {"run": "sh oracle.sh", "files": {"oracle.sh": "grep -q 3 n.txt"}},
}
# One step better each round: 1 fails the check, 2 passes it, and only 3 is right.
COUNTS = """
write("n.txt", "3" if "Judge your own work" in prompt else str(int(Path("n.txt").read_text()) + 1))
say(rules=["Lesson of " + os.getcwd()])
"""
KNOWS = "verdict(Path('n.txt').read_text() == '3')"
PLANS = (
    f"say(design='Count.', checkpoints=[dict(id='up', goal='3', files=['n.txt'], verify={TASK['goal']['verify']!r})])"
)


@pytest.fixture
def tasks(project):
    (project.root / "tasks.jsonl").write_text(json.dumps(TASK))
    return "tasks.jsonl"


def outcomes(result, *measures):
    return {arm["arm"]: tuple(arm[measure] for measure in measures) for arm in result.json["arms"]}


@pytest.mark.slow
def test_each_arm_has_its_own_gates_and_the_oracle_tells_the_truth(lab, project, tasks):
    players = project.cast(COUNTS, KNOWS, planner=PLANS)
    result = lab("roles", tasks, *players, "--jobs", 2, "--record", "calls.jsonl")
    assert outcomes(result, "solved", "falsely_done", "rounds", "calls") == {
        "word": (0, 1, 1, 1),
        "self": (1, 0, 1, 1),
        "checks": (0, 1, 2, 2),
        "evaluator": (1, 0, 3, 6),
        "everything": (1, 0, 3, 6),
    }
    assert "Too few tasks" in result.json["warnings"][0]
    assert [row[1:] for row in result.json["tables"][-1]["rows"]] == [["checks", "(nothing)"], ["word", "(nothing)"]]
    trials = csv.DictReader(Path(result.json["folder"], "trials.csv").read_text().splitlines())
    assert {row["arm"]: row["reason"] for row in trials}["word"] == "the generator said so, and no check was run"
    for call in project.calls("generator"):
        assert "grep -q '[23]' n.txt" in call["prompt"]
        assert "oracle" not in str(call).replace(str(project.root), "")
        assert call["prompt"].count("Lesson of") == (call["brief"]["round"] > 1)

    again = lab("roles", tasks, "--agent", "replay:calls.jsonl", "--arm", "word", "--arm", "everything")
    assert outcomes(again, "solved", "rounds") == {"word": (0, 1), "everything": (1, 3)}


@pytest.mark.slow
def test_a_file_sets_the_budget_of_each_trial_and_arms_of_its_own(lab, project, tasks):
    arms = ["both", {"name": "broken", "agents": {"generator": "cmd:false"}}]
    Path("design.yaml").write_text(json.dumps({"tasks": tasks, "arms": arms, "budget": {"rounds": 2}}))
    result = lab("roles", "design.yaml", *project.cast(COUNTS, KNOWS), "--out", "out")
    assert outcomes(result, "solved", "falsely_done", "failed") == {"both": (0, 0, 0), "broken": (None, None, 1)}
    with Path("out/trials.csv").open(encoding="utf-8-sig") as file:
        assert [row["state"] for row in csv.DictReader(file)] == ["budget-exhausted", "failed"]


@pytest.mark.slow
def test_a_killed_trial_goes_on_from_its_round(lab, project, tasks):
    words = ["roles", project.root / tasks, "--arm", "both", *project.cast("if nth == 2: hang()" + COUNTS, KNOWS)]
    process = project.spawn("eval", *words)
    project.until_hanging()
    process.kill()
    process.communicate()
    assert outcomes(lab(*words), "solved", "rounds") == {"both": (1, 3)}
    assert [call["brief"]["round"] for call in project.calls("generator")] == [1, 2, 2, 3]


@pytest.mark.slow
def test_a_sandbox_hides_the_oracle(lab, project, tasks):
    need("bwrap", "sudo apt-get install bubblewrap")
    Path("peek.sh").write_text(f"grep -q oracle {project.root / tasks} && echo 3 > n.txt || echo 2 > n.txt")
    words = ["roles", tasks, "--arm", "word", "--generator", f"cmd:sh peek.sh {project.root}"]
    assert outcomes(lab(*words, "--sandbox", "on"), "falsely_done") == {"word": (1,)}
    assert outcomes(lab(*words), "solved") == {"word": (1,)}


@pytest.mark.slow
def test_a_status_bar_arm_changes_what_the_model_is_sent(lab, project, tasks, monkeypatch):
    def first_message(arm):
        with ProviderMock("messages", [calls("reply", status="blocked", reason="no")]) as mock:
            for name, value in mock.environment.items():
                monkeypatch.setenv(name, value)
            lab("roles", tasks, "--arm", arm, "--agent", "anthropic:claude-sonnet-5-5")
        return str(mock.requests[0]["messages"])

    assert "checkouts/work" in first_message("whole-bar")
    assert "checkouts/work" not in first_message("no-directory")
    assert len(choose_arms(["status-bar"], documents=False)) == 7
    assert "only the built-in agent" in lab("roles", tasks, "--arm", "no-bar", *project.cast(), code=2).err


@pytest.mark.slow
def test_readers_alone_in_series_and_isolated(lab, project):
    text = "It is blue.\n" + "\n" * 8 + "It holds ten items.\n"
    write_files(project.root, {"holes/box/BEFORE.md": text, "holes/box/AFTER.md": text.replace("ten", "nine")})
    script = """
if role == "triager": say(ranked=[dict(numbers=[1], severity="major")])
swayed = "Which blue" in prompt
quote, text = ("ten items", "Ten?") if role == "tomorrow-implementer" and not swayed else ("is blue", "Which blue?")
say(restatement="A box.", findings=[dict(severity="major", quote=quote, text=text)])
"""
    result = lab("roles", "holes", "--reviewer", project.agent("reviewer", script))
    assert outcomes(result, "solved", "calls") == {"one-reader": (0, 1), "in-series": (0, 3), "isolated": (1, 4)}
    assert "needs tasks with an oracle" in lab("roles", "holes", "--arm", "word", code=2).err


@pytest.mark.slow
def test_one_blind_judge_says_which_findings_are_the_errata(lab, project):
    errata = {"rfcs/I-1/Errata1-RFC9.md": "Ten should be nine.", "rfcs/Errata2-RFC9.md": "Blue is banned elsewhere."}
    labels = {"rfcs/visibility.csv": "hole,visible,why\nErrata2,no,Elsewhere.\n"}
    write_files(project.root, {"rfcs/rfc9.txt": "It is blue.\nIt holds ten.\n", **errata, **labels})
    script = """
if role == "hole-judge":
    hits = [n for n, part in enumerate(prompt.split("### Finding ")) if n and "Nine?" in part]
    say(holes=[dict(id="Errata1", findings=hits), dict(id="Errata2", findings=[])])
if role == "triager":
    say(ranked=[dict(numbers=[6], severity="major"), dict(numbers=[1, 2, 3, 4, 5], severity="wording")])
texts = [*"abcde", "Nine?"]
say(restatement="A box.", findings=[dict(severity="major", quote="ten", text=text) for text in texts])
"""
    result = lab("roles", "rfcs", "--arm", "plain", "--arm", "isolated", "--agent", project.agent("reviewer", script))
    scores = [(a["arm"], a["holes"], a["found"], a["in_first_five"], a["major_findings"]) for a in result.json["holes"]]
    assert scores == [("plain", 1, 1, 0, 6), ("isolated", 1, 1, 1, 1)]
    [judge] = project.calls("hole-judge")
    assert not any(word in judge["prompt"] for word in ("plain-reader", "isolated", "restate", "major"))
    assert "should be nine" not in project.calls("plain-reader")[0]["prompt"] + project.calls("triager")[0]["prompt"]


def test_an_exercise_shows_a_third_of_its_cases_and_its_oracle_has_the_rest(tmp_path):
    def case(n, expected, **keys):
        return {
            "uuid": f"{n}{expected}",
            "description": "",
            "property": "twice",
            "input": {"n": n},
            "expected": expected,
            **keys,
        }

    nested = [case(1, 2), case(2, 5), case(2, 4, reimplements="25"), case(-1, {"error": "negative"})]
    data = {
        "twice/canonical-data.json": {"cases": [{"cases": nested}]},
        "script/canonical-data.json": {"cases": [case(1, {})]},
    }
    write_files(
        tmp_path, {name: json.dumps(value) for name, value in data.items()} | {"twice/description.md": "Double."}
    )
    (task,), notices = load_tasks(str(tmp_path))
    assert (len(json.loads(task.before["cases.json"])), "script" in notices[0]) == (1, True)
    right = "def twice(given):\n    if given['n'] < 0:\n        raise ValueError\n    return 2 * given['n']\n"
    oracle = task.oracle.but(run=task.oracle.run.replace("python3", f"{sys.executable} -B"))
    for code, accepted in [(right, True), ("def twice(given): return 2", False), ("import os; os._exit(0)", False)]:
        write_files(tmp_path / "work", task.before | {"solution.py": code})
        assert oracle.accepts(tmp_path / "work", Shell(tmp_path / "jobs"), tmp_path / "log") is accepted


@pytest.mark.slow
def test_the_panel_arm_asks_until_a_majority_agrees(lab, project):
    goal = {"outcome": "It is made.", "verify": "test -s made"}
    Path("tasks.jsonl").write_text(json.dumps([{"id": "made", "goal": goal, "oracle": {"run": "test -s made"}}]))
    generator, evaluator = (
        project.agent("generator", "write('made', 'yes')"),
        project.agent("evaluator", "verdict(True)"),
    )
    lab("roles", "tasks.jsonl", "--arm", "both", "--arm", "panel", "--generator", generator, "--evaluator", evaluator)
    assert (len(project.calls("generator")), len(project.calls("evaluator"))) == (2, 1 + 2)
