"""The one interface between the ledger and a database."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol


class Row(NamedTuple):
    run: str
    kind: str
    key: str | None
    """Unique within a run and kind, so that a repeated step cannot record twice."""
    topic: str
    at: float
    data: str
    """JSON."""
    seq: int = 0


class Tables(Protocol):
    def append(self, rows: Sequence[Row]) -> bool:
        """Add all the rows, or none and return False if one's key is taken."""

    def select(
        self, where: dict[str, str], *, after: int = 0, newest_first: bool = False, limit: int | None = None
    ) -> list[Row]:
        """The rows with these column values and a `seq` above `after`, in order of `seq`."""

    def close(self) -> None: ...
