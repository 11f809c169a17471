"""One reader's call, made in a room that holds the documents and nothing else."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ..agents.caller import Caller
from ..agents.readers import Documents, Reader
from ..orchestrator.contract.findings import Report


def read(caller: Caller, reader: Reader, documents: dict[str, str], name: str) -> Report:
    """The reader's report. `name` is the call's: unique to this round and this reader, so that it is made once."""
    if report := caller.finished(reader, name):
        return report
    with room(caller, documents) as cwd:
        return caller.ask(reader, Documents(documents=documents), name=name, cwd=cwd)


@contextmanager
def room(caller: Caller, documents: dict[str, str]) -> Iterator[Path]:
    """A fresh directory with the documents, alone in its parent, and gone afterwards."""
    # A sandbox hides the state directory, and so each room from the others. Without one, a room in there would be
    # a short walk from every report.
    within = caller.folder if caller.shell.sandbox else None
    if within:
        within.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="nextleg-room-", dir=within, ignore_cleanup_errors=True) as parent:
        folder = Path(parent).resolve() / "documents"
        for name, text in documents.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(caller.meter.ledger.secrets.mask(text), encoding="utf-8", errors="replace")
        yield folder
