"""What to do with a run's work: see it, take it, and clear away its checkouts."""

from contextlib import closing, suppress
from pathlib import Path

from ..orchestrator.contract.errors import InputError
from ..orchestrator.contract.states import FINAL, LIVE
from ..orchestrator.handoff.apply import apply_run
from ..orchestrator.handoff.publishing import refuse_lost_start
from ..orchestrator.ledger.activity import Queued
from ..orchestrator.ledger.board import Board
from ..orchestrator.ledger.ledger import Ledger, open_tables
from ..orchestrator.ledger.loops import Delegated
from ..orchestrator.ledger.rounds import Applied, Attempt, Round
from ..orchestrator.ledger.runs import all_runs
from ..orchestrator.ledger.status import current_standing
from ..orchestrator.workspace.checkout import remove
from ..orchestrator.workspace.git import GitError, find_repository, resolve
from ..orchestrator.workspace.home import run_folder, state_home
from ..orchestrator.workspace.store import Store
from .session import AlreadyDriven, sole_driver
from .steering import open_run
from .stores import open_store


def apply(
    run: str | None = None,
    *,
    handoff: bool = False,
    partial: bool = False,
    repository: Path | str = ".",
    home: Path | None = None,
) -> str | None:
    """Merge the result into the user's branch. Returns the new HEAD, or None if the work was there already."""
    with open_run(run, repository, home, what="goal") as ledger:
        state = current_standing(ledger).state
        if state in LIVE or (state != "done" and not partial):
            remedy = (
                "Wait for it, or pause it." if state in LIVE else "To take its accepted checkpoints, add --partial."
            )
            raise InputError(f"Run {ledger.run} is {state}, so its goal is not proved. {remedy}")
        store = open_store(ledger, home or state_home())
        if ledger.last(Queued):
            store = Store(store.path, _clone_with_base(ledger, Path(repository)))
        try:
            head = apply_run(ledger, store, with_handoff=handoff)
        except GitError as error:
            refuse_lost_start(ledger)
            raise InputError(f"Nothing was changed. Mend what git names below, then apply again.\n{error}") from None
        if head and state == "done":
            ledger.add(Applied(commit=head))
        return head


def _clone_with_base(ledger: Ledger, folder: Path) -> Path:
    """A queued run belongs to no one clone, so its work goes into the one at hand."""
    repository, base = find_repository(folder), Board(ledger).started.base
    if base and not resolve(repository, base):
        remedy = "Go to a clone of its repository, and `git fetch` there."
        raise InputError(f"{repository} lacks {base[:12]}, which run {ledger.run} started from. {remedy}")
    return repository


def trees_of(ledger: Ledger, *, round_: int | None = None, attempt: bool = False) -> tuple[str, str]:
    """What to compare: by default all accepted work, else one round's work, or the work that awaits an answer."""
    board = Board(ledger)
    if round_ is not None:
        if not ((closed := ledger.get(Round, str(round_))) and closed.tree):
            raise InputError(f"Run {ledger.run} holds no work of a round {round_}. See `nextleg log {ledger.run}`.")
        return closed.before, closed.tree
    if attempt:
        asked_about = next((question.checkpoint for question in board.open_questions), None)
        if not (latest := ledger.last(Attempt, asked_about or None)):
            raise InputError(f"Run {ledger.run} has made no attempt yet.")
        return latest.before, latest.tree
    return board.started.base_tree, board.tree


def collect_garbage(home: Path | None = None) -> list[str]:
    """Remove the working files of runs that are done or cancelled. Returns their ids. Records and commits stay."""
    home, cleared = home or state_home(), []
    with closing(open_tables(home)) as tables:
        for ledger, _ in all_runs(tables):
            folder = run_folder(home, ledger.run)
            if (leftovers := _working_files(folder)) and _is_over(ledger):
                with suppress(AlreadyDriven), sole_driver(folder):
                    for path in leftovers:
                        remove(path)
                    cleared.append(ledger.run)
    return cleared


def _working_files(folder: Path) -> list[Path]:
    # A cycle's workspace is the repository of a goal run, whose commits are in its `.git`.
    in_workspaces = [path for path in folder.glob("workspaces/*/*") if path.name != ".git"]
    return [*folder.glob("scratch"), *folder.glob("checkouts"), *folder.glob("graph.db*"), *in_workspaces]


def _is_over(ledger: Ledger) -> bool:
    """A cancelled cycle's goal run may still be going."""
    runs = [ledger, *(Ledger(ledger.tables, record.run) for record in ledger.all(Delegated))]
    return all(current_standing(run).state in FINAL for run in runs)


def clear_verifications(home: Path | None = None) -> int:
    """Remove the logs of each `verify` that has ended, and the workshop of one that was killed. Returns how many."""
    cleared = 0
    for folder in list((home or state_home()).glob("verify/runs/*")):
        # One that holds nothing else may be about to take its lock.
        if any(path.name != "driver.lock" for path in folder.glob("*")):
            with suppress(AlreadyDriven), sole_driver(folder):
                remove(folder)
                cleared += 1
    return cleared
