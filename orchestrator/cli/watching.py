"""Progress on stderr while a run is driven: a live view at a terminal, plain lines anywhere else."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..ledger.activity import Activity, Spent
from ..ledger.board import Board
from ..ledger.ledger import Ledger, Record
from ..ledger.status import limits_of
from .output import note
from .words import doing, record_lines, spending


@contextmanager
def watching() -> Iterator[Callable[[Ledger, Record], None]]:
    if sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
        from .live import live_view

        with live_view() as listener:
            yield listener
    else:
        yield _plain_lines


def _plain_lines(ledger: Ledger, record: Record) -> None:
    if isinstance(record, Activity) and not record.detail:
        board = Board(ledger)
        note(f"{doing(record)} ({spending(board.rounds, ledger.last(Spent) or Spent(), limits_of(board))})")
    for line in record_lines(record):
        note(line)
