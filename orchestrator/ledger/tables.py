"""The one interface between the ledger and a database."""

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

DSN_VARIABLE = "NEXTLEG_LEDGER_DSN"
"""Names a PostgreSQL database to use in place of SQLite. By its name it is a secret, which no agent is given."""
LEASE_SECONDS = 15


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
        """Return the rows with these column values and a `seq` above `after`, in order of `seq`."""

    def close(self) -> None: ...


class Held(Exception):
    """Another process holds the run."""


class Fenced(BaseException):
    """The run went on elsewhere while this process was silent. Like `Halt`, no handler may swallow it."""


class SharedTables(Tables):
    """Tables that many machines use, where neither a file lock nor a process id says who drives a run."""

    patient = False
    """Whether to wait for a server that is away, as a worker does, or to fail, as a command does."""

    @abstractmethod
    def hold(self, run: str) -> AbstractContextManager[None]:
        """Become the run's one driver, or raise `Held`. Once another has taken over, every write raises `Fenced`."""

    @abstractmethod
    def confirm(self) -> None:
        """Raise `Fenced` if a write would."""

    @abstractmethod
    def is_held(self, run: str) -> bool: ...
