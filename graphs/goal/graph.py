"""The goal graph: the nodes of `nodes/`, joined by the table in `routes.py`."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any

from langchain_core.runnables import Runnable, RunnableLambda
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import get_runtime
from langgraph.types import Send

from nextleg.graphs.review.readers import readers_graph
from nextleg.graphs.wiring import GraphState, Node, Routes, halting_on_error, reachable, wire
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.ledger.activity import BUILT_IN_GRAPH

from .context import RunContext
from .nodes import (
    build,
    check,
    contract,
    drift,
    evaluate,
    finish,
    guard,
    initialize,
    plan,
    questions,
    rounds,
    schedule,
    stall,
    unlock,
    whole_request,
)
from .routes import FROM_ANY_ROUND_NODE, FROM_ANY_RUN_NODE, ROUTES
from .state import RunState, locate

GoalGraph = CompiledStateGraph[RunState, RunContext]

NODES: dict[str, Node] = {
    "initializer": initialize.initializer,
    "commands": contract.commands,
    "planner": plan.planner,
    "holes": plan.holes,
    "approval": plan.approval,
    "schedule": schedule.schedule,
    "final-checks": check.final_checks,
    "final-evaluation": whole_request.final_evaluation,
    "queue": schedule.queue,
    "generator": build.generator,
    "guard": guard.guard,
    "drift": drift.drift,
    "dispute": evaluate.dispute,
    "checks": check.checks,
    "unlock": unlock.unlock,
    "evaluator": evaluate.evaluator,
    "commit": finish.commit,
    "repair": rounds.repair,
    "stall": stall.stall,
}


def goal_graph(checkpointer: BaseCheckpointSaver[Any] | None = None) -> GoalGraph:
    """Compile the graph that `run` drives by default.

    Args:
        checkpointer: Needed only to invoke the graph yourself. `run` brings its own.
    """
    return build_goal_graph(checkpointer=checkpointer)


def build_goal_graph(
    nodes: Mapping[str, Node] = {},
    routes: Mapping[str, Mapping[str, str]] = {},
    checkpointer: BaseCheckpointSaver[Any] | None = None,
) -> GoalGraph:
    """Compile the goal graph with your changes, for `run(graph=...)`.

    Args:
        nodes: Nodes to add or to replace, by name. Each is
            `def node(state: RunState, run: RunContext) -> Literal[...]`.
        routes: By node and outcome, the next node. They are laid over the built-in routes, one outcome at a time.
        checkpointer: Needed only to invoke the graph yourself. `run` brings its own.

    Raises:
        InputError: An outcome has no route, a route leads to no node, or no route leads to a node.
    """
    table = {name: {**ROUTES.get(name, {}), **routes.get(name, {})} for name in {**ROUTES, **routes}}
    if unused := {*nodes, *routes}.difference(reachable(["initializer", "needs-input", "queue"], table)):
        raise InputError(f"No route leads to {min(unused)!r}. Name it in `routes`, after an outcome of another node.")
    steps = {name: questions.with_questions(name, node) for name, node in {**NODES, **nodes}.items()}
    parts: dict[str, Node | Runnable[Any, Any]] = {
        "review": readers_graph(plan.plan_under_review),
        "checkpoint": _worker(checkpoint_graph(steps, table)),
        "needs-input": questions.needs_input,
    }
    graph = StateGraph(RunState, context_schema=RunContext)
    wire(
        graph,
        ["initializer"],
        parts | steps,
        table,
        from_any_node=FROM_ANY_RUN_NODE,
        locate=locate,
        finish=finish.finish,
        fan_out={"checkpoint": lambda state: [Send("checkpoint", {"worker": n}) for n in range(state["workers"])]},
    )
    changed = sorted({*nodes, *routes})
    return graph.compile(
        checkpointer, name=f"{BUILT_IN_GRAPH} with {', '.join(changed)}" if changed else BUILT_IN_GRAPH
    )


def checkpoint_graph(nodes: Mapping[str, Node] = NODES, routes: Routes = ROUTES) -> GoalGraph:
    """Compile one worker's rounds."""
    graph = StateGraph(RunState, context_schema=RunContext)
    wire(graph, ["queue"], nodes, routes, from_any_node=FROM_ANY_ROUND_NODE, locate=locate)
    return graph.compile(name="checkpoint")


def _worker(subgraph: GoalGraph) -> Runnable[RunState, GraphState]:
    """Wrap the rounds as one worker, which returns only its halt. However it ends, no other goes on waiting for it."""

    def work(state: RunState) -> GraphState:
        run = get_runtime(RunContext).context
        with closing(run.workers), halting_on_error(run.meter):  # Such as a full disk between two nodes.
            return {"outcome": "finished", "stops": subgraph.invoke(state).get("stops", [])}

    return RunnableLambda(work)
