import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextleg.orchestrator.config.goal_file import dump_goal, goal_values, parse_goal
from nextleg.orchestrator.config.parsing import LineError
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.five_questions import gaps
from nextleg.orchestrator.contract.goal import dependencies
from nextleg.orchestrator.importers.documents import read_document
from nextleg.orchestrator.importers.importing import import_plan, is_plan
from nextleg.orchestrator.importers.plan import as_goal

SAMPLES = Path(__file__).with_name("samples")
IDS = {
    "prd.json": ["US-001", "US-002"],
    "feature_list.json": ["feature-1", "feature-2"],
    "speckit/tasks.md": ["phase-2", "phase-3"],
    "openspec/tasks.md": ["1", "2"],
    "execplan.md": ["milestone-1", "milestone-2"],
    "ralphex.md": ["task-1", "task-2"],
    "kiro/tasks.md": ["1", "2"],
}


@pytest.fixture
def load(tmp_path):
    def call(content, name="plan.md", **options):
        path = tmp_path / name
        path.write_text(content if isinstance(content, str) else json.dumps(content, indent=1))
        return import_plan(path, **options)

    return call


def ids(imported):
    return [step.id for step in imported.goal.checkpoints]


def commands(checks):
    return [check.run for check in checks if check.run]


def asked(checks):
    return [line.removeprefix("- ") for check in checks if check.human for line in check.human.split("\n")[1:]]


@pytest.mark.parametrize("name", IDS)
def test_each_format_keeps_its_order_and_its_ticked_steps_and_loads_again(name):
    imported = import_plan(SAMPLES / name)
    assert ids(imported) == IDS[name]
    assert parse_goal(dump_goal(imported.goal).encode(), "goal.yaml") == imported.goal
    assert [gap for gap in gaps(imported.goal, bool) if gap.severity == "error"] == []
    assert any(f"still supply checks for {n} checkpoint" in note for note in imported.notes for n in (1, 2))
    assert "[x]" not in dump_goal(imported.goal).lower()


@pytest.mark.parametrize("name", [name for name in IDS if not name.startswith(("openspec", "kiro"))])
def test_how_a_plan_was_saved_and_named_changes_nothing(name, tmp_path):
    text = (SAMPLES / name).read_text(encoding="utf-8").replace("\n", "\x1b[0m  \r\n").replace(" ", "\xa0")
    (tmp_path / "plan.txt").write_bytes(text.encode("utf-16"))
    assert import_plan(tmp_path / "plan.txt").goal == import_plan(SAMPLES / name).goal


def test_ralph_keeps_criteria_notes_and_dependencies_and_only_suggests_commands_from_prose():
    imported = import_plan(SAMPLES / "prd.json")
    first, second = imported.goal.checkpoints
    assert (first.after, second.after) == ([], ["US-001"])
    assert asked(second.verify) == ["Items are sorted by date", "`npm test` passes"]
    assert "Dates are local." in second.goal and "As a cook" in second.goal
    assert commands(imported.goal.all_checks) == [] and "may serve: `npm test`" in imported.notes[-1]
    assert any("Marked as done: US-001. A tick is a claim" in note for note in imported.notes)


def test_spec_kit_phases_carry_their_tests_and_examples_are_no_tasks():
    goal = import_plan(SAMPLES / "speckit").goal
    assert [asked(step.verify) for step in goal.checkpoints] == [
        ["An empty list has no rows", "The model works"],
        ['Add "café" and see it listed'],
    ]
    assert "**Depends on**: T001" in goal.checkpoints[0].goal and "T999" not in dump_goal(goal)


@pytest.mark.parametrize("entry", [".", "tasks.md", "proposal.md"])
def test_an_openspec_change_is_read_whole_from_any_of_its_files(entry):
    imported = import_plan(SAMPLES / "openspec" / entry, repository=SAMPLES.resolve())
    goal = imported.goal
    assert goal.outcome.startswith("Export the larder\n\n- `larder export` writes CSV.")
    assert (goal.why, goal.non_goals) == ("People want their data back.", ["Importing CSV"])
    assert "only the header is written" in goal.verify[0].human and "Which separator?" in imported.notes[0]
    assert goal.read_first[0] == "openspec/proposal.md" and len(goal.read_first) == 4


