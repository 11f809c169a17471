import pytest

import nextleg
from support.driving import ended, go, on_branch, settle, worked_on
from support.project import WRITES_ITS_FILE, step, steps

FOUR = steps("a", "b", "c", "d")
NUMBERS_ITS_FILE = "write(brief['checkpoint'] + '.txt', f'call {nth}')"


def three_of_four(project, generator=NUMBERS_ITS_FILE):
    return ended(go(project, project.goal(**FOUR), generator=generator, rounds=3), "budget-exhausted")


def with_b(project, **keys):
    return project.goal(**{**FOUR, "checkpoints": [step("a"), {**step("b"), **keys}, step("c"), step("d")]})


@pytest.mark.slow
def test_amend_reopens_just_what_it_touches(project):
    status = three_of_four(project)
    change = nextleg.amend(status.run, with_b(project, verify=["grep -q 'call 4' b.txt"]))
    assert (change.changed, change.reopened, change.kept) == (["checkpoints"], ["b"], ["a", "c"])
    status = ended(nextleg.resume(status.run, rounds=9), "done")
    assert worked_on(project) == ["a", "b", "c", "b", "d"]
    assert "amended checkpoints" in on_branch(project, status, ".nextleg/plan.md")


@pytest.mark.slow
def test_work_that_already_meets_the_amendment_need_not_change(project):
    status = three_of_four(project, WRITES_ITS_FILE)
    nextleg.amend(status.run, with_b(project, goal="Make b, with care."))
    ended(nextleg.resume(status.run, rounds=5), "done")
    assert "+made" in project.calls("evaluator")[3]["prompt"]


@pytest.mark.slow
def test_a_new_rule_is_graded_against_all_the_work(project):
    status = three_of_four(project)
    change = nextleg.amend(status.run, project.goal(**FOUR, constraints={"rules": "No tabs"}))
    assert (change.reopened, change.added) == ([], ["after-amendment"])
    ended(nextleg.resume(status.run, rounds=9), "done")
    last = project.calls("evaluator")[-1]["prompt"]
    assert "No tabs" in last and "+call 1" in last


@pytest.mark.slow
def test_a_new_outcome_has_the_planner_revise_its_plan(project):
    revised = [step("a"), {**step("b"), "goal": "Make b anew."}, step("c"), step("d")]
    planner = f"say(checkpoints={revised} if nth > 1 else {FOUR['checkpoints']})"
    keys = {**FOUR, "checkpoints": None}
    status = go(project, project.goal(**keys), planner=planner, generator=NUMBERS_ITS_FILE, rounds=3)
    assert nextleg.amend(status.run, project.goal(**keys, outcome="Four new files.")).replan
    ended(nextleg.resume(status.run, rounds=9), "done")
    assert worked_on(project) == ["a", "b", "c", "b", "d"]


@pytest.mark.slow
def test_amend_withdraws_an_open_question_and_keeps_the_work(project):
    narrow, wide = (
        {"verify": ["test -s a.txt"], "checkpoints": [step("a", files=files)]} for files in (["a.txt"], ["*.txt"])
    )
    status = ended(
        go(project, project.goal(**narrow), generator="write('a.txt', 'x'); write('z.txt', 'x')"), "needs-input"
    )
    nextleg.amend(status.run, project.goal(**wide))
    assert ended(nextleg.resume(status.run), "done").rounds == 1


@pytest.mark.slow
def test_an_amendment_that_changes_nothing_records_nothing(project):
    status = three_of_four(project)
    assert nextleg.amend(status.run, project.goal(**FOUR)).changed == []
    assert nextleg.status(status.run) == status


@pytest.mark.slow
def test_rewind_drops_later_work_and_keeps_it_in_history(project):
    status = three_of_four(project)
    rewound = nextleg.rewind(status.run, "a")
    assert [checkpoint.state for checkpoint in rewound.checkpoints] == ["passed", "pending", "pending", "pending"]
    assert "b.txt" not in project.git("ls-tree", "--name-only", status.branch)
    project.git("merge-base", "--is-ancestor", status.commit, status.branch)
    status = ended(nextleg.resume(status.run, rounds=9), "done")
    assert on_branch(project, status, "b.txt") == "call 4"


@pytest.mark.slow
def test_done_is_final(project):
    status = go(project)
    for change in (
        lambda: nextleg.amend(status.run, project.goal(outcome="Other.")),
        lambda: nextleg.rewind(status.run, "slug"),
    ):
        with pytest.raises(nextleg.InputError, match="final"):
            change()
    assert nextleg.cancel(status.run).state == nextleg.resume(status.run).state == "done"


@pytest.mark.slow
def test_the_checkpoint_that_passed_last_can_be_taken_out(project):
    status = three_of_four(project)
    assert nextleg.amend(status.run, project.goal(**steps("a", "b", "d"))).removed == ["c"]
    ended(nextleg.resume(status.run, rounds=4), "done")


