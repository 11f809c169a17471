"""The graph of `nextleg review`. Its state is a few counters: the ledger is its memory, so any step may run again."""

from functools import cache
from typing import Literal

from langgraph.graph import StateGraph
from langgraph.graph.state import CompiledStateGraph

from nextleg.agents.roles.review import READERS, Reader
from nextleg.graphs.wiring import GraphState, Routes, Stop, wire
from nextleg.orchestrator.ledger.activity import StateChanged
from nextleg.orchestrator.ledger.reviews import ReviewDraft

from . import steps
from .readers import readers_graph
from .steps import ReviewContext

ROUTES: Routes = {
    "draft": {"laid out": "review"},
    "review": {"collated": "holes", "halted": "stop"},
    "holes": {"none open": "done", "not to be fixed": "done", "out of rounds": "done", "open": "reviser"},
    "reviser": {"written": "draft", "overtaken": "done", "none open": "done", "empty": "done"},
}
_REASONS = {
    "none open": "no hole is open",
    "not to be fixed": "the readers found holes",
    "out of rounds": "the rounds ran out",
    "overtaken": "a document was edited meanwhile, so it was not overwritten",
    "empty": "the reviser leaves the rest to you",
}


class ReviewState(GraphState, total=False):
    fix: bool
    rounds: int
    round: int
    holes: int
    """Open findings that are more than wording."""


def draft(state: ReviewState, context: ReviewContext) -> Literal["laid out"]:
    """Save the documents that this round's readers get, for the user to see."""
    latest = context.ledger.latest(ReviewDraft)
    for name, text in latest.documents.items():
        context.keep(f"round-{latest.round}/documents/{name}", text)
    return "laid out"


def holes(
    state: ReviewState, context: ReviewContext
) -> Literal["none open", "not to be fixed", "out of rounds", "open"]:
    if not context.holes(state["round"]):
        return "none open"
    if not state["fix"]:
        return "not to be fixed"
    return "open" if state["round"] < state["rounds"] else "out of rounds"


def reviser(state: ReviewState, context: ReviewContext) -> Literal["written", "overtaken", "none open", "empty"]:
    outcome = steps.revise(context, state["round"])
    return "none open" if outcome == "empty" and not context.holes(state["round"]) else outcome


def _locate(state: ReviewState, context: ReviewContext) -> ReviewState:
    number = context.ledger.latest(ReviewDraft).round
    return {"round": number, "holes": context.holes(number)}


def _finish(stop: Stop, state: ReviewState, context: ReviewContext) -> None:
    if stop["state"] != "done":
        steps.keep_unfinished(context)
    context.meter.spend(None, StateChanged(state=stop["state"], reason=stop["reason"] or _REASONS[state["outcome"]]))


@cache
def review_graph(readers: tuple[Reader, ...] = READERS) -> CompiledStateGraph[ReviewState, ReviewContext]:
    """Compile the graph. Invoke it with `fix` and `rounds`, and a `ReviewContext` whose ledger holds a draft."""
    graph = StateGraph(ReviewState, context_schema=ReviewContext)
    review = readers_graph(steps.draft_under_review, readers)
    wire(
        graph,
        ["draft"],
        {"draft": draft, "review": review, "holes": holes, "reviser": reviser},
        ROUTES,
        from_any_node={"halted": "stop"},
        locate=_locate,
        finish=_finish,
    )
    return graph.compile(name="review")
