"""Names that are nearly right."""

import pytest

import nextleg
from nextleg.orchestrator.api.sources import understand_goal
from support.driving import go


def test_a_mistyped_run_suggests_the_nearest(project):
    run, _ = (go(project, drive=False).run for _ in range(2))
    for typed in (run[:3] + "0" + run[4:], run + "x", run.upper(), run[:3] + "0", f"nextleg/{run}"):
        with pytest.raises(nextleg.InputError, match=f"is no run. Did you mean {run}\\?"):
            nextleg.status(typed)
    with pytest.raises(nextleg.InputError, match=r"is no run\. See"):
        nextleg.status("aeiou")


@pytest.fixture
def understand(project, monkeypatch):
    project.commit({"goal.yaml": "", "my plan.yaml": ""})
    monkeypatch.chdir(project.repo)
    return lambda typed: understand_goal(typed, [], project.repo)


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        *((typed, "Did you mean goal.yaml") for typed in ("goal.yml", "goal.ymal", "gaol.yaml", "goal", "GOAL.YML")),
        ("my plan.yml", "Did you mean my plan.yaml"),
        *((typed, "Check the path") for typed in ("other.txt", "other.YAML", "plans/other", "../the other.yaml")),
    ],
)
def test_a_mistyped_goal_file_is_no_sentence(understand, typed, advice):
    with pytest.raises(nextleg.InputError, match=f"does not exist. {advice}"):
        understand(typed)


@pytest.mark.parametrize(
    "sentence", ["fix goal.yaml", "refactor", "修复slug.py", "tests/a.py passes", "long " * 99 + "one"]
)
def test_a_sentence_may_name_a_file(understand, sentence):
    assert understand(sentence).title == sentence
