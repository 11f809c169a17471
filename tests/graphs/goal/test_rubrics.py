import pytest

from nextleg.orchestrator.contract.errors import InputError
from support.driving import ended, go
from support.project import WRITES_ITS_FILE, steps

RUBRIC = {"text": "It reads well.", "threshold": 7.5, "examples": [{"score": 3, "text": "Terse.", "image": "a/b.png"}]}
# It says `met` of a low score, and the opposite of a high one.
SCORES = """
scored = [c for c in brief["criteria"] if "scale" in c]
score = {scores}[sum("scale" in line for line in journal.read_text().splitlines()) - 1]
grades = [dict(id=c["id"], met=True, evidence="ran it") for c in brief["criteria"] if c not in scored]
say(criteria=grades + [dict(id=c["id"], met=score != 7.5, score=score, evidence="read it") for c in scored])
"""


@pytest.fixture(autouse=True)
def image(project):
    project.commit({"a/b.png": "the user's"})


def scoring_calls(project):
    return [call for call in project.calls("evaluator") if "rubric-1" in call["prompt"]]


@pytest.mark.slow
def test_code_holds_the_score_to_the_threshold_with_the_bases_examples(project):
    generator = "write('slug.py', WHOLE + '#' * nth); write('a/b.png', 'a worse one')"
    status = go(project, project.goal(rubrics=[RUBRIC]), generator=generator, evaluator=SCORES.format(scores=[7, 7.5]))
    assert ended(status, "done").rounds == 2
    assert status.receipt.evaluator_alone == ["Scored 7.5 of 10, where 7.5 passes: It reads well."]
    first, second = (call["prompt"] for call in project.calls("generator"))
    assert "at least 7.5 of 10 for this: It reads well." in first
    assert "Scored 7 of 10, where 7.5 passes. read it" in second
    first, _ = project.calls("evaluator")
    assert "3: Terse. (the image a/b.png)" in first["prompt"] and "7.5" not in str(first)
    assert [path.read_text() for path in project.root.glob("state/runs/*/evidence/examples/a/b.png")] == ["the user's"]


@pytest.mark.slow
def test_only_finished_work_is_scored_and_a_reply_without_a_score_ends_no_run(project):
    goal = project.goal(**steps("a", "b"), rubrics=[RUBRIC])
    status = go(project, goal, generator=WRITES_ITS_FILE, evaluator=SCORES.format(scores=[None, 11, -1]))
    assert "with a `score` from 0 to 10" in ended(status, "blocked").reason
    assert {call["brief"]["checkpoint"] for call in scoring_calls(project)} == {"whole-request"}


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"threshold": 70}, "above 0 and at most 10"),
        ({"scale": 8, "examples": [{"score": 9, "text": "Good."}]}, "from 0 to 8"),
        ({"examples": [{"score": 9, "text": "Good.", "image": "c.png"}]}, "image c.png is missing"),
    ],
)
def test_a_rubric_that_cannot_work_is_refused_before_any_call(project, keys, complaint):
    with pytest.raises(InputError, match=complaint):
        go(project, project.goal(rubrics=[RUBRIC | keys]))
