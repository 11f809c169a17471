"""Driving a run from wherever it stands to its next stop."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver

from ..agents.recording import recorded, write_recording
from ..orchestrator.contract.states import LIVE
from ..orchestrator.contract.text import one_line
from ..orchestrator.ledger.activity import Answered, Call, Configured, Notice, Standing
from ..orchestrator.ledger.ledger import Ledger
from ..orchestrator.ledger.plans import Contract
from ..orchestrator.ledger.tables import SharedTables
from ..orchestrator.workspace.git import GitError
from .context import Run
from .goal import goal_graph
from .positions import open_positions
from .recovery import recover
from .session import Cast, pausing_on_signals
from .state import STATE_VERSION
from .tracing import traced


def drive(ledger: Ledger, players: Cast, home: Path, on_start: Callable[[Run], None] = lambda run: None) -> None:
    """The caller holds the run's lock."""
    run = Run(ledger, players, home)
    on_start(run)
    thread = f"{ledger.run}/{STATE_VERSION}"
    config: RunnableConfig = {
        "configurable": {"thread_id": thread},
        "recursion_limit": 10**9,  # The budgets end a run.
        "max_concurrency": run.options.jobs + 4,
    }
    tracing = traced(ledger) if run.options.otel else nullcontext()
    with tracing, pausing_on_signals(run.meter), _open_positions(run) as positions:
        # Side by side, stored positions would race each other for the checkpoints.
        if run.options.jobs > 1 or not _died_and_nothing_changed(ledger):
            positions.delete_thread(thread)
        run.meter.announce("running")
        try:
            if not recover(run):
                positions.delete_thread(thread)
            graph = goal_graph(positions)
            position = graph.get_state(config)
            # A run that died while it was stopping is resumed to go on, not to finish stopping.
            if not (midway := position.tasks and not position.values.get("stops")):
                positions.delete_thread(thread)
            graph.invoke(None if midway else {}, config, context=run, durability="sync")
        except (Exception, KeyboardInterrupt, SystemExit) as error:
            with suppress(Exception):  # A full disk may be the cause.
                ledger.add(Standing(state="interrupted", reason=one_line(f"{type(error).__name__}: {error}", 500)))
            raise
    if run.options.record:
        _record(run, Path(run.options.record))


def _record(run: Run, path: Path) -> None:
    """The run has reached its stop, and a failure here does not change that."""
    try:
        write_recording(path, (recorded(call, run.store, run.ledger.secrets) for call in run.ledger.all(Call)))
    except (OSError, GitError) as error:
        run.ledger.add(Notice(text=f"The recording was not written to {path}: {error}"))


def _open_positions(run: Run) -> AbstractContextManager[BaseCheckpointSaver[Any]]:
    if not isinstance(run.ledger.tables, SharedTables):
        return open_positions(run.folder)
    from .shared_positions import open_shared_positions  # Needs the cluster extra.

    return open_shared_positions(run.ledger.tables)


def _died_and_nothing_changed(ledger: Ledger) -> bool:
    """After a named stop or a change from outside, the graph starts at the top and finds its place in the ledger."""
    standing = ledger.last(Standing)
    if standing is None or standing.state not in LIVE or not standing.pid:
        return False
    return not any(ledger.all(kind, after=standing.seq, first=1) for kind in (Answered, Configured, Contract))
