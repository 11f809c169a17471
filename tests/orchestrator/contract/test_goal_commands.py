import json

import pytest

from nextleg.orchestrator.cli.app import main
from nextleg.orchestrator.config.goal_file import load_goal
from support.project import Project

HIDDEN = "outcome: Slugs work.\nverify: {run: ./extra.sh, hidden: true}\n"


@pytest.fixture
def nextleg(project, monkeypatch, capsys):
    monkeypatch.chdir(project.repo)
    monkeypatch.setattr("nextleg.agents.choosing.DEFAULT_PROGRAMS", ())

    def call(*words):
        code = main([*map(str, words), "--json"])
        printed = capsys.readouterr()
        return code, json.loads(printed.out), printed.err

    return call


@pytest.mark.parametrize(("verify", "code"), [("touch ran", 0), ("true", 1), ("[]", 2)])
def test_check_has_three_exit_codes_runs_nothing_and_needs_no_repository(nextleg, tmp_path, monkeypatch, verify, code):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "goal.yaml").write_text(f"outcome: Slugs work.\nverify: {verify}\n")
    result, value, _ = nextleg("check", "goal.yaml")
    assert (result, value.get("passed", False)) == (code, code == 0)
    assert not (tmp_path / "ran").exists()


def test_check_looks_for_files_in_head(nextleg, project):
    (project.repo / "NOTES.md").write_text("not committed")
    _, value, _ = nextleg("check", project.goal(read_first=["README.md", "tests/", "NOTES.md"]))
    assert [gap["text"].split()[0] for gap in value["gaps"] if "read first" in gap["question"]] == ["NOTES.md"]


def test_a_hidden_check_is_refused_while_git_holds_the_goal(nextleg, project):
    (project.repo / "goal.yaml").write_text(HIDDEN)
    assert nextleg("check", "goal.yaml")[0] == 0
    project.commit({"goal.yaml": HIDDEN})
    (project.root / "link.yaml").symlink_to(project.repo / "goal.yaml")
    project.git("rm", "-q", "--cached", "goal.yaml")
    for name in ("goal.yaml", "../link.yaml"):
        code, value, _ = nextleg("check", name)
        assert code == 2 and "tracked by git" in value["error"] and "extra.sh" not in value["error"]


def test_init_with_no_agent_drafts_a_goal_that_passes_check(nextleg, project):
    code, value, said = nextleg("init", "Slugs:", "drop #punctuation")
    assert code == 0 and "No agent" in said and "fails today" in value["missing"][0]
    goal = load_goal(project.repo / "goal.yaml")
    assert (goal.outcome, goal.read_first) == ("Slugs: drop #punctuation", ["README.md"])
    assert [check.run for check in goal.verify] == ["python3 -m unittest discover -s tests"]
    assert nextleg("check", "goal.yaml")[0] == 0


def test_the_commented_examples_of_a_draft_are_valid(nextleg, project):
    nextleg("init", "Slugs work.")
    path = project.repo / "goal.yaml"
    lines = path.read_text().split("\n")
    examples = ("# non_goals:", "# setup:", "# constraints:", "# budget:", "# checkpoints:", "#   ")
    path.write_text("\n".join(line[2:] if line.startswith(examples) else line for line in lines))
    goal = load_goal(path)
    assert (goal.budget.minutes, goal.checkpoints[0].id) == (120, "first")


def test_init_never_overwrites(nextleg, project):
    (project.repo / "goal.yaml").write_text("mine")
    code, value, _ = nextleg("init", "Slugs work.")
    assert code == 2 and "--output" in value["error"] and (project.repo / "goal.yaml").read_text() == "mine"


def test_init_with_nothing_to_go_on_says_what_is_missing(nextleg, tmp_path, monkeypatch):
    monkeypatch.chdir(Project(tmp_path / "empty", files=None).repo)
    _, value, _ = nextleg("init")
    assert ["placeholder" in value["missing"][0], "No test command" in value["missing"][1]] == [True, True]
    assert nextleg("check", "goal.yaml")[0] == 1


def test_the_initializer_drafts_in_a_disposable_copy(nextleg, project):
    script = """
        write("scribble.txt", "")
        say(outcome="slugify drops punctuation.", verify=["./slug.sh"], questions=["Keep digits?\\nverify: x"])
    """
    code, value, _ = nextleg("init", "Fix slugs", "--sandbox", "off", "--planner", project.agent("planner", script))
    assert code == 0 and "Keep digits?" in value["missing"][0]
    assert value["goal"] == {
        "outcome": "slugify drops punctuation.",
        "read_first": ["README.md"],
        "verify": ["./slug.sh"],
    }
    assert [check.run for check in load_goal(project.repo / "goal.yaml").verify] == ["./slug.sh"]
    (call,) = project.calls("initializer")
    assert "Fix slugs" in call["prompt"] and "slug.py" in call["files"]
    assert project.git("status", "--porcelain") == "?? goal.yaml"
    assert not list((project.root / "state").glob("draft-*"))


def test_a_failing_initializer_still_leaves_a_draft(nextleg, project):
    agent = project.agent("planner", "sys.exit('out of order')")
    code, value, said = nextleg("init", "Fix slugs", "--sandbox", "off", "--agent", agent)
    assert (code, value["goal"]["outcome"]) == (0, "Fix slugs") and "out of order" in said


@pytest.mark.parametrize("flags", [["--no-model"], ["--verify", "[ -f slug.py ]"]])
def test_no_model_is_called_when_none_is_needed(nextleg, project, flags):
    _, value, _ = nextleg("init", "Fix slugs", "--agent", project.agent("planner", "say()"), *flags)
    assert not project.calls("initializer") and value["goal"]["verify"][:-1] == flags[1:]
