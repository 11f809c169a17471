"""The node shape and the routing style that every graph shares.

A node is `def name(state, context) -> Literal[...]`: it acts once, and returns one of the outcomes that its type names.
A table maps each node's outcomes to the next node, and is given to LangGraph as the edges' `path_map`.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Annotated, Any, Protocol, TypedDict, cast, get_args, get_type_hints

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.channels import Topic
from langgraph.config import get_stream_writer
from langgraph.errors import GraphInterrupt
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime
from langgraph.types import Send

from nextleg.orchestrator.contract.errors import Halt, InputError
from nextleg.orchestrator.contract.states import State
from nextleg.orchestrator.ledger.ledger import Ledger, Record
from nextleg.orchestrator.ledger.meter import Meter

STOPS: tuple[State, ...] = ("cancelled", "paused", "interrupted", "blocked", "budget-exhausted", "waiting")
"""Where a `Halt` can lead, highest priority first: nodes that run side by side may halt for different reasons."""

Node = Callable[[Any, Any], str]
Routes = Mapping[str, Mapping[str, str]]
"""By node and then by outcome, the next node."""
OnRecord = Callable[[Record], None]


class Stop(TypedDict):
    state: State
    reason: str


class GraphState(TypedDict, total=False):
    outcome: Annotated[str, lambda _, newest: newest]
    """What the last node returned. Any node may also end as `halted`, or as `asked` if it needs a person's answer."""
    stops: Annotated[Sequence[Stop], Topic(Stop)]
    """Why the last step halted. The channel empties itself after each step."""


class GraphContext(Protocol):
    @property
    def meter(self) -> Meter: ...

    def before_node(self) -> None:
        """Raise `Halt` if the next node must not start."""


def wire(
    graph: StateGraph[Any, Any, Any, Any],
    entries: Sequence[str],
    nodes: Mapping[str, Node | Runnable[Any, Any]],
    routes: Routes,
    *,
    from_any_node: Mapping[str, str],
    locate: Callable[[Any, Any], Mapping[str, Any]] = lambda state, context: {},
    finish: Callable[[Stop, Any, Any], None] | None = None,
    fan_out: Mapping[str, Callable[[Any], list[Send]]] = {},
) -> None:
    """Add every node that the routes reach from `entries`, with its labelled edges.

    Args:
        nodes: Functions, and subgraphs, whose last outcome is routed like a function's.
        from_any_node: Where `halted` and `asked` lead.
        locate: Gives the state's other keys after each node.
        finish: Records the end of a run. With it, `stop` leads to a node for each state that a run can end in.
        fan_out: For a node that runs several times side by side, the input of each.
    """
    subgraphs = {name for name, node in nodes.items() if isinstance(node, Runnable)}
    tables = {
        name: {**({} if name in subgraphs else from_any_node), **routes[name]} for name in routes if name in nodes
    }
    if finish:
        tables["stop"] = {state: state for state in STOPS} | {**routes.get("stop", {})}
    for name in reachable(entries, tables):
        if name not in tables:
            if not (finish and name in get_args(State)):
                raise InputError(f"A route leads to {name!r}, which needs both a node and routes of its own.")
            graph.add_node(name, partial(_finish, finish, cast(State, name)))
            graph.add_edge(name, END)
            continue
        graph.add_node(name, _choose_stop if name == "stop" else _runnable(name, nodes[name], tables[name], locate))
        graph.add_conditional_edges(name, partial(_route, tables[name], fan_out), path_map=dict(tables[name].items()))
    for name in entries:
        graph.add_edge(START, name)


def reachable(entries: Sequence[str], routes: Routes) -> list[str]:
    names = list(entries)
    for name in names:
        names += [target for target in dict.fromkeys(routes.get(name, {}).values()) if target not in (*names, END)]
    return names


def outcomes_of(node: Node) -> tuple[str, ...]:
    """List the outcomes that a node's `Literal` return type names."""
    return get_args(get_type_hints(node.func if isinstance(node, partial) else node).get("return"))


@contextmanager
def halting_on_error(meter: Meter) -> Iterator[None]:
    """Halt the steps that run beside this one if it fails. A halt or a question is no failure."""
    try:
        yield
    except BaseException as error:
        if not isinstance(error, Halt | GraphInterrupt):
            meter.halt("interrupted", "another step failed")
        raise


def _runnable(name: str, node: Node | Runnable[Any, Any], table: Mapping[str, str], locate: Callable[..., Any]) -> Any:
    if isinstance(node, Runnable):
        return node
    if unrouted := [outcome for outcome in outcomes_of(node) if outcome not in table]:
        raise InputError(f"The node {name!r} can return {unrouted[0]!r}, which has no route. Add it to the routes.")

    def run_node(state: Any, runtime: Runtime[Any]) -> dict[str, Any]:
        if state.get("stops"):  # A branch that ran beside another has halted.
            return {"outcome": "halted", "stops": state["stops"]}
        context: GraphContext = runtime.context
        stops = []
        try:
            with halting_on_error(context.meter):
                context.before_node()
                outcome = node(state, context)
        except Halt as halt:
            outcome = "asked" if halt.state == "needs-input" and "asked" in table else "halted"
            stops = [Stop(state=halt.state, reason=halt.reason)] if outcome == "halted" else []
        if outcome not in table:
            raise InputError(f"The node {name!r} returned {outcome!r}. Its outcomes are: {', '.join(table)}.")
        return {**locate(state, context), "outcome": outcome, "stops": stops}

    return run_node


def _route(table: Mapping[str, str], fan_out: Mapping[str, Callable[[Any], list[Send]]], state: Any) -> Any:
    target = table[state["outcome"]]
    return fan_out[target](state) if target in fan_out else state["outcome"]


def _choose_stop(state: Any) -> GraphState:
    stop = min(state["stops"], key=lambda stop: (*STOPS, "needs-input", "done").index(stop["state"]))
    return {"outcome": stop["state"], "stops": [stop]}


def _finish(finish: Callable[[Stop, Any, Any], None], name: State, state: Any, runtime: Runtime[Any]) -> GraphState:
    (stop,) = state.get("stops") or [Stop(state=name, reason="")]
    finish(stop, state, runtime.context)
    return {"outcome": name, "stops": [stop]}


def stream_records(ledger: Ledger, elsewhere: OnRecord) -> None:
    """Send this ledger's new records to `stream()`, as `custom` events. `elsewhere` gets those that no node wrote."""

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
    context: GraphContext,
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
