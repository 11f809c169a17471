"""The loop graph: a cycle's steps, joined by the table in `orchestrator/loops/routes.py`.

It has no checkpointer. A cycle sleeps for days between ticks, and `next` finds its place in the ledger.
"""

from collections.abc import Callable
from functools import partial
from typing import TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime

from ...orchestrator.contract.errors import Halt
from ...orchestrator.ledger.activity import Activity
from ...orchestrator.ledger.loops import Began
from ...orchestrator.loops.routes import APPROVED, ROUTER
from ...orchestrator.loops.spec import Step
from ..state import Stop
from . import goals, outcomes, steps
from .context import Drive, Found

STEPS: dict[str, Callable[[Drive, Step], Found]] = {
    "goal-step": goals.goal_step,
    "wait-step": steps.wait_step,
    "run-step": steps.run_step,
    "verify-step": steps.verify_step,
    "action-step": steps.action_step,
}
OUTCOMES: dict[str, Callable[[Drive, Step, Found], Found | None]] = {
    "write-back": outcomes.write_back,
    "repair": outcomes.repair,
    "skip": outcomes.skip,
    "ask": outcomes.ask,
    "act": steps.act,
    "wait": outcomes.wait,
    "block": outcomes.block,
    "end": outcomes.end,
}


class CycleState(TypedDict, total=False):
    step: Step
    found: Found
    route: str
    stop: Stop


def loop_graph() -> CompiledStateGraph[CycleState, Drive]:
    """Invoke it with `{}` and a `Drive` as its context. It ends with the `stop` that the cycle has come to."""
    graph = StateGraph(CycleState, context_schema=Drive)
    nodes = {"next": _next, "router": _router}
    nodes |= {name: partial(_step, node) for name, node in STEPS.items()}
    nodes |= {name: partial(_outcome, name) for name in OUTCOMES}
    targets = {
        "next": [*STEPS],
        **{name: ["router"] for name in (*STEPS, "act")},
        "router": list(dict.fromkeys(route for rule in ROUTER.values() for route in rule.routes)),
        "ask": [*dict.fromkeys(APPROVED.values()), "router", "skip"],
        **{name: ["next"] for name in ("write-back", "repair", "skip")},
    }
    for name, node in nodes.items():
        graph.add_node(name, partial(_until_halted, node))
        graph.add_conditional_edges(name, lambda state: state["route"], [*targets.get(name, []), END])
    graph.add_edge(START, "next")
    return graph.compile(name="loop")


def _until_halted(
    node: Callable[[Drive, CycleState], CycleState], state: CycleState, runtime: Runtime[Drive]
) -> CycleState:
    try:
        runtime.context.meter.between_steps()
        return node(runtime.context, state)
    except Halt as halt:
        return {"route": END, "stop": Stop(state=halt.state, reason=halt.reason)}


def _next(drive: Drive, state: CycleState) -> CycleState:
    if (step := drive.cycle.step) is None:
        skipped = [step.id for step, finished in drive.cycle.finished if finished.skipped]
        drive.stop("done", f"skipped {', '.join(skipped)}" if skipped else "every step has finished")
    drive.until = None
    drive.ledger.add(Began(step=step.id, time=drive.loop.now()))
    drive.ledger.add(Activity(role=step.kind, checkpoint=step.id, detail=step.label))
    drive.on_step()
    return {"step": step, "route": f"{step.kind}-step"}


def _step(node: Callable[[Drive, Step], Found], drive: Drive, state: CycleState) -> CycleState:
    return {"found": node(drive, state["step"]), "route": "router"}


def _router(drive: Drive, state: CycleState) -> CycleState:
    return {"route": drive.loop.spec.route(state["step"], state["found"].situation)}


def _outcome(name: str, drive: Drive, state: CycleState) -> CycleState:
    if (found := OUTCOMES[name](drive, state["step"], state["found"])) is None:
        return {"route": "next"}
    after_asking = {**APPROVED, "left": "skip"} if name == "ask" else {}
    return {"found": found, "route": after_asking.get(found.situation, "router")}
