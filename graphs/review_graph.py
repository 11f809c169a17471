"""The review as a graph. Its state is a few counters: the ledger is its memory, so any step may be taken again."""

from collections.abc import Callable
from functools import cache, partial
from operator import add
from typing import Annotated, Any, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime

from ..agents.readers import READERS, Reader
from ..orchestrator.contract.errors import Halt
from ..orchestrator.contract.states import State
from . import review_steps as steps
from .review_steps import Desk


class ReviewState(TypedDict, total=False):
    round: int
    rounds: int
    fix: bool
    holes: int
    """Open findings that are more than wording."""
    revision: steps.Fate | None
    """What became of this round's revision."""
    halts: Annotated[list[tuple[State, str]], add]


Step = Callable[[ReviewState, Desk], ReviewState]

# After the readers, and again after the reviser, the first row that holds gives the next node and the reason.
ROUTES: list[tuple[Callable[[ReviewState], object], str, str]] = [
    (lambda s: s.get("halts"), "conclude", "a step halted"),
    (lambda s: s["revision"] == "written", "draft", "fresh readers get the revision"),
    (lambda s: s["revision"] == "overtaken", "conclude", "a document was edited meanwhile, so it was not overwritten"),
    (lambda s: not s["holes"], "conclude", "no hole is open"),
    (lambda s: s["revision"] == "empty", "conclude", "the reviser leaves the rest to you"),
    (lambda s: not s["fix"], "conclude", "the readers found holes"),
    (lambda s: s["round"] >= s["rounds"], "conclude", "the rounds ran out"),
    (lambda s: True, "reviser", "holes are open"),
]


def route(state: ReviewState) -> tuple[str, str]:
    return next((node, reason) for holds, node, reason in ROUTES if holds(state))


def _draft(state: ReviewState, desk: Desk) -> ReviewState:
    return {"round": steps.lay_out_draft(desk), "revision": None}


def _read(reader: Reader, state: ReviewState, desk: Desk) -> ReviewState:
    steps.have_read(desk, reader, state["round"])
    return {}


def _collate(state: ReviewState, desk: Desk) -> ReviewState:
    steps.collate_reports(desk, state["round"])
    return {"holes": desk.holes(state["round"])}


def _revise(state: ReviewState, desk: Desk) -> ReviewState:
    return {"revision": steps.revise(desk, state["round"]), "holes": desk.holes(state["round"])}


def _conclude(state: ReviewState, desk: Desk) -> ReviewState:
    steps.conclude(desk, *(state.get("halts") or [("done", route(state)[1])])[0])
    return {}


def _node(step: Step) -> Any:
    def node(state: ReviewState, runtime: Runtime[Desk]) -> ReviewState:
        try:
            return step(state, runtime.context)
        except Halt as halt:  # Kept as state, so that the other readers' calls are finished and not wasted.
            return {"halts": [(halt.state, halt.reason)]}

    return node


@cache
def review_graph() -> CompiledStateGraph[ReviewState, Desk, ReviewState, ReviewState]:
    """Invoke it with `fix` and `rounds`, and as its context a `Desk` whose ledger holds a draft."""
    graph = StateGraph(ReviewState, context_schema=Desk)
    readers: dict[str, Step] = {reader.name: partial(_read, reader) for reader in READERS}
    nodes: dict[str, Step] = {"draft": _draft, "collate": _collate, "reviser": _revise, "conclude": _conclude}
    for name, step in (nodes | readers).items():
        graph.add_node(name, _node(step))
    graph.add_edge(START, "draft")
    for name in readers:
        graph.add_edge("draft", name)
    graph.add_edge(list(readers), "collate")
    graph.add_conditional_edges("collate", lambda state: route(state)[0], ["reviser", "conclude"])
    graph.add_conditional_edges("reviser", lambda state: route(state)[0], ["draft", "conclude"])
    graph.add_edge("conclude", END)
    return graph.compile(name="review")
