import json
import re

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from nextleg.orchestrator.config.goal_file import dump_goal, goal_values, parse_goal
from nextleg.orchestrator.config.goal_schema import goal_schema
from nextleg.orchestrator.config.model_file import load_model
from nextleg.orchestrator.contract.budget import Budget
from nextleg.orchestrator.contract.checks import Check
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.goal import Checkpoint, Goal
from nextleg.orchestrator.contract.options import Options
from support.project import ROOT

DOCS = ROOT / "docs"
CLEAN = Goal(outcome="Sort jars.", verify=[Check(run="make test")])
HEAD = "outcome: Sort jars.\nverify: make test\n"
SHORT = """\
outcome: 42
non_goals: Labels
read_first:
network: yes
constraints:
budget: {minutes: 2h, usd: $5, tokens: 200k}
verify: true
checkpoints:
  - {id: 1.10, goal: First, verify: {run: a, timeout: 5m}}
  - {id: 007, goal: Second, after: 1.10, files: src/, verify: [b]}
"""


def parse(text, name="goal.yaml"):
    return parse_goal(text.encode(), name)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("goal.yaml", f"---\n{HEAD}---\n"),
        ("goal.yaml", f"```yaml\n{HEAD}```\n"),
        ("goal.yaml", "{outcome: Sort jars., verify: [make test]}"),
        ("goal.yaml", "outcome:\xa0Sort jars.  # why not\nverify:\n\xa0\xa0-\xa0“make test”\nbudget: # later\n"),
        ("goal.json", '// mine\n{\n\t"$schema": "x",\n\t"outcome": "Sort jars.", /* b */ "verify": ["make test",],\n}'),
        ("goal.json", '{"outcome"\n: "Sort jars.", "verify":"make\\u0020test"}'),
        ("goal.md", "\n---\nverify: make test\n---\n\nSort jars.  \n"),
        ("goal", "---\nverify: make test\n---\nSort jars."),
    ],
)
def test_every_form_means_the_same(name, text):
    assert parse(text, name) == CLEAN


def test_short_forms_keep_their_spelling():
    goal = parse(SHORT)
    assert (goal.outcome, goal.non_goals, goal.network, goal.verify) == ("42", ["Labels"], True, [Check(run="true")])
    assert goal.budget == Budget(minutes=120, usd=5, tokens=200_000)
    assert [(step.id, step.after) for step in goal.checkpoints] == [("1.10", None), ("007", ["1.10"])]


def test_a_markdown_body_follows_an_outcome_key_and_keeps_its_rules():
    assert parse(f"---\n{HEAD}---\n# Why\n\n---\nMore", "goal.md").outcome == "Sort jars.\n\n# Why\n\n---\nMore"


def test_anchors_and_merges():
    goal = parse("outcome: x\nverify:\n  - &slow {run: a, timeout: 1h}\n  - {<<: *slow, run: b}\n")
    assert [(check.run, check.timeout) for check in goal.verify] == [("a", 3600), ("b", 3600)]


