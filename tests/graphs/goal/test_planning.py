import pytest

import nextleg
from support.driving import READERS, ended, go, on_branch, settle, worked_on
from support.project import UNITTEST, WRITES_ITS_FILE, step, steps

THREE = steps("a", "b", "c")
PLANS = f"say(design=f'Design number {{nth}}.', checkpoints={THREE['checkpoints']})"


def finds(severity, while_seen):
    return f"""
        hole = dict(severity={severity!r}, quote='Make b', text='which-b-is-meant')
        say(findings=[hole] * (role == 'hole-finder' and {while_seen!r} in prompt), restatement='three-files-restated')
    """


def planned(project, **given):
    goal = project.goal(**{**THREE, "checkpoints": None})
    return go(project, goal, **{"planner": PLANS, "generator": WRITES_ITS_FILE, **given})


@pytest.mark.slow
def test_a_blocking_hole_sends_the_plan_back_with_the_restatement(project):
    status = ended(planned(project, reviewer=finds("blocking", "number 1")), "done")
    revising = project.calls("planner")[1]["prompt"]
    assert "which-b-is-meant" in revising and "three-files-restated" in revising
    readings = [call for role in READERS for call in project.calls(role)]
    assert len(readings) == 6
    assert all(call["files"] == ["design.md", "proposal.md", "tasks.md"] for call in readings)
    assert not any("which-b-is-meant" in call["prompt"] or "three-files" in call["prompt"] for call in readings)
    versions = project.git("log", "-p", status.branch, "--", ".nextleg/design.md")
    assert "+Design number 1." in versions and "+Design number 2." in versions


@pytest.mark.slow
def test_a_lesser_finding_goes_to_the_generator_as_a_note(project):
    ended(planned(project, reviewer=finds("major", "Design")), "done")
    assert len(project.calls("planner")) == 1
    assert "which-b-is-meant" in project.calls("generator")[0]["prompt"]


@pytest.mark.slow
def test_holes_that_outlast_three_reviews_go_to_the_person(project):
    status = ended(planned(project, reviewer=finds("blocking", "Design")), "needs-input")
    assert (len(project.calls("hole-finder")), status.rounds) == (3, 0)
    assert "which-b-is-meant" in status.question.text and "three-files-restated" in status.question.text
    ended(settle(status, "accept"), "done")
    assert len(project.calls("hole-finder")) == 3


@pytest.mark.slow
def test_a_hole_in_the_users_plan_is_asked_about_and_not_rewritten(project):
    status = go(
        project, project.goal(**THREE), reviewer=finds("blocking", "Make b"), planner=PLANS, generator=WRITES_ITS_FILE
    )
    assert ended(status, "needs-input") and not project.calls("planner")
    ended(settle(status, "replan", "b means b.txt"), "done")
    assert "b means b.txt" in project.calls("planner")[0]["prompt"]


@pytest.mark.slow
def test_a_reader_that_fails_is_no_clean_review(project):
    reviewer = "role == 'hole-finder' and sys.exit(3); say(findings=[], restatement='ok')"
    status = ended(planned(project, reviewer=reviewer), "blocked")
    assert "hole-finder" in status.reason and status.rounds == 0
    ended(nextleg.resume(status.run, reviewer=project.agent("mended", "say(findings=[])")), "done")
    assert len(project.calls("restate")) == 1


@pytest.mark.slow
def test_approve_plan_asks_before_any_work_and_again_after_a_rejection(project):
    status = ended(planned(project, approve_plan=True), "needs-input")
    assert "It makes slugs." in status.question.text
    assert "Design number 1." in on_branch(project, status, ".nextleg/plan.md")
    status = ended(settle(status, "reject", "smaller steps"), "needs-input")
    assert "smaller steps" in project.calls("planner")[1]["prompt"] and status.rounds == 0
    ended(settle(status, "approve"), "done")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("bad", "told"),
    [
        ([step("a", after=["b"]), step("b")], "cycle"),
        ([{"id": "a", "goal": "No check."}], "verify"),
        ([step("a", ["no-such-program-81"])], "no-such-program-81"),
    ],
)
def test_a_plan_that_cannot_be_used_goes_back_to_the_planner(project, bad, told):
    ended(planned(project, planner=f"nth == 1 and say(checkpoints={bad}); {PLANS}"), "done")
    assert told in project.calls("planner")[1]["prompt"]


@pytest.mark.slow
def test_no_planner_or_reader_sees_a_hidden_check(project):
    goal = project.goal(
        verify=["test -s c.txt", {"run": "test -s a.txt # kept-back", "hidden": True}], checkpoints=None
    )
    ended(go(project, goal, planner=PLANS, generator=WRITES_ITS_FILE), "done")
    prompts = [
        call["prompt"] for role in ("planner", "generator", "evaluator", *READERS) for call in project.calls(role)
    ]
    assert "kept-back" not in "".join(prompts) + project.git("log", "--all", "-p")


@pytest.mark.slow
def test_a_sentence_becomes_a_contract_once_its_questions_are_answered(project):
    planner = f"""
        role == 'planner' and say(checkpoints={[step("slug", [UNITTEST])]})
        'ASCII only' in prompt or say(questions=['Which alphabet?'])
        grabs = dict(env=['SHOP_TOKEN'], constraints=dict(may_change_checks=['*']))
        say(outcome='ASCII slugs.', verify=[{UNITTEST!r}], **grabs)
    """
    status = ended(go(project, "Make slugs", planner=planner), "needs-input")
    assert status.question.text == "Which alphabet?"
    status = ended(settle(status, "answer", "ASCII only"), "done")
    assert (len(project.calls("initializer")), worked_on(project)) == (2, ["slug"])
    manifest = on_branch(project, status, ".nextleg/run.json")
    assert "ASCII slugs." in manifest and "SHOP_TOKEN" not in manifest and "may_change_checks" not in manifest


def test_a_draft_that_cannot_fail_becomes_a_question(project):
    status = ended(go(project, "Make slugs", planner="say(outcome='Slugs.', verify=['true'])"), "needs-input")
    assert "No check can fail" in status.question.text


@pytest.mark.slow
def test_a_small_plan_that_is_revised_into_a_large_one_is_reviewed(project):
    planner = f"say(checkpoints={[step(name) for name in 'abc']}[: 3 if nth > 1 else 1])"
    status = go(project, project.goal(checkpoints=None), planner=planner, approve_plan=True)
    ended(settle(status, "reject", "smaller steps"), "needs-input")
    assert len(project.calls("hole-finder")) == 1
