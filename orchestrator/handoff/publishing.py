"""Move the run's branch in the user's repository, without touching what the user is working on."""

import time
from pathlib import Path

from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.text import one_line
from nextleg.orchestrator.git.commands import GitError, git, try_git
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.ledger.activity import Notice, Queued, Started
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.plans import Adoption
from nextleg.orchestrator.ledger.rounds import Commit
from nextleg.orchestrator.ledger.snapshot import RunSnapshot

_LOCK_SECONDS = 10
"""A live git holds a ref's lock for a moment. One that is older than this was probably left by a git that died."""


def publish(ledger: Ledger, store: Store) -> None:
    """Point the branch at the run's last commit. If git refuses, the work is safe in the store until the next try."""
    if fault := try_to_publish(ledger, store):
        refuse_missing_base(ledger)
        notice_once(ledger, fault)


def notice_once(ledger: Ledger, fault: str) -> None:
    if not any(notice.text == fault for notice in ledger.all(Notice, last=1)):
        ledger.add(Notice(text=fault))


def try_to_publish(ledger: Ledger, store: Store) -> str | None:
    """Move the branch, or return why that failed and what the user can do."""
    if (last := ledger.last(Commit)) is None:
        return None
    try:
        try:
            _move_branch(ledger, store, last)
        except GitError:
            # Also with no lock in sight: its holder may have just finished, and moved or deleted the branch.
            lock = store.source / f"refs/heads/{last.branch}.lock"
            if _stays_locked(lock):
                last = _leave_branch(ledger, last, f"is locked by {lock}")
            _move_branch(ledger, store, last)
    except (GitError, OSError) as error:
        return (
            f"the branch {last.branch} cannot be written in {store.repository} ({one_line(str(error), 300)}). "
            "The work is kept. Free some space there or mend what git names, and `resume` writes it."
        )
    return None


def _move_branch(ledger: Ledger, store: Store, last: Commit) -> None:
    listing = git(store.repository, "for-each-ref", "--format=%(objectname) %(worktreepath)", _ref(last))
    tip, _, checked_out = listing.partition(" ")
    if tip == last.commit:
        return
    if tip and (checked_out or not _is_ours(ledger, tip)):
        last, tip = _leave_branch(ledger, last, "is checked out or has commits of yours"), ""
    store.send(last.commit, tip or RunSnapshot(ledger).started.base)
    git(store.repository, "update-ref", _ref(last), last.commit, tip)


def _ref(commit: Commit) -> str:
    return f"refs/heads/{commit.branch}"


def _leave_branch(ledger: Ledger, last: Commit, why: str) -> Commit:
    """Go on in a new branch. A lock is never removed, since its git may only be slow."""
    moved = last.but(name=None, branch=f"{RunSnapshot(ledger).started.branch}-{last.commit[:7]}")
    if ledger.latest(Commit).branch != moved.branch:
        ledger.add(moved, Notice(text=f"{last.branch} {why}, so it is left alone. The run goes on in {moved.branch}."))
    return moved


def _stays_locked(lock: Path) -> bool:
    try:
        deadline = min(lock.stat().st_mtime, time.time()) + _LOCK_SECONDS
    except OSError:
        return False
    while lock.exists() and time.time() < deadline:
        time.sleep(0.05)
    return lock.exists()


def _is_ours(ledger: Ledger, commit: str) -> bool:
    return any(record.commit == commit for count in (2, None) for record in ledger.all(Commit, last=count))


def missing_base(ledger: Ledger) -> str | None:
    """Explain that `git gc` has pruned a commit that the run builds on, if so. Call this after something failed."""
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


def refuse_missing_base(ledger: Ledger) -> None:
    if lost := missing_base(ledger):
        raise InputError(f"Cannot go on: {lost}")