STEPS = "checkpoints:\n  - id: a\n    goal: A\n    verify: x\n  - id: b\n    goal: B\n"
LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20))


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (HEAD + "bugdet: {rounds: 1}", 3, "did you mean 'budget'"),
        (HEAD + "rounds: 3", 3, "move it under `budget`"),
        (HEAD + "verify: other", 3, "given twice, first on line 2"),
        (HEAD + "budget:\n  usd: 1\n  minutes: soon", 5, "not a length of time"),
        (HEAD + "budget: {tokens: 1,000,000}", 3, "a comma ends the value"),
        (HEAD + "budget: 5", 3, "rounds, minutes, usd, tokens"),
        (HEAD + "network: maybe", 3, "true or false"),
        (HEAD + "read_first: *.py", 3, "in quotes"),
        (HEAD + "non_goals:\n  - Note: no labels", 4, "in quotes"),
        (HEAD + 'why: "never closed\n\nsetup: x', 3, "never closed"),
        (HEAD + 'why: "C:\\dir"', 3, "single quotes"),
        (HEAD + "why: |\n \u2028    text", 4, "not valid YAML"),
        (HEAD + "why: &a [*a]", 3, "32 levels"),
        (HEAD + "---\nwhy: more", 4, "second document"),
        (HEAD + "<<<<<<< HEAD\nwhy: a", 3, "merge conflict"),
        (HEAD + STEPS, 7, "checkpoint 'b' has no check"),
        (HEAD + STEPS + "    verify: []", 9, "checkpoint 'b' has no check"),
        (HEAD + STEPS + "    verify: y\n    depends_on: a", 10, "did you mean 'after'"),
        (HEAD + STEPS + "    verify: y\n    after: c", 10, "'c', which is no checkpoint"),
        (HEAD + STEPS.replace("id: b", "id: a") + "    verify: y", 7, "two checkpoints have the id 'a'"),
        (HEAD + STEPS.replace("goal: A", "goal: A\n    after: b") + "    verify: y", 6, "cycle"),
        ("outcome: x\nverify:\n\t- a", 3, "no tab"),
        ("outcome: x\nverify:\n  - grep 'a: b' c", 3, "in quotes"),
        ("outcome: x\nverify:\n  - ! grep TODO a", 3, "leading !"),
        ("outcome: x\nverify:\n  - [ -f a ]", 3, "in quotes"),
        ("outcome: x\nverify:\n  - file: a\n    contains: # Title", 4, "starts with #"),
        ("outcome: Fix issue #12\nverify: a", 1, "#12 starts a comment"),
        ("outcome: x", 1, "has no check"),
        ("# nothing\n", 1, "empty"),
        ("Sort the jars", 1, "no `key: value`"),
        (HEAD + "why: " + "[" * 5000, 3, "32 levels"),
        (LAUGHS, 6, "50,000 values"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_mistake_is_named_with_its_line(text, line, words):
    with pytest.raises(InputError, match=rf"^goal\.yaml:{line}: .*{re.escape(words)}"):
        parse(text)


@pytest.mark.parametrize(
    ("name", "text", "line", "words"),
    [
        ("goal.json", '{\n"outcome": "x,\n"verify": "a"}', 2, "quote is not closed"),
        ("goal.json", '{\n"outcome": "x"\n"verify": "a"}', 3, "a comma"),
        ("goal.json", '{\n"outcome": "x",\n"verify": ["a"\n', 3, "ends too early"),
        ("goal.json", '{"outcome": "x",\n"outcome": "y"}', 2, "given twice"),
        ("goal.json", '{"why":' + "[" * 5000, 1, "32 levels"),
        ("goal.md", "# Sort jars", 1, "front matter"),
        ("goal.md", "\n---\nverify: a\nbugdet: 1\n---\nSort jars", 4, "budget"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_lines_are_right_in_json_and_markdown(name, text, line, words):
    with pytest.raises(InputError, match=rf"^{name}:{line}: .*{words}"):
        parse(text, name)


def test_a_misspelt_required_key_is_one_mistake_and_others_are_all_listed():
    with pytest.raises(InputError) as caught:
        parse("outcme: x\nverify: a\nnetwork: maybe")
    assert re.findall(r"goal.yaml:(\d)", str(caught.value)) == ["1", "3"]


def test_any_model_gets_the_same_treatment(tmp_path):
    path = tmp_path / "options.yaml"
    path.write_text("sandbox: off\nprices: {m: {input: 1, output: 2.5}}\n")
    options = load_model(path, Options)
    assert (options.sandbox, options.prices["m"].output) == ("off", 2.5)
    path.write_text("jobs: 2\nstatus_bar:\n  tdo: no\n")
    with pytest.raises(InputError, match=r"options\.yaml:3: .*did you mean 'todo'"):
        load_model(path, Options)


def test_a_dump_is_short_and_leaves_defaults_out():
    step = Checkpoint(id="1.10", goal="One.\nTwo.", after=[], verify=[Check(run="a", timeout=60)])
    assert dump_goal(CLEAN.but(checkpoints=[step])) == (
        "outcome: Sort jars.\nverify:\n  - make test\ncheckpoints:\n  - id: '1.10'\n    goal: |-\n      One.\n"
        "      Two.\n    after: []\n    verify:\n      - run: a\n        timeout: 60\n"
    )


AWKWARD = st.sampled_from([*"ab1 \n\t#:-'\"\\!*&[]{},“”\xa0\x85\u2028\ufeff\x1b\r🎯", "null", "---", "```", "k:\t"])
TEXTS = st.lists(AWKWARD, max_size=8).map("".join).filter(str.strip)


@given(TEXTS, TEXTS)
def test_any_text_survives_a_dump(first, second):
    goal = Goal(outcome=first, non_goals=[second], verify=[Check(run=first), Check(human=second)])
    assert parse(dump_goal(goal)) == goal == parse(json.dumps(goal_values(goal)), "goal.json")


@given(st.integers(0, len(SHORT)), TEXTS, st.sampled_from(["goal.yaml", "goal.json", "goal.md"]))
def test_any_damage_gives_a_goal_or_a_line(position, noise, name):
    text = {"goal.json": json.dumps(goal_values(parse(SHORT)), indent=1), "goal.md": f"---\n{SHORT}---\n"}.get(
        name, SHORT
    )
    try:
        assert parse(text[:position] + noise + text[position:], name).verify
    except InputError as error:
        assert re.match(rf"{name}:\d+: ", str(error))


@pytest.mark.parametrize(
    ("text", "valid"),
    [(SHORT, True), (HEAD + "bugdet: {}", False), (HEAD + STEPS, False), ("outcome: x\nverify: {hidden: true}", False)],
    ids=["short forms", "unknown key", "no check", "no kind"],
)
def test_the_schema_agrees_with_the_reader(text, valid):
    assert jsonschema.Draft202012Validator(goal_schema()).is_valid(YAML(typ="safe").load(text)) == valid


def test_the_manuals_goals_load():
    manual = (DOCS / "goals.md").read_text()
    examples = re.findall(r"```(yaml|markdown)\n(.*?)```", manual + (DOCS / "import.md").read_text(), re.S)
    assert len([parse(text, f"goal.{kind}") for kind, text in examples]) >= 3
