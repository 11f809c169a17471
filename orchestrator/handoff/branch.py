"""The run's branch in the user's repository. It only ever holds accepted work, with the handoff files beside it."""

import time
from pathlib import Path

from ..contract.errors import InputError
from ..contract.states import State
from ..contract.text import one_line
from ..ledger.activity import Notice, Queued, Standing, Started
from ..ledger.board import SOLE_CHECKPOINT, Board
from ..ledger.ledger import Ledger
from ..ledger.plans import Adoption
from ..ledger.receipt import make_receipt
from ..ledger.rounds import Commit, Milestone, Round
from ..workspace.git import GitError, git, try_git
from ..workspace.store import Store
from .files import branch_files

PLAN_ITEM_TRAILER = "Nextleg-Plan-Item"
_SUBJECT_WIDTH = 72
_LOCK_SECONDS = 10
"""A live git holds a ref's lock for a moment. One that is older than this was probably left by a git that died."""


def commit_plan(ledger: Ledger, store: Store) -> None:
    board = Board(ledger)
    if plan := board.plan:
        subject = f"plan: version {plan.version}, by the {plan.author}"
        _commit(board, store, f"plan/{plan.version}", "plan", subject, body=plan.why)
        publish(ledger, store)


def commit_milestone(ledger: Ledger, store: Store) -> None:
    """Bring the branch up to the last milestone. Safe to repeat, and how a crash in between is made good."""
    record_milestone(ledger, store)
    publish(ledger, store)


def record_milestone(ledger: Ledger, store: Store) -> None:
    """Make the last milestone's commit, and leave the branch where it is."""
    board = Board(ledger)
    milestone = board.milestones[-1] if board.milestones else None
    if milestone and not ledger.get(Commit, name := f"milestone/{milestone.seq}"):
        _commit(board, store, name, milestone.checkpoint or "plan", *_describe(board, milestone))


def record_stop(ledger: Ledger, store: Store, state: State, reason: str) -> None:
    """The branch comes first, so that a run is never seen to have stopped before its handoff is there."""
    board = Board(ledger)
    item = board.to_do[0].id if board.to_do else "plan"
    # Until an adoption is checked nothing counts as accepted, so a commit would take the work off the branch.
    if not board.unchecked_adoption:
        _commit(board, store, None, item, f"handoff: {state}", body=reason, state=state)
    if fault := _try_to_publish(ledger, store):
        fault = lost_start(ledger) or fault
        _notice_once(ledger, fault)
        if state == "done":
            state, reason = "blocked", fault
        elif state == "cancelled":
            reason = f"{reason}; {fault}"
    ledger.add(make_receipt(board), Standing(state=state, reason=reason))


def _describe(board: Board, milestone: Milestone) -> tuple[str, str]:
    round_ = board.ledger.get(Round, str(milestone.round))
    if round_ is None:
        return f"{milestone.checkpoint or 'plan'}: {milestone.why}", ""
    checks = "".join(f"\n- {one_line(check.label)}" for check in board.checks_of(milestone.checkpoint))
    aim = board.checkpoint(milestone.checkpoint).goal
    subject = aim if milestone.checkpoint == SOLE_CHECKPOINT else f"{milestone.checkpoint}: {aim}"
    grounds = f"Accepted in round {round_.number}, on these checks:{checks}"
    paragraphs = [aim if len(subject) > _SUBJECT_WIDTH else "", round_.summary, grounds]
    return subject, "\n\n".join(filter(None, paragraphs))


def _commit(
    board: Board, store: Store, name: str | None, item: str, subject: str, body: str, state: State = "running"
) -> None:
    ledger = board.ledger
    if name is None or not ledger.get(Commit, name):
        parent = ledger.last(Commit)
        tree = store.with_handoff(board.tree, branch_files(board, state, body if name is None else ""))
        if name or not parent or parent.tree != tree:
            trailers = f"Nextleg-Run: {ledger.run}\n{PLAN_ITEM_TRAILER}: {one_line(item)}"
            message = "\n\n".join(filter(None, [one_line(subject, _SUBJECT_WIDTH), body, trailers]))
            commit = store.commit(tree, [parent.commit if parent else board.started.base], ledger.secrets.mask(message))
            branch = parent.branch if parent else board.started.branch
            ledger.add(Commit(name=name, commit=commit, branch=branch, work=board.tree, tree=tree))


