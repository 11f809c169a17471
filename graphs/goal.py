"""The goal graph: the nodes of `nodes/`, joined by the tables of `routes.py`."""

from collections.abc import Callable
from functools import partial
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime
from langgraph.types import Send

from ..agents.readers import READERS
from ..orchestrator.contract.errors import Halt
from ..orchestrator.handoff.branch import record_stop
from ..orchestrator.workspace.disk import require_space
from . import routes
from .context import Run
from .nodes import accepting, checking, evaluating, generating, guarding, initializer, planning, rounds, scheduling
from .state import CheckpointState, GoalState, Stop, Stops

GOAL_NODES: dict[str, Callable[[Run], str]] = {
    "initializer": initializer.initializer,
    "planner": planning.planner,
    "holes": planning.holes,
    "approval": planning.approval,
    "next": scheduling.next_step,
    "final-checks": checking.final_checks,
}
CHECKPOINT_NODES: dict[str, Callable[[Run, str], str]] = {
    "generator": generating.generator,
    "guard": guarding.guard,
    "drift": guarding.drift,
    "dispute": evaluating.dispute,
    "checks": checking.checks,
    "evaluator": evaluating.evaluator,
    "commit": accepting.commit,
    "repair": rounds.repair,
}


def goal_graph(checkpointer: BaseCheckpointSaver[Any] | None = None) -> CompiledStateGraph[GoalState, Run]:
    """Invoke it with `{}` and a `Run` as its context. It starts wherever the ledger says that the run stands."""
    graph = StateGraph(GoalState, context_schema=Run)
    for name, node in GOAL_NODES.items():
        graph.add_node(name, partial(_goal_step, node))
        graph.add_conditional_edges(name, partial(_after_goal_node, name), _targets(routes.GOAL[name], "stop"))
    for role in READERS:
        graph.add_node(role.name, partial(_reader_step, partial(planning.reader, role)))
    graph.add_node("checkpoint", _desk(checkpoint_graph()))
    graph.add_node("done", _done)
    graph.add_node("stop", _stop)
    graph.add_edge(START, "initializer")
    graph.add_edge(list(routes.READERS), "holes")
    graph.add_edge("checkpoint", "next")
    graph.add_edge("done", END)
    graph.add_edge("stop", END)
    return graph.compile(checkpointer, name="nextleg")


def checkpoint_graph() -> CompiledStateGraph[CheckpointState, Run, CheckpointState, Stops]:
    """One desk, which takes checkpoint after checkpoint through its rounds. It reports only why it stopped."""
    graph = StateGraph(CheckpointState, context_schema=Run, output_schema=Stops)
    graph.add_node("queue", _queue_step)
    for name, node in CHECKPOINT_NODES.items():
        graph.add_node(name, partial(_checkpoint_step, node))
    for name, table in routes.CHECKPOINT.items():
        graph.add_conditional_edges(name, partial(routes.after_checkpoint_node, name), _targets(table, END))
    graph.add_edge(START, "queue")
    return graph.compile(name="checkpoint")


def _desk(rounds: CompiledStateGraph[CheckpointState, Run, CheckpointState, Stops]) -> Callable[..., Any]:
    def work(state: CheckpointState, runtime: Runtime[Run]) -> Any:
        try:
            return rounds.invoke(state)
        except BaseException:
            # Also for a fault between two nodes, such as a full disk: the other desks would wait for this one.
            runtime.context.meter.halt("interrupted", "another step failed")
            raise

    return work


def _targets(table: dict[str, tuple[str, ...]], on_halt: str) -> list[str]:
    return list(dict.fromkeys([*(target for targets in table.values() for target in targets), on_halt]))


def _after_goal_node(name: str, state: GoalState) -> list[str] | list[Send]:
    targets = routes.after_goal_node(name, state)
    if targets == ("checkpoint",):
        return [Send("checkpoint", {"desk": desk}) for desk in state["desks"]]
    return list(targets)


def _attempt(run: Run, step: Callable[[], str | None]) -> tuple[str, list[Stop]]:
    """The situation that a step finds, or the stop that it runs into."""
    try:
        run.meter.between_steps()
        require_space(run.folder)
        return step() or "", []
    except Halt as halt:
        return routes.HALTED, [Stop(state=halt.state, reason=halt.reason)]
    except BaseException:
        run.meter.halt("interrupted", "another step failed")
        raise


def _goal_step(node: Callable[[Run], str], state: GoalState, runtime: Runtime[Run]) -> GoalState:
    if state.get("stops"):
        return {}
    situation, stops = _attempt(runtime.context, partial(node, runtime.context))
    desks = scheduling.open_desks(runtime.context) if situation == "work to do" else []
    return {"situation": situation, "stops": stops, "desks": desks}


def _reader_step(node: Callable[[Run], None], state: GoalState, runtime: Runtime[Run]) -> Stops:
    return {"stops": _attempt(runtime.context, partial(node, runtime.context))[1]}


def _queue_step(state: CheckpointState, runtime: Runtime[Run]) -> CheckpointState:
    run = runtime.context
    run.judged.pop(state.get("checkpoint", ""), None)
    checkpoint, stops = _attempt(run, partial(scheduling.next_checkpoint, run, state["desk"]))
    if stops or not checkpoint:
        run.desks.close()
        return {"situation": "none left", "stops": stops}
    return {"situation": scheduling.place_of(run.board(), checkpoint), "checkpoint": checkpoint}


def _checkpoint_step(node: Callable[[Run, str], str], state: CheckpointState, runtime: Runtime[Run]) -> CheckpointState:
    run = runtime.context
    situation, stops = _attempt(run, partial(node, run, state["checkpoint"]))
    if stops and stops[0]["state"] == "needs-input":
        # A question sets only this checkpoint aside. The run stops for it once nothing else can be done.
        return {"situation": "asked"}
    if stops:
        run.desks.close()
    return {"situation": situation, "stops": stops}


def _done(state: GoalState, runtime: Runtime[Run]) -> Stops:
    runtime.context.meter.spend()
    accepting.done(runtime.context)
    return {}


def _stop(state: GoalState, runtime: Runtime[Run]) -> Stops:
    run = runtime.context
    run.meter.spend()
    record_stop(run.ledger, run.store, **routes.weightiest(state["stops"]))
    return {}
