"""Open a run's work, find the trees that hold it, and remove the working files of finished runs."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from nextleg.orchestrator.config.home import DOWNLOADS, run_folder, state_home
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.states import FINAL, LIVE
from nextleg.orchestrator.git.commands import GitError, find_repository, resolve
from nextleg.orchestrator.git.folders import remove
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.handoff.branch import save_unfinished_work, unsaved_attempts
from nextleg.orchestrator.handoff.publishing import refuse_missing_base
from nextleg.orchestrator.ledger.activity import Queued
from nextleg.orchestrator.ledger.ledger import Ledger, open_tables
from nextleg.orchestrator.ledger.loops import Delegated
from nextleg.orchestrator.ledger.rounds import Attempt, Opened, Round
from nextleg.orchestrator.ledger.runs import all_runs
from nextleg.orchestrator.ledger.snapshot import RunSnapshot
from nextleg.orchestrator.ledger.status import current_state
from nextleg.orchestrator.session.driving import AlreadyDriven, sole_driver
from nextleg.orchestrator.session.stores import open_store

from .control import open_run


@contextmanager
def open_work(run: str | None, folder: Path, home: Path) -> Iterator[tuple[Ledger, Store]]:
    """Open and lock a stopped run, with a store that leads to the user's clone."""
    with open_run(run, folder, home, what="goal") as ledger:
        if (state := current_state(ledger).state) in LIVE:
            raise InputError(f"Run {ledger.run} is {state}, so its work may still change. Wait for it, or pause it.")
        try:
            with sole_driver(run_folder(home, ledger.run), ledger):
                store = open_store(ledger, home)
                yield ledger, _in_clone(ledger, store, folder) if ledger.last(Queued) else store
        except (GitError, OSError) as error:
            refuse_missing_base(ledger)
            raise InputError(f"Nothing was changed. Mend what is named below, then try again.\n{error}") from None


def _in_clone(ledger: Ledger, store: Store, folder: Path) -> Store:
    """Point a queued run's store at the clone around `folder`, since such a run belongs to no one clone."""
    repository, base = find_repository(folder), RunSnapshot(ledger).started.base
    if base and not resolve(repository, base):
        remedy = "Go to a clone of its repository, and `git fetch` there."
        raise InputError(f"{repository} lacks {base[:12]}, which run {ledger.run} started from. {remedy}")
    store = Store(store.path, repository)
    store.borrow(store.source / "objects")
    return store


def trees_of(ledger: Ledger, *, round_: int | None = None, attempt: bool = False) -> tuple[str, str]:
    """Return the trees before and after all accepted work, one round's work, or the latest attempt."""
    snapshot = RunSnapshot(ledger)
    if round_ is not None:
        opened = ledger.get(Opened, str(round_))
        unfinished = ledger.last(Attempt, opened.checkpoint) if opened else None
        if not ((work := ledger.get(Round, str(round_)) or unfinished) and work.tree):
            raise InputError(f"Run {ledger.run} holds no work of a round {round_}. See `nextleg log {ledger.run}`.")
        return work.before, work.tree
    if attempt:
        asked_about = next((question.checkpoint for question in snapshot.open_questions), None)
        if not (latest := ledger.last(Attempt, asked_about or None)):
            raise InputError(f"Run {ledger.run} has made no attempt yet.")
        return latest.before, latest.tree
    return snapshot.started.base_tree, snapshot.tree


def collect_garbage() -> list[str]:
    """Remove the working files of runs that are done or cancelled. Returns their ids. Records and all work stay."""
    home, cleared = state_home(), []
    with closing(open_tables(home)) as tables:
        for ledger, _ in all_runs(tables):
            folder = run_folder(home, ledger.run)
            if (leftovers := _working_files(folder)) and _is_over(ledger):
                with suppress(AlreadyDriven), sole_driver(folder):
                    if not _work_is_saved(ledger, home):
                        continue
                    for path in leftovers:
                        remove(path)
                    cleared.append(ledger.run)
        if not any(current_state(ledger).state in LIVE for ledger, _ in all_runs(tables)):
            remove(home / DOWNLOADS)
    return cleared


def _work_is_saved(ledger: Ledger, home: Path) -> bool:
    """Save the unfinished work that `cancel` could not. The checkouts must stay until that succeeds."""
    try:
        if unsaved_attempts(ledger):
            save_unfinished_work(ledger, open_store(ledger, home), is_final=True)
    except (InputError, GitError, OSError):
        return False
    return True


def _working_files(folder: Path) -> list[Path]:
    # A cycle's workspace is the repository of a goal run, whose commits are in its `.git`.
    in_workspaces = [path for path in folder.glob("workspaces/*/*") if path.name != ".git"]
    return [*folder.glob("scratch"), *folder.glob("checkouts"), *folder.glob("graph.db*"), *in_workspaces]


def _is_over(ledger: Ledger) -> bool:
    """Whether a run has ended, with all that it started. A cancelled cycle's goal run may still be going."""
    runs = [ledger, *(Ledger(ledger.tables, record.run) for record in ledger.all(Delegated))]
    return all(current_state(run).state in FINAL for run in runs)


def clear_verifications() -> int:
    """Remove the logs of each `verify` that has ended, and the checkouts of one that was killed. Returns how many."""
    cleared = 0
    for folder in list(state_home().glob("verify/runs/*")):
        # One that holds nothing else may be about to take its lock.
        if any(path.name != "driver.lock" for path in folder.glob("*")):
            with suppress(AlreadyDriven), sole_driver(folder):
                remove(folder)
                cleared += 1
    return cleared
