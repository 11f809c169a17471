"""Driving a run from wherever it stands to its next stop."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from contextvars import Context
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.types import Command, Interrupt, StateSnapshot

from ..agents.recording import recorded, write_recording
from ..orchestrator.contract.states import LIVE
from ..orchestrator.contract.text import one_line
from ..orchestrator.handoff.branch import record_stop
from ..orchestrator.ledger.activity import Answered, Call, Configured, Notice, Standing
from ..orchestrator.ledger.ledger import Ledger
from ..orchestrator.ledger.plans import Contract
from ..orchestrator.ledger.tables import SharedTables
from ..orchestrator.workspace.git import GitError
from .context import Run
from .goal import GoalGraph, goal_graph
from .positions import open_positions
from .recovery import recover
from .session import Cast, pausing_on_signals
from .state import STATE_VERSION
from .streaming import OnRecord, stream_graph
from .tracing import traced


def drive(
    ledger: Ledger,
    players: Cast,
    home: Path,
    graph: GoalGraph | None = None,
    on_record: OnRecord = lambda record: None,
    on_start: Callable[[Run], None] = lambda run: None,
) -> None:
    """Take a run to its next stop. The caller holds the run's lock."""
    # Inside a node of another graph, LangGraph would make this one a subgraph and ignore its checkpointer.
    Context().run(lambda: _drive(Run(ledger, players, home, on_record), graph or goal_graph(), on_start))


def _drive(run: Run, graph: GoalGraph, on_start: Callable[[Run], None]) -> None:
    on_start(run)
    ledger, thread = run.ledger, f"{run.ledger.run}/{STATE_VERSION}"
    config: RunnableConfig = {"configurable": {"thread_id": thread}, "max_concurrency": run.options.jobs + 4}
    tracing = traced(ledger) if run.options.otel else nullcontext()
    with tracing, pausing_on_signals(run.meter), _open_positions(run) as checkpointer:
        graph, is_unchanged = graph.copy({"checkpointer": checkpointer}), _is_unchanged(ledger)
        run.meter.announce("running")
        try:
            is_unchanged &= recover(run)
            position = graph.get_state(config, subgraphs=True)
            start: Any = _answers(ledger, position.interrupts)
            if not (is_unchanged and _can_go_on(run, position) and (start or not position.interrupts)):
                checkpointer.delete_thread(thread)
                start = {}
            _stream_to_a_stop(graph, start, config, run)
        except (Exception, KeyboardInterrupt, SystemExit) as error:
            with suppress(Exception):  # A full disk may be the cause.
                ledger.add(Standing(state="interrupted", reason=one_line(f"{type(error).__name__}: {error}", 500)))
            raise
    if run.options.record:
        _record(run, Path(run.options.record))


def _stream_to_a_stop(graph: GoalGraph, start: Any, config: RunnableConfig, run: Run) -> None:
    """Resume each interrupt whose answer the ledger holds. Any other leaves the run as `needs-input`."""
    while True:
        stream_graph(graph, start, config, run, run.on_record)
        if not (interrupts := graph.get_state(config).interrupts):
            return
        if not (start := _answers(run.ledger, interrupts)):
            run.meter.spend()
            record_stop(run.ledger, run.store, "needs-input", one_line(interrupts[0].value["text"], 300))
            return


def _answers(ledger: Ledger, interrupts: tuple[Interrupt, ...]) -> Command[Any] | None:
    answers = {each.id: answer.words for each in interrupts if (answer := ledger.get(Answered, each.value["id"]))}
    return Command(resume=answers) if answers else None


def _is_unchanged(ledger: Ledger) -> bool:
    """Whether the last driver died or stopped for a question, and neither the options nor the contract are new."""
    standing = ledger.last(Standing)
    if standing is None or not (standing.state == "needs-input" or (standing.state in LIVE and standing.pid)):
        return False
    return not any(ledger.all(kind, after=standing.seq, first=1) for kind in (Configured, Contract))


def _can_go_on(run: Run, position: StateSnapshot) -> bool:
    """Whether the stored position is still true. If not, the graph starts at the top and finds its place."""
    if not position.tasks or position.values.get("stops"):
        return False  # A run that died while it was stopping is resumed to go on, not to finish stopping.
    workers = [task.state for task in position.tasks if task.name == "checkpoint"]
    # Several workers would race each other for the checkpoints.
    return len(workers) < 2 and all(_is_in_open_round(run, worker) for worker in workers)


def _is_in_open_round(run: Run, worker: object) -> bool:
    """A node can close its round just before a crash, and must not judge that round again."""
    state = worker.values if isinstance(worker, StateSnapshot) else {}
    return (
        bool(state.get("checkpoint"))
        and not state.get("stops")
        and run.board().open_round(state["checkpoint"]) == state["round"]
    )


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
