"""The SQLite checkpointer, which keeps a run's position in the graph and no history."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.sqlite import SqliteSaver

_PRUNE_EVERY = 50


class Checkpointer(SqliteSaver):
    """A `SqliteSaver` that prunes old positions, since LangGraph stores the whole state at every step."""

    _steps = 0

    def put(self, *args: Any, **kwargs: Any) -> RunnableConfig:
        config = super().put(*args, **kwargs)
        self._steps += 1
        if self._steps % _PRUNE_EVERY == 0:
            self._prune()
        return config

    def _prune(self) -> None:
        # Ids sort by time. Keep the last position of the graph, and of each subgraph that has run since.
        keep = """
            select max(checkpoint_id) from checkpoints
            where checkpoint_id >= (select max(checkpoint_id) from checkpoints where checkpoint_ns = '')
            group by checkpoint_ns
        """
        with self.cursor() as cursor:
            cursor.execute(f"delete from checkpoints where checkpoint_id not in ({keep})")
            cursor.execute("delete from writes where checkpoint_id not in (select checkpoint_id from checkpoints)")


@contextmanager
def open_checkpointer(folder: Path) -> Iterator[Checkpointer]:
    path = folder / "graph.db"
    if not _is_sound(path):
        for file in folder.glob("graph.db*"):
            file.unlink()
    with closing(sqlite3.connect(path, check_same_thread=False)) as connection:
        connection.execute("pragma synchronous = normal")
        connection.execute("pragma locking_mode = exclusive")  # Only the driver opens it, and locks cost each step.
        yield Checkpointer(connection)


def _is_sound(path: Path) -> bool:
    """Check the file. A damaged one is no loss: the position can be found again from the ledger."""
    with closing(sqlite3.connect(path)) as connection, suppress(sqlite3.DatabaseError):
        return bool(connection.execute("pragma quick_check").fetchone() == ("ok",))
    return False
