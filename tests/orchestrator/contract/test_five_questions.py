import pytest

from nextleg.orchestrator.contract.five_questions import QUESTIONS, gaps
from nextleg.orchestrator.contract.goal import Goal

FILES = {"README.md", "src", "src/api.py", "docs"}
WHOLE = {
    "outcome": "Jars are listed by date.",
    "non_goals": "Labels",
    "read_first": "README.md",
    "constraints": {"protected": "src/api.py"},
    "budget": {"usd": 5},
    "verify": "make test",
}


def found(severity, **keys):
    return [gap.text for gap in gaps(Goal(**{**WHOLE, **keys}), FILES.__contains__) if gap.severity == severity]


def step(verify="./own.sh", name="a", **keys):
    return {"id": name, "goal": "A", "verify": verify, **keys}


def test_a_whole_goal_has_no_gap_and_a_bare_one_gets_only_advice():
    assert found("error") == found("advice") == []
    bare = gaps(Goal(outcome="Improve the code", verify={"human": "Good?"}), FILES.__contains__)
    assert {(gap.question, gap.severity) for gap in bare} == {(question, "advice") for question in QUESTIONS}


@pytest.mark.parametrize(
    "text", ["TODO", "TODO: describe it", "tbd - later", "[FIXME]", "<what it does>", "TODO fill in"]
)
def test_a_placeholder_in_any_field_is_an_error(text):
    for keys in ({"outcome": text}, {"verify": text}, {"non_goals": text}, {"checkpoints": [step(goal=text)]}):
        assert "placeholder" in found("error", **keys)[0]


@pytest.mark.parametrize(
    "text", ["Todo items can be deleted.", "TODO comments are gone.", "todo-list loads", "<br> works"]
)
def test_a_goal_about_todos_is_no_placeholder(text):
    assert found("error", outcome=text, verify={"file": "a", "contains": "TODO"}) == []


@pytest.mark.parametrize(
    "check",
    [
        "true",
        ":",
        "exit 0",
        "echo 'a; b' && true",
        "./t.sh || true",
        "./t.sh; echo done",
        "# later",
        {"run": "./t.sh", "known_gap": True},
    ],
)
def test_a_goal_whose_checks_cannot_fail_is_an_error(check):
    assert "No check can fail" in found("error", verify=[check])[0]
    assert found("error", verify=[check, "./real.sh"]) == found("error", verify=[check], checkpoints=[step()]) == []


@pytest.mark.parametrize(
    "check",
    [
        "./t.sh && echo ok",
        "echo a | grep b",
        "./t.sh || exit 1; echo ok",
        "set -e\n./t.sh\necho ok",
        "true-test",
        "python -c 'a; true'",
        "pytest || true",
        'echo "$(./t.sh)" > out',
        {"run": "echo 1", "at_most": 0},
        "echo a && ./t.sh",
        "for f in *; do\n./t.sh\ndone",
        {"file": "a"},
    ],
)
def test_a_check_that_can_fail_is_no_error(check):
    assert found("error", verify=[check]) == []


@pytest.mark.parametrize(
    ("files", "constraints", "closed"),
    [
        (["src/api.py"], {"protected": ["src/api.py"]}, True),
        (["src/**"], {"protected": ["src/"]}, True),
        (["README.md"], {"may_change": ["src/**"]}, True),
        (["docs/**"], {"may_change": ["src/**"]}, True),
        (["src/a.js"], {"may_change": ["*.py"]}, True),
        (["src/**"], {"protected": ["src/api.py"]}, False),
        (["src/api.py", "src/b.py"], {"protected": ["src/api.py"]}, False),
        (["src/b.py"], {"protected": ["src/*", "!src/b.py"]}, False),
        (["src"], {"may_change": ["src/*.py"]}, False),
        (["*.py"], {"may_change": ["src/**"]}, False),
        (["b.py"], {"may_change": ["src/**"]}, False),
        (["./src/b.py"], {"may_change": ["/src"]}, False),
        (["tests/a.py"], {"may_change": ["src/**"], "may_change_checks": ["tests/**"]}, False),
    ],
)
def test_a_checkpoint_must_be_able_to_change_something(files, constraints, closed):
    assert bool(found("error", constraints=constraints, checkpoints=[step(files=files)])) == closed


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"read_first": ["GONE.md", "README.md#top", "docs/"]}, "GONE.md is not in the repository"),
        ({"constraints": {"protected": "src/apy.py"}}, "Check its spelling"),
        ({"checkpoints": [step(), step(name="b")]}, "b only repeats earlier checks"),
        ({"verify": "./t.sh | tee log"}, "hides its exit code"),
        ({"verify": "./a.sh\n./b.sh"}, "set -e"),
        ({"verify": ["./a.sh", {"run": "./b.sh", "known_gap": True}]}, "no figure"),
    ],
)
def test_advice(keys, words):
    (text,) = found("advice", **keys)
    assert words in text


def test_advice_keeps_a_hidden_check_hidden():
    (text,) = found("advice", verify={"run": "./secret.sh | tee log", "hidden": True})
    assert "secret" not in text
