"""The run's branch follows the accepted work, and disturbs nothing in the user's repository."""

import shutil
import stat

import pytest

from nextleg.orchestrator.ledger.rounds import Commit
from support.driving import ended, go, in_step, on_branch
from support.project import WRITES_ITS_FILE, steps

# `b` brings back what `a` changed, which is an object that only the user's repository holds.
GENERATOR = f"""
    {WRITES_ITS_FILE}; write('deep/er/' + brief['checkpoint'], prompt)
    write('README.md', '# slug\\n' if brief['checkpoint'] == 'b' else 'changed')
"""


def three_steps(project, **flags):
    return go(project, project.goal(**steps(*"abc")), generator=GENERATOR, evaluator=None, reviewer=None, **flags)


@pytest.mark.slow
def test_accepted_work_is_whole_and_on_the_branch_before_the_next_call(project):
    tips = []

    def note_tips(ledger, record):
        if record.stored_as == "activity" and record.role in ("generator", "final checks"):
            last = ledger.latest(Commit)
            tips.append((last.commit, project.git("rev-parse", last.branch)))

    status = ended(three_steps(project, on_record=in_step(note_tips)), "done")
    assert len(set(tips)) == 4 and all(recorded == tip for recorded, tip in tips)
    shutil.rmtree(project.root / "state")
    assert project.git("fsck", "--strict", "--no-dangling") == "" and on_branch(project, status, "c.txt") == "made"


@pytest.mark.slow
def test_a_shared_repository_keeps_its_rights(project):
    project.git("init", "-q", "--shared=group")
    before = set(project.repo.glob(".git/objects/??"))
    ended(three_steps(project), "done")
    made = set(project.repo.glob(".git/objects/??")) - before
    assert made and all(folder.stat().st_mode & stat.S_IWGRP for folder in made)


@pytest.mark.slow
@pytest.mark.parametrize("how", [["switch", "-q"], ["worktree", "add", "-q", "../look"]], ids=["here", "in a worktree"])
def test_a_branch_that_is_checked_out_between_two_commits_stays_where_it_is(project, how):
    taken = []

    def look_at_it(ledger, record):
        if record.stored_as == "opened" and record.round == 2:
            taken.append(ledger.latest(Commit))
            project.git(*how, taken[0].branch)

    status = ended(three_steps(project, on_record=in_step(look_at_it)), "done")
    assert project.git("rev-parse", taken[0].branch) == taken[0].commit and status.branch != taken[0].branch
    assert on_branch(project, status, "c.txt") == "made"
