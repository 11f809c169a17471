"""Open the git store of a run, and learn the secrets of the files that it carries."""

from pathlib import Path

from ..orchestrator.contract.errors import InputError
from ..orchestrator.handoff.publishing import refuse_lost_start
from ..orchestrator.ledger.activity import Queued, Started
from ..orchestrator.ledger.board import Board
from ..orchestrator.ledger.ledger import Ledger
from ..orchestrator.ledger.plans import Contract
from ..orchestrator.ledger.rounds import Commit
from ..orchestrator.workspace.carried import carried_secrets
from ..orchestrator.workspace.home import run_folder
from ..orchestrator.workspace.store import Store
from . import remote


def open_store(ledger: Ledger, home: Path) -> Store:
    board = Board(ledger)
    queued = ledger.last(Queued)
    repository = remote.clone_for(ledger, home) if queued else Path(board.started.folder)
    if not (repository / ".git").exists():
        remedy = f"Put it back, or continue in another clone with `nextleg adopt {board.started.branch}`."
        raise InputError(f"The repository of run {ledger.run} is no longer at {repository}. {remedy}")
    learn_carried_secrets(ledger, home, repository)
    carried = board.goal.carry if board.contract else []
    store = Store(run_folder(home, ledger.run) / "store", repository, ignored=carried, base=board.started.base)
    if queued:
        remote.link(ledger, store)
    if not (store.has(board.tree) and store.has(board.started.base_tree)):
        _rebuild(ledger, store)
    return store


def learn_carried_secrets(ledger: Ledger, home: Path, repository: Path) -> None:
    """Have the ledger mask them. A file that an amendment no longer carries may still be in a checkout, and counts."""
    patterns = {pattern for contract in ledger.all(Contract) for pattern in contract.goal.carry}
    checkouts = sorted(run_folder(home, ledger.run).glob("checkouts/*/"))
    ledger.secrets.add(carried_secrets(repository, ledger.latest(Started).base, patterns, checkouts))


def _rebuild(ledger: Ledger, store: Store) -> None:
    """The store was deleted. All accepted work is also on the run's branch."""
    for commit in [ledger.latest(Started).base, *(record.commit for record in ledger.all(Commit))]:
        if commit and not store.has(commit):
            refuse_lost_start(ledger)
            raise InputError(f"Neither the state directory nor the repository holds {commit[:12]}. Start a new run.")
        store.work_of(commit)