def test_an_execplan_gives_its_checks_but_not_its_installs_servers_or_output():
    goal = import_plan(SAMPLES / "execplan.md").goal
    assert commands(goal.verify) == ["pytest -q"]
    assert asked(goal.verify) == ["A jar added by one person appears for the other.", "Try it on a phone."]
    first, second = goal.checkpoints
    assert asked(first.verify) == ["a person can sign in."]
    assert [check.label for check in second.verify] == ["pytest tests/test_invite.py"]


def test_validation_commands_guard_every_step_but_do_not_prove_it():
    goal = import_plan(SAMPLES / "ralphex.md").goal
    assert [commands(checks) for checks in (goal.verify, goal.checkpoints[1].verify)] == [
        ["go test ./...", "golangci-lint run"]
    ] * 2
    assert asked(goal.checkpoints[1].verify) == ["Find the name"]


@pytest.mark.parametrize("entry", [".", "tasks.md", "requirements.md"])
def test_a_kiro_spec_keeps_parts_with_their_task_and_leaves_optional_ones_out(entry):
    imported = import_plan(SAMPLES / "kiro" / entry, repository=SAMPLES.resolve())
    goal = imported.goal
    assert (imported.format, imported.ticked, goal.non_goals) == ("Kiro spec", ["1"], ["Barcodes"])
    assert asked(goal.checkpoints[1].verify) == ["2.1 Sort by date", "2.2 Mark what is past its date"]
    assert "Requirement 2.2: WHEN a jar is past its date THEN the list SHALL mark it" in goal.outcome
    assert "property test" not in dump_goal(goal) and "optional: 1.2, 2.3, 3, 3.1." in imported.notes[0]
    assert goal.read_first == ["kiro/requirements.md", "kiro/design.md", "kiro/tasks.md"]


def task(number, title, status="pending", after=(), **more):
    return {"id": number, "title": title, "status": status, "dependencies": after, "testStrategy": "Try it", **more}


def test_task_master_gives_one_tag_without_what_was_cancelled_or_deferred(tmp_path):
    parts = [task(1, "Kept part"), task(2, "Dropped part", "cancelled")]
    master = [task(1, "A", subtasks=parts), task(2, "B", "cancelled", [1]), task(3, "C", "deferred")]
    master += [task(4, "D", after=[2]), task(5, "E", after=["1.1"])]
    tags = {"spike": {"tasks": [task(1, "X"), task(2, "Y", after=[1])]}, "master": {"tasks": master, "metadata": {}}}
    (tmp_path / "tasks").mkdir()
    (tmp_path / "tasks/tasks.json").write_text(json.dumps(tags))
    imported = import_plan(tmp_path)
    first = imported.goal.checkpoints[0]
    assert dependencies(imported.goal.checkpoints) == {"1": [], "4": ["1"], "5": ["1"]}
    assert "Kept part" in first.goal and "Dropped" not in first.goal and asked(first.verify) == ["Try it"]
    assert imported.format == "task-master list" and "not spike" in imported.notes[0] and "2, 3" in imported.notes[1]
    (tmp_path / "state.json").write_text('{"currentTag": "spike"}')
    assert [step.goal[0] for step in import_plan(tmp_path).goal.checkpoints] == ["X", "Y"]


@pytest.mark.parametrize(
    ("rules", "kept"),
    [
        ({"one_feature_at_a_time": True, "valid_status": ["pending", "done"]}, []),
        (["Only change the `passes` field", "Never remove features", "Add no dependency"], ["Add no dependency"]),
    ],
)
def test_the_settings_of_a_feature_list_are_no_rules_for_the_work(load, rules, kept):
    imported = load({"rules": rules, "features": [{"title": "A"}]}, "feature_list.json")
    assert imported.goal.constraints.rules == kept and "settings of the list" in imported.notes[0]


