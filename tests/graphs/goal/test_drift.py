import pytest

import nextleg
from nextleg.orchestrator.ledger.plans import Drift, Remedy
from support.driving import ended, go, on_branch, records, settle
from support.project import UNITTEST, step

STRAYS = "write('slug.py', WHOLE); write('util.py', 'x = 1')"
DECLARES = """
    write('slug.py', WHOLE)
    nth == 1 and say(status='drift', drift='wrong-assumption', reason='titles are bytes', recommendation='decode them')
"""


def listed(project, **keys):
    return project.goal(checkpoints=[step("slug", [UNITTEST], files=["slug.py"])], **keys)


@pytest.mark.parametrize(
    ("script", "trigger"),
    [
        (STRAYS, "unlisted-file"),
        ("write('slug.py', WHOLE); write('README.md', 'new')", "unlisted-change"),
        ("say(status='drift', reason='no such API')", "plan-cannot-work"),
        (DECLARES, "wrong-assumption"),
    ],
)
def test_every_trigger_stops_records_recommends_and_waits(project, script, trigger):
    status = ended(go(project, listed(project), generator=script), "needs-input")
    assert status.question.options == ["accept", "reject", "replan", "rereview"] and status.question.recommendation
    assert trigger in on_branch(project, status, ".nextleg/documentation.md")
    assert ended(nextleg.resume(status.run), "needs-input").commit == status.commit
    assert [drift.trigger for drift in records(status, Drift)] == [trigger]
    assert len(project.calls("generator")) == 1


@pytest.mark.slow
def test_accept_writes_the_file_into_the_plan_and_judges_the_same_work(project):
    status = ended(settle(go(project, listed(project), generator=STRAYS), "accept"), "done")
    assert "Files: `slug.py`, `util.py`" in on_branch(project, status, ".nextleg/plan.md")
    assert (on_branch(project, status, "util.py"), status.rounds) == ("x = 1", 1)


@pytest.mark.slow
def test_accept_writes_a_corrected_assumption_into_the_checkpoint(project):
    status = ended(settle(go(project, listed(project), generator=DECLARES), "accept"), "done")
    assert "decode them" in on_branch(project, status, ".nextleg/tasks.md") and status.rounds == 1


@pytest.mark.slow
def test_reject_reverts_only_those_files(project):
    status = ended(settle(go(project, listed(project), generator=STRAYS), "reject"), "done")
    assert "util.py" not in project.git("ls-tree", "--name-only", status.branch) and status.rounds == 1


@pytest.mark.slow
def test_rejecting_a_departure_tells_the_next_round(project):
    ended(settle(go(project, listed(project), generator=DECLARES), "reject", "they are text"), "done")
    assert "they are text" in project.calls("generator")[1]["prompt"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("choice", "remedy", "readings"), [("replan", "rewritten", 0), ("rereview", "reviewed-again", 1)]
)
def test_the_planner_rewrites_the_section(project, choice, remedy, readings):
    planner = f"say(design='With a helper.', checkpoints={[step('slug', [UNITTEST], files=['*.py'])]})"
    status = ended(settle(go(project, listed(project), generator=STRAYS, planner=planner), choice), "done")
    assert "util.py" in project.calls("planner")[0]["prompt"]
    assert [record.how for record in records(status, Remedy)] == [remedy]
    assert len(project.calls("hole-finder")) == readings


@pytest.mark.slow
def test_on_drift_record_goes_on_within_may_change_and_asks_beyond_it(project):
    inside = go(project, listed(project, constraints={"may_change": "*.py"}), generator=STRAYS, on_drift="record")
    assert "util.py" in on_branch(project, ended(inside, "done"), ".nextleg/tasks.md")
    beyond = go(project, listed(project, constraints={"may_change": "slug.py"}), generator=STRAYS, on_drift="record")
    assert ended(beyond, "needs-input").question.recommendation.startswith("reject")
    ended(settle(beyond, "accept"), "done")


@pytest.mark.slow
def test_a_failed_check_is_in_the_same_record_and_every_commit_names_its_plan_item(project):
    status = go(project, generator="write('slug.py', HALF if nth == 1 else WHOLE)")
    assert [drift.trigger for drift in records(status, Drift)] == ["failed-check"]
    items = project.git(
        "log", "--reverse", "--format=%(trailers:key=Nextleg-Plan-Item,valueonly)", f"main..{status.branch}"
    )
    assert items.split() == ["plan", "slug", "plan"]


@pytest.mark.slow
def test_a_wrong_choice_is_refused_and_the_question_stays_open(project):
    status = go(project, listed(project), generator=STRAYS)
    with pytest.raises(nextleg.InputError, match="accept, reject, replan, rereview"):
        nextleg.answer(status.run, "maybe")
    assert nextleg.status(status.run).question == status.question


@pytest.mark.slow
def test_a_question_lapses_with_the_checkpoint_that_a_new_plan_leaves_out(project):
    goal = project.goal(checkpoints=[step(name, after=[]) for name in "ab"], verify=["test -s c.txt"])
    asks = "say(status='drift', reason='no')"
    status = settle(go(project, goal, generator=asks, planner=f"say(checkpoints={[step('c')]})"), "replan")
    assert ended(status, "needs-input").question.checkpoint == "c"
