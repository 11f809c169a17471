import pytest

import nextleg
from support.driving import ended, go, on_branch, worked_on
from support.project import WRITES_ITS_FILE, step, steps

FOUR = steps("a", "b", "c", "d")
NUMBERS_ITS_FILE = "write(brief['checkpoint'] + '.txt', f'call {nth}')"


def three_of_four(project, generator=NUMBERS_ITS_FILE):
    return ended(go(project, project.goal(**FOUR), generator=generator, rounds=3), "budget-exhausted")


def with_b(project, **keys):
    return project.goal(**{**FOUR, "checkpoints": [step("a"), {**step("b"), **keys}, step("c"), step("d")]})


def test_amend_reopens_just_what_it_touches(project):
    status = three_of_four(project)
    change = nextleg.amend(status.run, with_b(project, verify=["grep -q 'call 4' b.txt"]))
    assert (change.changed, change.reopened, change.kept) == (["checkpoints"], ["b"], ["a", "c"])
    status = ended(nextleg.resume(status.run, rounds=9), "done")
    assert worked_on(project) == ["a", "b", "c", "b", "d"]
    assert "amended checkpoints" in on_branch(project, status, ".nextleg/plan.md")


def test_work_that_already_meets_the_amendment_need_not_change(project):
    status = three_of_four(project, WRITES_ITS_FILE)
    nextleg.amend(status.run, with_b(project, goal="Make b, with care."))
    ended(nextleg.resume(status.run, rounds=5), "done")
    assert "+made" in project.calls("evaluator")[3]["prompt"]


def test_a_new_rule_is_graded_against_all_the_work(project):
    status = three_of_four(project)
    change = nextleg.amend(status.run, project.goal(**FOUR, constraints={"rules": "No tabs"}))
    assert (change.reopened, change.added) == ([], ["after-amendment"])
    ended(nextleg.resume(status.run, rounds=9), "done")
    last = project.calls("evaluator")[-1]["prompt"]
    assert "No tabs" in last and "+call 1" in last


def test_a_new_outcome_has_the_planner_revise_its_plan(project):
    revised = [step("a"), {**step("b"), "goal": "Make b anew."}, step("c"), step("d")]
    planner = f"say(checkpoints={revised} if nth > 1 else {FOUR['checkpoints']})"
    keys = {**FOUR, "checkpoints": None}
    status = go(project, project.goal(**keys), planner=planner, generator=NUMBERS_ITS_FILE, rounds=3)
    assert nextleg.amend(status.run, project.goal(**keys, outcome="Four new files.")).replan
    ended(nextleg.resume(status.run, rounds=9), "done")
    assert worked_on(project) == ["a", "b", "c", "b", "d"]


def test_amend_withdraws_an_open_question_and_keeps_the_work(project):
    narrow, wide = (
        {"verify": ["test -s a.txt"], "checkpoints": [step("a", files=files)]} for files in (["a.txt"], ["*.txt"])
    )
    status = ended(
        go(project, project.goal(**narrow), generator="write('a.txt', 'x'); write('z.txt', 'x')"), "needs-input"
    )
    nextleg.amend(status.run, project.goal(**wide))
    assert ended(nextleg.resume(status.run), "done").rounds == 1


def test_an_amendment_that_changes_nothing_records_nothing(project):
    status = three_of_four(project)
    assert nextleg.amend(status.run, project.goal(**FOUR)).changed == []
    assert nextleg.status(status.run) == status


def test_rewind_drops_later_work_and_keeps_it_in_history(project):
    status = three_of_four(project)
    rewound = nextleg.rewind(status.run, "a")
    assert [checkpoint.state for checkpoint in rewound.checkpoints] == ["passed", "pending", "pending", "pending"]
    assert "b.txt" not in project.git("ls-tree", "--name-only", status.branch)
    project.git("merge-base", "--is-ancestor", status.commit, status.branch)
    status = ended(nextleg.resume(status.run, rounds=9), "done")
    assert on_branch(project, status, "b.txt") == "call 4"


def test_done_is_final(project):
    status = go(project)
    for change in (
        lambda: nextleg.amend(status.run, project.goal(outcome="Other.")),
        lambda: nextleg.rewind(status.run, "slug"),
    ):
        with pytest.raises(nextleg.InputError, match="final"):
            change()
    assert nextleg.cancel(status.run).state == nextleg.resume(status.run).state == "done"