@pytest.mark.slow
def test_mending_a_wrong_final_check_needs_no_repair(project):
    wrong = project.goal(checkpoints=[step("a")], verify=["test -s typo.txt"])
    status = ended(go(project, wrong, generator="write('a.txt', 'x')", rounds=2), "budget-exhausted")
    assert nextleg.amend(status.run, project.goal(**steps("a"))).removed == ["final-repair"]
    ended(nextleg.resume(status.run), "done")


@pytest.mark.slow
def test_rewind_forgets_the_repair_of_work_that_is_gone(project):
    plan = [step("a"), step("b")]
    goal = project.goal(checkpoints=plan, verify=["test ! -e junk.txt"])
    status = go(project, goal, generator=f"{WRITES_ITS_FILE}; nth == 2 and write('junk.txt', 'x')", rounds=2)
    assert [checkpoint.id for checkpoint in nextleg.rewind(status.run, "a").checkpoints] == ["a", "b"]
    ended(nextleg.resume(status.run, rounds=3), "done")


@pytest.mark.slow
@pytest.mark.parametrize("word", ["drift", "needs-input"])
def test_what_the_generator_asked_is_not_asked_again_after_an_amendment(project, word):
    script = f"write('b.txt', 'x'); say(status={word!r}, reason='it should be b')"
    status = ended(go(project, project.goal(**steps("a")), generator=script), "needs-input")
    nextleg.amend(status.run, project.goal(checkpoints=[step("a", ["test -s b.txt"])], verify=["test -s b.txt"]))
    assert ended(nextleg.resume(status.run), "done").rounds == 1


@pytest.mark.slow
def test_work_under_way_is_not_held_to_a_check_that_came_after_it_began(project):
    script = f"nth == 2 or {NUMBERS_ITS_FILE}"
    status = go(project, project.goal(**steps("a", "b")), generator=script, rounds=2)
    stricter = [step("a", ["grep -q 'call 3' a.txt"]), step("b")]
    nextleg.amend(status.run, project.goal(checkpoints=stricter, verify=["test -s b.txt"]))
    ended(nextleg.resume(status.run, rounds=4), "done")


@pytest.mark.slow
def test_a_second_amendment_keeps_what_the_first_asked_for(project):
    keys = {**steps("a", "b"), "checkpoints": None}
    planner = f"say(checkpoints={[step('a'), step('b')]})"
    status = go(project, project.goal(**keys), planner=planner, generator=WRITES_ITS_FILE, rounds=1)
    nextleg.amend(status.run, project.goal(**keys, outcome="Other."))
    assert nextleg.amend(status.run, project.goal(**keys, outcome="Other.", budget={"usd": 3})).replan
    rule = {"constraints": {"rules": "No tabs"}}
    assert nextleg.amend(status.run, project.goal(**steps("a", "b"), **rule)).added == ["after-amendment"]
    change = nextleg.amend(status.run, project.goal(**steps("a", "c"), **rule))
    assert "b" in change.removed and not change.replan
    assert [checkpoint.id for checkpoint in nextleg.status(status.run).checkpoints] == ["a", "c", "after-amendment-2"]


def test_taking_out_ones_own_checkpoints_leaves_the_plan_to_the_planner(project):
    status = go(project, project.goal(**steps("a")), generator="pass", rounds=1)
    assert nextleg.amend(status.run, project.goal(checkpoints=None, verify=["test -s b.txt"])).replan


@pytest.mark.slow
def test_an_amendment_does_not_get_a_new_plan_past_its_approval(project):
    asks = "say(status='drift', reason='no')"
    planner = f"say(checkpoints={[step('a')]})"
    status = go(project, project.goal(**steps("a")), generator=asks, planner=planner, approve_plan=True)
    assert ended(settle(settle(status, "approve"), "replan"), "needs-input").question.kind == "plan"
    nextleg.amend(status.run, project.goal(**steps("a"), budget={"usd": 3}))
    assert ended(nextleg.resume(status.run), "needs-input").question.kind == "plan"


def test_a_departure_that_was_rejected_does_not_pass_by_way_of_an_amendment(project):
    status = go(project, project.goal(**steps("a")), generator=f"{WRITES_ITS_FILE}; say(status='drift', reason='no')")
    nextleg.answer(status.run, "reject")
    nextleg.amend(status.run, project.goal(**steps("a"), read_first="README.md"))
    ended(nextleg.resume(status.run), "needs-input")


@pytest.mark.slow
def test_a_checkpoints_new_goal_retires_the_probes_of_its_old_one(project):
    evaluator = "verdict(nth > 1, *[dict(severity='blocking', text='no z', probe='test -s z.txt')][nth - 1 :])"
    status = go(project, project.goal(**steps("a")), generator=WRITES_ITS_FILE, evaluator=evaluator, rounds=1)
    nextleg.amend(status.run, project.goal(**steps("a", goal="Make a, and no z.")))
    ended(nextleg.resume(status.run, rounds=2), "done")
