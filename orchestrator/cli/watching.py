"""Progress on stderr while a run is driven."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..ledger.activity import Activity
from ..ledger.ledger import Ledger, Record
from ..ledger.status import status_of
from .output import note
from .words import doing, record_lines, spending


@contextmanager
def watching() -> Iterator[Callable[[Ledger, Record], None]]:
    yield _plain_lines


def _plain_lines(ledger: Ledger, record: Record) -> None:
    if isinstance(record, Activity) and not record.detail:
        note(f"{doing(record)} ({spending(status_of(ledger))})")
    for line in record_lines(record):
        note(line)