@pytest.mark.parametrize(
    "section",
    [
        "## What's Excluded\n- Barcodes",
        "## What We’re NOT Doing\n- [ ] Barcodes",
        "## Scope Boundaries\nThis covers jars.\n\n- Barcodes",
        "## Scope Boundaries\n**In scope**\n\n- Jars\n\n**Out of scope**\n\n- Barcodes",
        "## Scope Boundaries\n**IN SCOPE:**\n- Jars\n\n**OUT OF SCOPE (left to later stories):**\n- Barcodes",
        "## Scope Boundaries\n### In (v1)\n- Jars\n### Out (v2)\n- Barcodes",
    ],
)
def test_what_a_plan_excludes_is_a_non_goal_and_no_work(load, section):
    imported = load(f"# Jars\n## Tasks\n- [ ] a\n- [ ] b\n{section}")
    assert imported.goal.non_goals == ["Barcodes"] and ids(imported) == ["step-1", "step-2"]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("TODO.md", "# Larder\n- [ ] Store a date\n- [ ] Sort by it", True),
        ("x.md", "---\ndescription: Tasks\n---\n- [ ] T001 a", True),
        ("x.md", "## Milestone 1\nStore a date with each jar.\n## Milestone 2\nSort the list by it.", True),
        ("x.json", '{"features": ["A"]}', True),
        ("prd.json", '{"userStories": [', True),
        ("SPEC.md", "## Purpose\n" + "The larder lists jars by date. " * 9 + "\n## Steps\n- [ ] a\n- [ ] b", False),
        ("SPEC.md", "# Larder\nList jars.\n## Acceptance\n- [ ] They are sorted\n- [ ] Old ones are marked", False),
        ("goal.md", "---\nverify: make test\n---\n- [ ] T001 a", False),
        ("goal.json", '{"outcome": "x", "tasks": ["a"]}', False),
        ("ci.yaml", "jobs:\n  test:\n    steps: [make]", False),
    ],
)
def test_a_plan_is_told_from_a_goal_file_and_from_a_plain_document(tmp_path, name, text, expected):
    (tmp_path / name).write_text(text)
    assert is_plan(tmp_path / name) == expected


A, B = {"title": "A", "passes": False}, {"title": "B", "passes": False}


@pytest.mark.parametrize(
    ("plan", "expected"),
    [
        ({"features": [{"id": 7, "name": "A", "status": "pending"}, {"id": 7, "name": "B"}]}, ["7", "7-2"]),
        ({"features": {"login": A, "logout": B}}, ["login", "logout"]),
        ({"features": {"core": [A], "later": [B]}}, ["feature-1", "feature-2"]),
        ({"features": ["A", "B"]}, ["feature-1", "feature-2"]),
        ({"phases": [{"name": "One", "status": "done", "features": [A, B]}]}, ["feature-1", "feature-2"]),
        ({"prd": {"User_Stories": [A, B]}}, ["feature-1", "feature-2"]),
        ({"backlog": [A, B], "owner": {"name": "Kitchen"}}, ["feature-1", "feature-2"]),
        ([{**A, "id": "a", "tasks": [{"title": "part"}]}, {**B, "id": "b"}], ["a", "b"]),
        ([{**B, "id": "US-02", "depends_on": "us1"}, {**A, "id": "US-01"}], ["US-01", "US-02"]),
    ],
)
def test_stories_are_found_under_any_wrapping(load, plan, expected):
    imported = load(plan, "plan.json")
    assert ids(imported) == expected
    assert [step.goal[0] for step in imported.goal.checkpoints] == ["A", "B"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("## Tasks\n### Core\n- [ ] a\n### Docs\n* [ ] b", ["core", "docs"]),
        ("## Done\n- [x] a\n## Ideas\n- [ ] b\n- [ ] c", ["step-1", "step-2", "step-3"]),
        ("## In progress\n- [ ] a\n## To do\n- [ ] b\n- [ ] c", ["step-1", "step-2", "step-3"]),
        ("- [ ] T001 a\n  - [ ] part\n- [x] **T002** b", ["T001", "T002"]),
        ("## Tasks\n### T001: a\nDo it.\n### T002: b\nDo it.", ["T001", "T002"]),
        ("## Phase 1\n| id | task |\n|--|--|\n| T001 | a |\n## Polish\n1. [ ] T002 b", ["phase-1", "polish"]),
        ("---\ntitle: x\n---\n<!--\n## Phase 0\n-->\n## Progress\n- [x] a\n- [ ] b", ["step-1", "step-2"]),
        (
            "## Plan of Work\nMilestone 1 adds a.\n\nMore.\n\n**Milestone 2: b**\n\nText.",
            ["milestone-1", "milestone-2"],
        ),
        ("## Milestone 1\na\n## Concrete Steps\n### Milestone 1\nb\n### Step 1\nc", ["milestone-1"]),
        ("## Purpose\nx\n## Plan of Work\n1. a\n2. b", ["step-1", "step-2"]),
        ("## Purpose\nx\n## Plan of Work\nJust do it.", ["plan-of-work"]),
    ],
)
def test_steps_are_found_under_any_layout(load, text, expected):
    assert ids(load(text)) == expected


