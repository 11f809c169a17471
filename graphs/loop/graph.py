"""The loop graph: a cycle's steps, and a router that decides by the table in `orchestrator/loops/routes.py`.

It has no checkpointer. A cycle sleeps for days between ticks, and `next` finds its place in the ledger.
"""

from collections.abc import Callable
from functools import partial
from typing import Literal, cast, get_args

from langgraph.graph import StateGraph
from langgraph.graph.state import CompiledStateGraph

from nextleg.graphs.wiring import GraphState, Node, Routes, wire
from nextleg.orchestrator.ledger.activity import Activity
from nextleg.orchestrator.ledger.loops import Began
from nextleg.orchestrator.loops.routes import APPROVED
from nextleg.orchestrator.loops.spec import Step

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


def next_step(state: CycleState, drive: CycleContext) -> StepKind:
    if (step := drive.cycle.step) is None:
        skipped = [step.id for step, finished in drive.cycle.finished if finished.skipped]
        drive.stop("done", f"skipped {', '.join(skipped)}" if skipped else "every step has finished")
    drive.step, drive.found, drive.until = step, StepResult(""), None
    drive.ledger.add(Began(step=step.id, time=drive.loop.now()))
    drive.ledger.add(Activity(role=step.kind, checkpoint=step.id, detail=step.label))
    drive.on_step()
    return step.kind


def take_step(
    take: Callable[[CycleContext, Step], StepResult], state: CycleState, drive: CycleContext
) -> Literal["checked"]:
    drive.found = take(drive, drive.step)
    return "checked"


def router(state: CycleState, drive: CycleContext) -> Decision:
    return cast(Decision, drive.loop.spec.route(drive.step, drive.found.situation))


def settle(
    carry_out: Callable[[CycleContext, Step, StepResult], None], state: CycleState, drive: CycleContext
) -> Literal["settled"]:
    carry_out(drive, drive.step, drive.found)
    return "settled"


def halt(
    stop: Callable[[CycleContext, Step, StepResult], None], state: CycleState, drive: CycleContext
) -> Literal["halted"]:
    stop(drive, drive.step, drive.found)
    return "halted"


def ask(state: CycleState, drive: CycleContext) -> Literal["write-back", "act", "left", "rejected"]:
    drive.found = outcomes.ask(drive, drive.step, drive.found)
    return APPROVED.get(drive.found.situation) or ("left" if drive.found.situation == "left" else "rejected")


NODES: dict[str, Node] = {
    "next": next_step,
    "goal-step": partial(take_step, goals.goal_step),
    "wait-step": partial(take_step, steps.wait_step),
    "run-step": partial(take_step, steps.run_step),
    "verify-step": partial(take_step, steps.verify_step),
    "action-step": partial(take_step, steps.action_step),
    "router": router,
    "write-back": partial(settle, outcomes.write_back),
    "repair": partial(settle, outcomes.repair),
    "skip": partial(settle, outcomes.skip),
    "ask": ask,
    "act": partial(take_step, lambda drive, step: steps.act(drive, step, drive.found)),
    "wait": partial(halt, outcomes.wait),
    "block": partial(halt, outcomes.block),
    "end": partial(halt, outcomes.end),
}


def _locate(state: CycleState, drive: CycleContext) -> CycleState:
    return {"step": drive.step.id, "situation": drive.found.situation}


def loop_graph() -> CompiledStateGraph[CycleState, CycleContext]:
    """Compile the graph. Invoke it with `{}` and a `CycleContext` as its context."""
    graph = StateGraph(CycleState, context_schema=CycleContext)
    wire(graph, ["next"], NODES, ROUTES, from_any_node={"halted": "stop"}, locate=_locate, finish=outcomes.finish)
    return graph.compile(name="loop")
