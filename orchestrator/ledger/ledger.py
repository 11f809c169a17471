"""Store and read one run's typed records, which are the only memory that a run has."""

import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, TypeVar, cast

from pydantic import Field

from nextleg.orchestrator.contract.errors import missing_extra
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.secrets import Secrets
from nextleg.orchestrator.contract.text import each_text

from .sqlite import SqliteTables
from .tables import DSN_VARIABLE, Row, Tables

_KINDS: dict[str, type["Record"]] = {}


class Record(Model):
    """One entry of the ledger. It is stored under its `kind`, so its class can be renamed.

    A subclass gives its `key` and its `topic` as templates over its fields, or overrides the methods of those names.
    """

    stored_as: ClassVar[str]
    key_template: ClassVar[str] = ""
    topic_template: ClassVar[str] = ""
    verbatim: ClassVar[bool] = False
    """Holds commands or paths that must work again, so masked secrets are put back on reading."""

    seq: int = Field(default=0, exclude=True)
    at: float = Field(default=0, exclude=True)

    def __init_subclass__(cls, kind: str, key: str = "", topic: str = "") -> None:
        super().__init_subclass__()
        cls.stored_as = kind
        cls.key_template, cls.topic_template = key or cls.key_template, topic or cls.topic_template
        _KINDS[kind] = cls

    def key(self) -> str | None:
        """Return a unique key, if any. A record with one is stored once, however often its step is repeated."""
        return self.key_template.format_map(vars(self)) if self.key_template else None

    def topic(self) -> str:
        """Return the value by which `Ledger.all` and `Ledger.last` can filter."""
        return self.topic_template.format_map(vars(self)) if self.topic_template else getattr(self, "checkpoint", "")


R = TypeVar("R", bound=Record)


class Ledger:
    def __init__(self, tables: Tables, run: str, secrets: Secrets | None = None) -> None:
        self.tables = tables
        self.run = run
        self.secrets = secrets or Secrets()
        self.listeners: list[Callable[[Record], None]] = []
        self.before_adding: dict[str, Callable[[Sequence[Record]], None]] = {}
        # A row never changes, and every step reads the same few again.
        self._parse = lru_cache(maxsize=256)(self._parse_row)

    def add(self, *records: Record) -> bool:
        """Store all the records together, or none and return False if one is there already."""
        for prepare in list(self.before_adding.values()):
            prepare(records)
        rows = [self._to_row(record) for record in records]
        added = self.tables.append(rows)
        for listener in self.listeners if added else ():
            for row, record in zip(rows, records, strict=True):
                listener(self._from_row(type(record), row))
        return added

    @contextmanager
    def listening(self, listener: Callable[[Record], None]) -> Iterator[None]:
        """Tell `listener` of each record that is added within the block."""
        self.listeners.append(listener)
        try:
            yield
        finally:
            self.listeners.remove(listener)

    def get(self, kind: type[R], key: str) -> R | None:
        return next(iter(self._select(kind, key=key)), None)

    def all(
        self,
        kind: type[R],
        topic: str | None = None,
        *,
        after: int = 0,
        first: int | None = None,
        last: int | None = None,
    ) -> list[R]:
        """List records of a kind, oldest first. `first` or `last` keeps only that many."""
        if last is None:
            return self._select(kind, topic, after=after, limit=first)
        return self._select(kind, topic, after=after, newest_first=True, limit=last)[::-1]

    def _select(self, kind: type[R], topic: str | None = None, key: str | None = None, **order: Any) -> list[R]:
        named = {"run": self.run, "kind": kind.stored_as, "topic": topic, "key": key}
        where = {column: value for column, value in named.items() if value is not None}
        return [self._from_row(kind, row) for row in self.tables.select(where, **order)]

    def last(self, kind: type[R], topic: str | None = None) -> R | None:
        return next(iter(self.all(kind, topic, last=1)), None)

    def latest(self, kind: type[R], topic: str | None = None) -> R:
        """Return the newest record of a kind, which must exist."""
        if (record := self.last(kind, topic)) is None:
            raise LookupError(f"run {self.run} has no {kind.stored_as} record")
        return record

    def since(self, seq: int) -> list[Record]:
        """List the records of every kind that came after `seq`."""
        rows = self.tables.select({"run": self.run}, after=seq)
        return [self._from_row(_KINDS[row.kind], row) for row in rows if row.kind in _KINDS]

    def _to_row(self, record: Record) -> Row:
        data = each_text(record.model_dump(exclude_defaults=True), self.secrets.mask)
        return Row(self.run, record.stored_as, record.key(), record.topic(), time.time(), json.dumps(data))

    def _from_row(self, kind: type[R], row: Row) -> R:
        # A row with a mark may read differently once more secrets are known, so it is not remembered.
        return cast(R, (self._parse_row if "[secret:" in row.data else self._parse)(kind, row))

    def _parse_row(self, kind: type[Record], row: Row) -> Record:
        data = json.loads(row.data)
        if kind.verbatim:
            data = each_text(data, self.secrets.unmask)
        elif "[secret:" in row.data:
            data = _unmask_names(data, self.secrets.unmask)
        return kind.model_validate({**data, "seq": row.seq, "at": row.at})


def _unmask_names(data: dict[str, Any], unmask: Callable[[str], str]) -> dict[str, Any]:
    """Unmask ids and paths, which must work again even where a variable such as ISSUE_KEY has the same value."""
    names: dict[str, Any] = {key: each_text(data[key], unmask) for key in ("checkpoint", "paths") if key in data}
    if isinstance(question := data.get("question"), dict):
        names["question"] = _unmask_names(question, unmask)
    return data | names


def open_tables(home: Path) -> Tables:
    """Open PostgreSQL if the environment names a database, and else the SQLite file in `home`."""
    if dsn := os.environ.get(DSN_VARIABLE, "").strip():
        try:
            from nextleg.orchestrator.cluster.postgres import PostgresTables
        except ImportError:
            raise missing_extra("cluster", DSN_VARIABLE) from None
        return PostgresTables(dsn)
    return SqliteTables(home / "ledger.db")


Listener = Callable[[Ledger, Record], None]
"""A function that is called with each record that a run adds to its ledger, from any thread."""
