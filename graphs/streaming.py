"""Progress from `stream()`: each record that a node adds to the ledger is a `custom` event."""

from collections.abc import Callable
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.config import get_stream_writer
from langgraph.graph.state import CompiledStateGraph

from nextleg.orchestrator.ledger.ledger import Ledger, Record

from . import wiring

OnRecord = Callable[[Record], None]


def stream_records(ledger: Ledger, elsewhere: OnRecord) -> None:
    """Send this ledger's new records to the graph's stream. `elsewhere` gets those that no node wrote."""

    def send(record: Record) -> None:
        try:
            write = get_stream_writer()
        except RuntimeError:
            write = elsewhere
        write(record)

    ledger.listeners.append(send)


def stream_graph(
    graph: CompiledStateGraph[Any, Any, Any, Any],
    start: Any,
    config: RunnableConfig,
    context: wiring.GraphContext,
    on_record: OnRecord,
) -> None:
    """Run a graph until it ends or is interrupted, and pass on each record as it comes."""
    config = {**config, "recursion_limit": 10**9}  # The budgets end a run.
    # The default durability would lose steps at a kill.
    events = graph.stream(
        start,
        config,
        context=context,
        stream_mode="custom",
        subgraphs=True,
        durability="sync" if graph.checkpointer else None,
    )
    try:
        for _, event in events:
            if isinstance(event, Record):
                on_record(event)
    except BaseException:
        context.meter.halt("interrupted", "its driver failed")  # Closing the stream waits for the nodes at work.
        events.close()  # type: ignore[attr-defined]
        raise
