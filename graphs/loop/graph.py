"""The loop graph: a cycle's steps, and a router that decides by the table in `orchestrator/loops/routes.py`.

It has no checkpointer. A cycle sleeps for days between ticks, and `next` finds its place in the ledger.
"""

from typing import Literal, cast, get_args

from langgraph.graph import StateGraph
from langgraph.graph.state import CompiledStateGraph

from nextleg.graphs.wiring import GraphState, Node, Routes, wire
from nextleg.orchestrator.ledger.activity import Activity
from nextleg.orchestrator.ledger.loops import Began

from . import goals, outcomes, steps
from .context import CycleContext, StepResult

StepKind = Literal["goal", "wait", "run", "verify", "action"]
Decision = Literal["write-back", "repair", "skip", "ask", "act", "wait", "block", "end"]

ROUTES: Routes = {
    "next": {kind: f"{kind}-step" for kind in get_args(StepKind)},
    **{f"{kind}-step": {"checked": "router"} for kind in get_args(StepKind)},
    "router": {decision: decision for decision in get_args(Decision)},
    **{name: {"settled": "next"} for name in ("write-back", "repair", "skip")},
    "ask": {"write-back": "write-back", "act": "act", "left": "skip", "rejected": "router"},
    "act": {"checked": "router"},
    **{name: {} for name in ("wait", "block", "end")},  # These always halt.
    "stop": {"done": "done", "needs-input": "needs-input"},
}


class CycleState(GraphState, total=False):
    step: str
    situation: str
    """What that step found."""


def next_step(state: CycleState, context: CycleContext) -> StepKind:
    if (step := context.cycle.step) is None:
        skipped = [step.id for step, finished in context.cycle.finished if finished.skipped]
        context.stop("done", f"skipped {', '.join(skipped)}" if skipped else "every step has finished")
    context.step, context.result, context.until = step, StepResult(""), None
    context.ledger.add(Began(step=step.id, time=context.loop.now()))
    context.ledger.add(Activity(role=step.kind, checkpoint=step.id, detail=step.label))
    context.on_step()
    return step.kind


def router(state: CycleState, context: CycleContext) -> Decision:
    return cast(Decision, context.loop.spec.route(context.step, context.result.situation))


NODES: dict[str, Node] = {
    "next": next_step,
    "goal-step": goals.goal_step,
    "wait-step": steps.wait_step,
    "run-step": steps.run_step,
    "verify-step": steps.verify_step,
    "action-step": steps.action_step,
    "router": router,
    "write-back": outcomes.write_back,
    "repair": outcomes.repair,
    "skip": outcomes.skip,
    "ask": outcomes.ask,
    "act": steps.act,
    "wait": outcomes.wait,
    "block": outcomes.block,
    "end": outcomes.end,
}


def _locate(state: CycleState, context: CycleContext) -> CycleState:
    return {"step": context.step.id, "situation": context.result.situation}


def loop_graph() -> CompiledStateGraph[CycleState, CycleContext]:
    """Compile the graph. Invoke it with `{}` and a `CycleContext` as its context."""
    graph = StateGraph(CycleState, context_schema=CycleContext)
    wire(graph, ["next"], NODES, ROUTES, from_any_node={"halted": "stop"}, locate=_locate, finish=outcomes.finish)
    return graph.compile(name="loop")
