"""The ledger in one SQLite file, shared by every run on this machine."""

import sqlite3
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ..contract.errors import InputError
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


class SqliteTables:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._path = path
        self._lock = threading.Lock()
        self._connection = sqlite3.connect(path, timeout=60, check_same_thread=False)
        try:
            if self._version() < len(MIGRATIONS):
                self._migrate()
        except sqlite3.DatabaseError as error:
            remedy = "Free some space or move the file away; `nextleg adopt BRANCH` continues a run without it."
            raise InputError(f"Cannot open the ledger {path}: {error}. {remedy}") from None
        self._connection.execute("pragma synchronous = normal")

    @cached_property
    def _db(self) -> "Database":
        from sqlite_utils import Database  # Slow to import, and `status` only reads.

        return Database(self._connection, execute_plugins=False)

    def _version(self) -> int:
        version: int = self._connection.execute("pragma user_version").fetchone()[0]
        if version > len(MIGRATIONS):
            raise InputError(f"{self._path} was written by a newer nextleg (format {version}). Upgrade nextleg.")
        return version

    def _migrate(self) -> None:
        from filelock import FileLock

        with FileLock(f"{self._path}.lock"):
            self._db.enable_wal()
            for version in range(self._version(), len(MIGRATIONS)):
                with self._db.atomic():
                    MIGRATIONS[version](self._db)
                    self._db.execute(f"pragma user_version = {version + 1}")

    def append(self, rows: Sequence[Row]) -> bool:
        insert = "insert into records (run, kind, key, topic, at, data) values (?, ?, ?, ?, ?, ?)"
        try:
            with self._lock, self._db.atomic():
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
        with self._lock:
            rows = self._connection.execute(query, [after, *where.values(), -1 if limit is None else limit]).fetchall()
        return [Row(*row) for row in rows]

    def close(self) -> None:
        self._connection.close()