def publish(ledger: Ledger, store: Store) -> None:
    """Point the branch at the run's last commit. If git refuses, the work is safe in the store until the next try."""
    if fault := _try_to_publish(ledger, store):
        refuse_lost_start(ledger)
        _notice_once(ledger, fault)


def _notice_once(ledger: Ledger, fault: str) -> None:
    if not any(notice.text == fault for notice in ledger.all(Notice, last=1)):
        ledger.add(Notice(text=fault))


def _try_to_publish(ledger: Ledger, store: Store) -> str | None:
    """Why the branch could not be moved, and what lifts that."""
    if (last := ledger.last(Commit)) is None:
        return None
    try:
        try:
            _move_branch(ledger, store, last)
        except GitError:
            # Also with no lock in sight: its holder may have just finished, and moved or deleted the branch.
            lock = store.source / f"refs/heads/{last.branch}.lock"
            if _stays(lock):
                last = _leave_branch(ledger, last, f"is locked by {lock}")
            _move_branch(ledger, store, last)
    except (GitError, OSError) as error:
        return (
            f"the branch {last.branch} cannot be written in {store.repository} ({one_line(str(error), 300)}). "
            "The work is kept. Free some space there or mend what git names, and `resume` or `apply` writes it."
        )
    return None


def _move_branch(ledger: Ledger, store: Store, last: Commit) -> None:
    listing = git(store.repository, "for-each-ref", "--format=%(objectname) %(worktreepath)", _ref(last))
    tip, _, checked_out = listing.partition(" ")
    if tip == last.commit:
        return
    if tip and (checked_out or not _is_ours(ledger, tip)):
        last, tip = _leave_branch(ledger, last, "is checked out or has commits of yours"), ""
    store.send(last.commit, tip or Board(ledger).started.base)
    git(store.repository, "update-ref", _ref(last), last.commit, tip)


def _ref(commit: Commit) -> str:
    return f"refs/heads/{commit.branch}"


def _leave_branch(ledger: Ledger, last: Commit, why: str) -> Commit:
    """Go on in a new branch, which disturbs nobody. A lock is never removed, since its git may only be slow."""
    moved = last.but(name=None, branch=f"{Board(ledger).started.branch}-{last.commit[:7]}")
    if ledger.latest(Commit).branch != moved.branch:
        ledger.add(moved, Notice(text=f"{last.branch} {why}, so it is left alone. The run goes on in {moved.branch}."))
    return moved


def _stays(lock: Path) -> bool:
    try:
        deadline = min(lock.stat().st_mtime, time.time()) + _LOCK_SECONDS
    except OSError:
        return False
    while lock.exists() and time.time() < deadline:
        time.sleep(0.05)
    return lock.exists()


def _is_ours(ledger: Ledger, commit: str) -> bool:
    return any(record.commit == commit for count in (2, None) for record in ledger.all(Commit, last=count))


def lost_start(ledger: Ledger) -> str | None:
    """What to tell a user whose `git gc` has pruned a commit that the run builds on. Ask once something has failed."""
    started = ledger.latest(Started)
    repository = Path(started.folder)
    if ledger.last(Queued) or not (repository / ".git").exists():
        return None
    adopted = [record.commit for record in ledger.all(Commit, first=1) if ledger.last(Adoption)]
    for commit in filter(None, [started.base, *adopted]):
        # Any other code says that git cannot read the repository at all.
        if try_git(repository, "cat-file", "-e", commit).returncode == 1:
            return (
                f"the commit that run {ledger.run} started from is no longer in {repository}. "
                f"If another clone has it, run `git fetch CLONE {commit}` and go on. Otherwise start a new run; "
                f"`nextleg diff {ledger.run}` gives the accepted work while the files that it changed are still in git."
            )
    return None


def refuse_lost_start(ledger: Ledger) -> None:
    if lost := lost_start(ledger):
        raise InputError(f"Cannot go on: {lost}")
