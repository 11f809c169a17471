import sqlite3

import pytest

import nextleg
from nextleg.orchestrator.ledger.rounds import Round
from nextleg.orchestrator.runtime.checkpointer import Checkpointer
from support.driving import ended, go, on_branch, records, settle, worked_on
from support.project import WRITES_ITS_FILE, Outcome, step, steps, until

# Holds each generator until `count` of them have been called, which only happens side by side.
MEET = """
    deadline = time.time() + 60
    while len(journal.read_text().splitlines()) < {count}:
        assert time.time() < deadline
        time.sleep(0.02)
"""


def side_by_side(project, checkpoints, script, meet=2, **flags):
    goal = project.goal(checkpoints=checkpoints, verify=checkpoints[-1]["verify"])
    return go(
        project, goal, generator=MEET.format(count=meet) + f"    {script}", reviewer=None, **{"jobs": meet, **flags}
    )


@pytest.mark.slow
def test_independent_checkpoints_overlap_and_merge_one_at_a_time(project):
    status = ended(side_by_side(project, steps(*"abcde", after=[])["checkpoints"], WRITES_ITS_FILE, meet=3), "done")
    assert status.rounds == 5 and project.git("rev-list", "--merges", status.branch) == ""
    assert all(on_branch(project, status, f"{name}.txt") == "made" for name in "abcde")


@pytest.mark.slow
def test_a_checkpoint_starts_as_soon_as_what_it_needs_has_passed(project):
    plan = [step("slow", after=[]), step("quick", after=[]), step("later", after=["quick"])]
    script = f"""for _ in range(1200 * (brief['checkpoint'] == 'slow')):
        len(journal.read_text().splitlines()) < 3 and time.sleep(0.05)
    {WRITES_ITS_FILE}"""
    status = ended(side_by_side(project, plan, script), "done")
    assert (
        "quick.txt" in project.calls("generator")[2]["files"]
        and "slow.txt" not in project.calls("generator")[2]["files"]
    )
    assert status.rounds == 3


@pytest.mark.slow
def test_no_role_is_told_to_expect_passed_work_that_its_checkout_lacks(project):
    plan = [step("slow", after=[]), step("quick", after=[]), step("later", after=["quick"])]
    # The first round of `slow` ends, with no work, only once `quick` has passed.
    script = f"""is_first = brief['checkpoint'] == 'slow' and 'was not accepted' not in prompt
    while is_first and '"later"' not in journal.read_text(): time.sleep(0.02)
    is_first or {WRITES_ITS_FILE}"""
    ended(side_by_side(project, plan, script), "done")
    last = {role: {c["brief"]["checkpoint"]: c for c in project.calls(role)} for role in ("generator", "evaluator")}
    assert all("quick.txt" not in calls["slow"]["files"] for calls in last.values())
    assert "quick (not yours)" in last["generator"]["slow"]["prompt"]
    assert "quick (passed)" in last["generator"]["later"]["prompt"]
    assert "Make quick." in last["evaluator"]["slow"]["prompt"].partition("their absence is no fault")[2]
    assert "Make quick." not in last["evaluator"]["later"]["prompt"]


@pytest.mark.slow
def test_a_conflict_is_a_repair_and_its_marks_cannot_be_left_in(project):
    plan = [step(name, [f"grep -q ^{name} both.txt"], after=[]) for name in "ab"]
    script = "nth == 3 or write('both.txt', 'a\\nb\\n' if nth == 4 else brief['checkpoint'] + '\\n')"
    status = ended(side_by_side(project, plan, script), "done")
    kinds = [[problem.kind for problem in round_.problems] for round_ in records(status, Round)]
    assert kinds == [[], ["conflict"], ["conflict"], []] and on_branch(project, status, "both.txt") == "a\nb"


@pytest.mark.slow
def test_work_that_passes_alone_but_not_together_is_not_accepted(project):
    plan = [step(name, [f"test -s {name}.txt && test ! -e {other}.txt"], after=[]) for name, other in ("ab", "ba")]
    status = ended(side_by_side(project, plan, WRITES_ITS_FILE), "blocked")
    assert sorted(checkpoint.state for checkpoint in status.checkpoints) == ["active", "passed"]


@pytest.mark.slow
def test_a_question_holds_up_only_what_depends_on_it(project):
    plan = [step("asks", files=["asks.txt"], after=[]), step("waits"), step("free", after=[]), step("also-free")]
    script = f"{WRITES_ITS_FILE}; brief['checkpoint'] == 'asks' and write('stray.txt', 'x')"
    status = ended(side_by_side(project, plan, script), "needs-input")
    assert [checkpoint.state for checkpoint in status.checkpoints] == ["active", "pending", "passed", "passed"]
    ended(settle(status, "accept"), "done")
    assert sorted(worked_on(project)) == ["also-free", "asks", "free", "waits"]


