"""Show progress on stderr while a run is driven: a live view at a terminal, plain lines anywhere else."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from nextleg.orchestrator.ledger.activity import Activity, Spent
from nextleg.orchestrator.ledger.ledger import Ledger, Record
from nextleg.orchestrator.ledger.snapshot import RunSnapshot
from nextleg.orchestrator.ledger.status import limits_of

from .lines import activity_line, record_lines, spending_line
from .output import note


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
        snapshot = RunSnapshot(ledger)
        spent = spending_line(snapshot.rounds, ledger.last(Spent) or Spent(), limits_of(snapshot))
        note(f"{activity_line(record)} ({spent})")
    for line in record_lines(record):
        note(line)
