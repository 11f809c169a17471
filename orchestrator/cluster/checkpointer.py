"""LangGraph's PostgreSQL checkpointer on the ledger's connection: it waits out a restart, and obeys the same fence."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.postgres import PostgresSaver

from nextleg.orchestrator.ledger.tables import Tables

from .postgres import Connection, PostgresTables


class PostgresCheckpointer(BaseCheckpointSaver[str]):
    get_next_version = PostgresSaver.get_next_version

    def __init__(self, tables: PostgresTables) -> None:
        super().__init__()
        self._tables = tables
        self.threads: set[str] = set()

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        self.threads.add(config["configurable"]["thread_id"])
        return self._tables.use(lambda connection: PostgresSaver(connection).get_tuple(config))

    def put(self, *args: Any, **kwargs: Any) -> RunnableConfig:
        return self._tables.write(lambda connection: PostgresSaver(connection).put(*args, **kwargs))

    def put_writes(self, *args: Any, **kwargs: Any) -> None:
        self._tables.write(lambda connection: PostgresSaver(connection).put_writes(*args, **kwargs))

    def delete_thread(self, thread_id: str) -> None:
        self._tables.write(lambda connection: PostgresSaver(connection).delete_thread(thread_id))


@contextmanager
def open_postgres_checkpointer(tables: Tables) -> Iterator[PostgresCheckpointer]:
    assert isinstance(tables, PostgresTables)
    tables.use(_set_up)
    saver = PostgresCheckpointer(tables)
    yield saver
    # Nothing prunes this table, and the ledger gives the position again.
    for thread in saver.threads:
        saver.delete_thread(thread)


def _set_up(connection: Connection) -> None:
    if connection.execute("select 1 where to_regclass('checkpoint_migrations') > 0").rowcount:
        newest = len(PostgresSaver.MIGRATIONS) - 1
        if connection.execute("select 1 from checkpoint_migrations where v >= %s", [newest]).rowcount:
            return
    # Its indexes are built concurrently, which would deadlock with a session that blocks on this lock.
    while not connection.execute("select 1 where pg_try_advisory_lock(hashtext('nextleg positions'))").rowcount:
        time.sleep(0.1)
    try:
        PostgresSaver(connection).setup()
    finally:
        connection.execute("select pg_advisory_unlock_all()")
