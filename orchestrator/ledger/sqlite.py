"""Keep the ledger in one SQLite file, shared by every run on this machine."""

import sqlite3
import threading
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nextleg.orchestrator.contract.errors import InputError

from .tables import Row

if TYPE_CHECKING:
    from sqlite_utils import Database


def _create_records(db: "Database") -> None:
    records = db.table("records")
    columns = {"seq": int, "run": str, "kind": str, "key": str, "topic": str, "at": float, "data": str}
    records.create(columns, pk="seq")
    records.create_index(["run", "kind", "key"], unique=True)
    for index in (["run"], ["run", "kind"], ["run", "kind", "topic"], ["kind"]):
        records.create_index(index)


# The file's `user_version` counts the migrations that it has had. Only ever append to this list.
MIGRATIONS: list[Callable[["Database"], None]] = [_create_records]
# What SQLite says when it cannot make the two files that it keeps beside an open database, even to read it.
_DISK_FULL = ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE", "SQLITE_IOERR_SHMOPEN", "SQLITE_CANTOPEN", "SQLITE_READONLY")


class SqliteTables:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._path = path
        self._lock = threading.Lock()
        self._is_open = False
        try:
            self._open()
        except sqlite3.DatabaseError as error:
            remedy = "Move the file away; `nextleg adopt BRANCH` continues a run without it."
            if isinstance(error, sqlite3.OperationalError):  # These say nothing against the file.
                remedy = "Check its folder's permissions and free space, and try again."
            raise InputError(f"Cannot open the ledger {path}: {error}. {remedy}") from None

    def _open(self) -> bool:
        """Open the file, or return False while the disk is full. Each use tries again, since `gc` may free space."""
        if self._is_open:
            return True
        self._connection = sqlite3.connect(self._path, timeout=60, check_same_thread=False)
        try:
            if self._version(self._connection) < len(MIGRATIONS):
                self._migrate()
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith(_DISK_FULL):
                raise
            self._connection.close()
            vars(self).pop("_db", None)
            return False
        # Each write outlasts a power cut. Only macOS needs `fullfsync` for that.
        self._connection.executescript("pragma synchronous = full; pragma fullfsync = on")
        self._is_open = True
        return True

    def _read_on_full_disk(self, query: str, values: list[Any]) -> list[Any]:
        """Query without creating a file. An exclusive reader indexes SQLite's write-ahead log in memory."""
        log = Path(f"{self._path}-wal")
        how = "mode=rw" if log.exists() and log.stat().st_size else "immutable=1"
        with closing(sqlite3.connect(f"{self._path.absolute().as_uri()}?{how}", uri=True, timeout=60)) as connection:
            connection.execute("pragma locking_mode = exclusive")
            return connection.execute(query, values).fetchall() if self._version(connection) else []

    @cached_property
    def _db(self) -> "Database":
        from sqlite_utils import Database  # Slow to import, and `status` only reads.

        return Database(self._connection, execute_plugins=False)

    def _version(self, connection: sqlite3.Connection) -> int:
        version: int = connection.execute("pragma user_version").fetchone()[0]
        if version > len(MIGRATIONS):
            raise InputError(f"{self._path} was written by a newer nextleg (format {version}). Upgrade nextleg.")
        return version

    def _migrate(self) -> None:
        from filelock import FileLock

        with FileLock(f"{self._path}.lock"):
            self._db.enable_wal()
            for version in range(self._version(self._connection), len(MIGRATIONS)):
                with self._db.atomic():
                    MIGRATIONS[version](self._db)
                    self._db.execute(f"pragma user_version = {version + 1}")

    def append(self, rows: Sequence[Row]) -> bool:
        insert = "insert into records (run, kind, key, topic, at, data) values (?, ?, ?, ?, ?, ?)"
        try:
            with self._lock:
                if not self._open():
                    remedy = "Free some space, or run `nextleg gc`. The ledger is sound."
                    raise InputError(f"The disk that holds {self._path} is full, or cannot be written. {remedy}")
                with self._db.atomic():
                    for row in rows:
                        self._db.execute(insert, row[:-1])
        except sqlite3.IntegrityError:
            return False
        return True

    def select(
        self, where: dict[str, str], *, after: int = 0, newest_first: bool = False, limit: int | None = None
    ) -> list[Row]:
        conditions = "".join(f" and {column} = ?" for column in where)
        order = "desc" if newest_first else "asc"
        query = f"select {', '.join(Row._fields)} from records where seq > ?{conditions} order by seq {order} limit ?"
        values = [after, *where.values(), -1 if limit is None else limit]
        with self._lock:
            if self._open():
                rows = self._connection.execute(query, values).fetchall()
            else:
                rows = self._read_on_full_disk(query, values)
        return [Row(*row) for row in rows]

    def close(self) -> None:
        self._connection.close()
