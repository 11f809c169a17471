"""Opening the git store of a run."""

from pathlib import Path

from ..orchestrator.contract.errors import InputError
from ..orchestrator.ledger.board import Board
from ..orchestrator.ledger.ledger import Ledger
from ..orchestrator.workspace.home import run_folder
from ..orchestrator.workspace.store import Store


def open_store(ledger: Ledger, home: Path) -> Store:
    board = Board(ledger)
    repository = Path(board.started.folder)
    if not (repository / ".git").exists():
        remedy = f"Put it back, or continue in another clone with `nextleg adopt {board.started.branch}`."
        raise InputError(f"The repository of run {ledger.run} is no longer at {repository}. {remedy}")
    carried = board.goal.carry if board.contract else []
    return Store(run_folder(home, ledger.run) / "store", repository, ignored=carried)