@pytest.mark.slow
def test_jobs_share_one_budget(project):
    status = side_by_side(project, steps(*"abcd", after=[])["checkpoints"], WRITES_ITS_FILE, jobs=4, rounds=2)
    assert ended(status, "budget-exhausted").rounds == len(project.calls("generator")) == 2
    assert sum(checkpoint.state == "passed" for checkpoint in status.checkpoints) == 2


@pytest.mark.slow
def test_accepting_one_drift_does_not_undo_the_replan_of_another(project):
    plan = [step(name, files=[f"{name}.txt"], after=[]) for name in "ab"]
    script = f"{WRITES_ITS_FILE}; write(brief['checkpoint'] + '.stray', 'x')"
    planner = f"say(checkpoints={steps('a', 'b', after=[])['checkpoints']})"
    status = side_by_side(project, plan, script, planner=planner)
    for choice in ("replan", "accept"):
        nextleg.answer(status.run, choice)
    ended(nextleg.resume(status.run), "done")
    assert len(project.calls("planner")) == 1


@pytest.mark.slow
def test_two_checkpoints_with_the_same_question_do_not_spin(project):
    plan = [step(name, [f"test -s {name}.txt", {"human": "Good?"}], after=[]) for name in "ab"]
    goal = project.goal(checkpoints=plan, verify=["test -s b.txt"])
    status = go(project, goal, generator="write('a.txt', 'x'); write('b.txt', 'x')", minutes=2)
    nextleg.answer(ended(status, "needs-input").run, "approve")
    ended(settle(status, "approve"), "done")


@pytest.mark.slow
def test_a_question_is_shown_and_its_answer_used_while_another_job_works(project):
    generator = f"""
        name, asked = brief['checkpoint'], ROOT / 'asked'
        if name == 'asks' and not asked.exists():
            asked.touch(); say(status='needs-input', reason='Tabs or spaces?')
        while name == 'slow' and not (ROOT / 'release').exists(): time.sleep(0.02)
        {WRITES_ITS_FILE}
    """
    goal = project.goal(**steps("asks", "slow", after=[]))
    process = project.spawn("run", goal, *project.cast(generator=generator), "--jobs", 2)
    try:
        until(lambda: (project.root / "asked").exists() and nextleg.status(repository=project.repo).open_questions)
        status = nextleg.status(repository=project.repo)
        assert (status.state, status.question) == ("running", None)
        assert status.next == f'nextleg answer {status.run} "YOUR ANSWER"'
        assert "Tabs or spaces?" in project.cli("status", as_json=False).stdout
        assert project.cli("answer", "Spaces, please.").code == 0
        until(lambda: nextleg.status(status.run).checkpoints[0].state == "passed")
    finally:
        (project.root / "release").touch()
    Outcome(process).is_("done")


@pytest.mark.slow
def test_jobs_that_were_cut_off_go_back_to_their_own_ignored_files(project):
    generator = f"""
        name = brief['checkpoint']
        if name != 'a' and 'cut off' not in prompt:
            write('build/' + name, ''); write(ROOT / ('busy-' + name), ''); hang()
        name != 'a' and write(ROOT / ('found-' + name), ' '.join(os.listdir('build')))
        {WRITES_ITS_FILE}
    """
    goal = project.goal(**steps(*"abc", after=[]))
    process = project.spawn("run", goal, *project.cast(generator=generator, reviewer=None), "--jobs", 3)
    until(lambda: len(list(project.root.glob("busy-*"))) == 2)
    until(lambda: nextleg.status(repository=project.repo).checkpoints[0].state == "passed")
    process.kill()
    Outcome(process)
    ended(nextleg.resume(repository=project.repo), "done")
    assert [(project.root / f"found-{name}").read_text() for name in "bc"] == ["b", "c"]


@pytest.mark.slow
def test_jobs_that_have_to_take_turns_share_one_checkout(project):
    status = ended(go(project, project.goal(**steps("a", "b")), generator=WRITES_ITS_FILE, jobs=8), "done")
    assert [path.name for path in project.root.glob(f"state/runs/{status.run}/checkouts/work-?")] == ["work-0"]


@pytest.mark.slow
def test_a_job_that_fails_between_two_steps_does_not_leave_the_others_waiting(project, monkeypatch):
    put = Checkpointer.put

    def fill_up(self, config, checkpoint, *rest):
        if checkpoint["channel_values"].get("outcome") == "handed in":
            raise sqlite3.OperationalError("database or disk is full")
        return put(self, config, checkpoint, *rest)

    with monkeypatch.context() as full, pytest.raises(sqlite3.OperationalError):
        full.setattr(Checkpointer, "put", fill_up)
        go(project, project.goal(**steps("a", "b")), generator=WRITES_ITS_FILE, jobs=2, minutes=1)
    # Waiting would have used the minute up.
    assert ended(nextleg.resume(repository=project.repo), "done").spent.calls == 5