def test_without_milestones_the_plan_of_work_is_kept_and_expected_output_stays_a_criterion(load):
    plan = "## Progress\n- [ ] a\n## Plan of Work\nUse a heap.\n## Validation\nRun it and see:\n\n    3 jars\n"
    goal = load(plan + "\n`make check` fails before the change.").goal
    assert "Use a heap." in goal.outcome and "3 jars" in goal.verify[0].human and commands(goal.verify) == []


def test_dependencies_that_cannot_be_kept_are_told(load):
    assert "US-9, which is not in the plan" in load([{**A, "dependsOn": ["US-9"]}], "prd.json").notes[0]
    assert "comes later" in load("## Phase 1\n- [ ] T001 a (depends on T002)\n## Phase 2\n- [ ] T002 b").notes[0]


def test_verify_replaces_the_questions_and_the_criteria_stay_for_the_evaluator():
    goal = import_plan(SAMPLES / "prd.json", verify=["make test"]).goal
    assert {check.label for check in goal.all_checks} == {"make test"}
    assert "The date survives a restart" in goal.checkpoints[0].goal


def test_skipped_ticks_are_judged_at_the_end_and_their_dependencies_pass_through(load):
    done = {"id": "b", "title": "B", "passes": True, "criteria": ["B holds"], "dependsOn": ["a"]}
    plan = [{**A, "id": "a"}, done, {**A, "id": "c", "dependsOn": []}, {**A, "id": "d", "dependsOn": ["b"]}]
    goal = load(plan, "prd.json", skip_ticked=True).goal
    assert dependencies(goal.checkpoints) == {"a": [], "c": [], "d": ["a"]}
    assert asked(goal.verify) == ["b: B holds"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("prd.json", '{"stories": [\n{"title": "A,\n"passes": true}]}', "prd.json:2: .*quote is not closed"),
        ("prd.json", {"name": "a-package", "scripts": {"test": "jest"}}, "prd.json:1: .*no stories"),
        ("prd.json", {"userStories": [A, {"id": "b"}]}, "prd.json:7: .*no title"),
        ("prd.json", [{**A, "id": "a", "after": "b"}, {**B, "id": "b", "after": "a"}], "prd.json:2: .*cycle"),
        ("notes.md", "# Notes\n\nNothing to do.", "notes.md:1: .*no tasks"),
        ("tasks.md", "", "tasks.md:1: .*empty"),
    ],
)
def test_what_is_no_plan_is_refused_with_its_line(load, name, content, message):
    with pytest.raises(InputError, match=message):
        load(content, name)


def test_a_folder_of_several_changes_lists_them(tmp_path):
    for name in ("add-a", "add-b"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "tasks.md").write_text("- [ ] x")
    with pytest.raises(InputError, match=r"Name one of: .*add-a, .*add-b"):
        import_plan(tmp_path)


LINES = [line for name in IDS if name.endswith(".md") for line in (SAMPLES / name).read_text("utf-8").split("\n")]


@given(st.lists(st.sampled_from([*LINES, "#", "- [ ]", "-", "> - [x] a", "| a |\n|-|\n||", "```"]), max_size=14))
def test_any_markdown_is_refused_or_gives_a_goal_that_no_placeholder_can_pass(lines):
    try:
        goal = as_goal(read_document("\n".join(lines), {})).goal
    except LineError as error:
        assert "no tasks" in str(error)
    else:
        assert all(check.human or check.run in "\n".join(lines) for check in goal.all_checks)
        assert parse_goal(dump_goal(goal).encode(), "goal.yaml") == goal


def test_the_command_prints_only_the_goal_on_stdout_and_runs_nothing(project):
    project.commit({"plan.md": "# Plan: X\n## Validation Commands\n- `touch ran`\n### Task 1: \x1b[2Ja\n- [ ] b\n"})
    text, value = project.cli("import", "plan.md", as_json=False), project.cli("import", "plan.md")
    assert goal_values(parse_goal(text.stdout.encode(), "goal.yaml")) == value.json
    assert (value["verify"], value["read_first"]) == (["touch ran"], ["plan.md"])
    assert re.search("must still supply", text.stderr) and not (project.repo / "ran").exists()
