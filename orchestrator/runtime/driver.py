"""Drive a run from wherever it is to its next stop."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from contextvars import Context
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.types import Command, Interrupt, StateSnapshot

from nextleg.agents.caller import WorkingCopy
from nextleg.agents.loading import Agents
from nextleg.agents.recording import recorded, write_recording
from nextleg.graphs.goal.context import RunContext
from nextleg.graphs.goal.graph import GoalGraph, goal_graph
from nextleg.graphs.goal.nodes.rounds import generator_call
from nextleg.graphs.goal.revision import amend_contract
from nextleg.graphs.goal.state import STATE_VERSION
from nextleg.graphs.wiring import OnRecord, stream_graph
from nextleg.orchestrator.contract.evidence import Judgement
from nextleg.orchestrator.contract.states import LIVE
from nextleg.orchestrator.contract.text import one_line
from nextleg.orchestrator.git.commands import GitError
from nextleg.orchestrator.handoff.branch import commit_milestone, record_stop
from nextleg.orchestrator.ledger.activity import Answered, Call, Configured, Notice, StateChanged, pending_amendment
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.plans import Contract
from nextleg.orchestrator.ledger.rounds import Attempt, Round
from nextleg.orchestrator.ledger.tables import SharedTables
from nextleg.orchestrator.session.driving import pausing_on_signals

from .checkpointer import open_checkpointer
from .tracing import traced


def drive(
    ledger: Ledger,
    agents: Agents,
    home: Path,
    graph: GoalGraph | None = None,
    on_record: OnRecord = lambda record: None,
    on_start: Callable[[RunContext], None] = lambda run: None,
) -> None:
    """Take a run to its next stop. The caller holds the run's lock."""
    listeners = list(ledger.listeners)
    while True:
        # Made anew after an amendment, since the limits, the sandbox and the verifier all follow from the contract.
        run = RunContext(ledger, agents, home, on_record)
        if request := pending_amendment(ledger):
            ledger.add(Notice(text=amend_contract(ledger, run.store, request) or "The goal is the same."))
        else:
            # Inside a node of another graph, LangGraph would make this one a subgraph and ignore its checkpointer.
            Context().run(_drive, run, graph or goal_graph(), on_start)
            if not pending_amendment(ledger) or ledger.latest(StateChanged).state in ("paused", "cancelled"):
                return
        ledger.listeners[:] = listeners


def _drive(run: RunContext, graph: GoalGraph, on_start: Callable[[RunContext], None]) -> None:
    on_start(run)
    ledger, thread = run.ledger, f"{run.ledger.run}/{STATE_VERSION}"
    config: RunnableConfig = {"configurable": {"thread_id": thread}, "max_concurrency": run.options.jobs + 4}
    tracing = traced(ledger) if run.options.otel else nullcontext()
    with tracing, pausing_on_signals(run.meter), _open_checkpointer(run) as checkpointer:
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
                ledger.add(StateChanged(state="interrupted", reason=one_line(f"{type(error).__name__}: {error}", 500)))
            raise
    if run.options.record:
        _write_recording(run, Path(run.options.record))


def _stream_to_a_stop(graph: GoalGraph, start: Any, config: RunnableConfig, run: RunContext) -> None:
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
    state = ledger.last(StateChanged)
    if state is None or not (state.state == "needs-input" or (state.state in LIVE and state.pid)):
        return False
    return not any(ledger.all(kind, after=state.seq, first=1) for kind in (Configured, Contract))


def _can_go_on(run: RunContext, position: StateSnapshot) -> bool:
    """Whether the stored position is still true. If not, the graph starts at the top and finds its place."""
    if not position.tasks or position.values.get("stops"):
        return False  # A run that died while it was stopping is resumed to go on, not to finish stopping.
    workers = [task.state for task in position.tasks if task.name == "checkpoint"]
    # Several workers would race each other for the checkpoints.
    return len(workers) < 2 and all(_is_in_open_round(run, worker) for worker in workers)


def _is_in_open_round(run: RunContext, worker: object) -> bool:
    """Whether the worker's round is still open. One that was closed just before a crash must not be judged again."""
    state = worker.values if isinstance(worker, StateSnapshot) else {}
    return (
        bool(state.get("checkpoint"))
        and not state.get("stops")
        and run.snapshot().open_round(state["checkpoint"]) == state["round"]
    )


def _write_recording(run: RunContext, path: Path) -> None:
    """Write the run's recording. A failure is only reported, since the run has already stopped."""
    try:
        write_recording(path, (recorded(call, run.store, run.ledger.secrets) for call in run.ledger.all(Call)))
    except (OSError, GitError) as error:
        run.ledger.add(Notice(text=f"The recording was not written to {path}: {error}"))


def _open_checkpointer(run: RunContext) -> AbstractContextManager[BaseCheckpointSaver[Any]]:
    if not isinstance(run.ledger.tables, SharedTables):
        return open_checkpointer(run.folder)
    from nextleg.orchestrator.cluster.checkpointer import open_postgres_checkpointer  # Needs the cluster extra.

    return open_postgres_checkpointer(run.ledger.tables)


def recover(run: RunContext) -> bool:
    """Save the work that a dead driver left. Return whether the graph's stored position still holds."""
    commit_milestone(run.ledger, run.store)
    snapshot = run.snapshot()
    attempts = [attempt for checkpoint in snapshot.to_do if (attempt := snapshot.attempt(checkpoint.id))]
    return all([_recover_attempt(run, attempt) for attempt in attempts])  # noqa: C419 (each must be recovered)


def _recover_attempt(run: RunContext, attempt: Attempt) -> bool:
    call = run.ledger.get(Call, generator_call(attempt.round))
    handed_in = call.tree if call and attempt.stage != "handed-in" else None
    if not run.store.has(handed_in or attempt.tree):
        run.ledger.add(
            Round(number=attempt.round, checkpoint=attempt.checkpoint, outcome="abandoned", judgement=Judgement())
        )
        lost = Notice(text=f"The unaccepted work on {attempt.checkpoint} is no longer in the state directory.")
        run.ledger.add(attempt.but(tree=attempt.before, stage="handed-in"), lost)
        return False
    if attempt.stage == "working" and not call:
        # Kept now, before the checkout is used for anything else.
        checkout = run.checkout(f"work-{attempt.worker}")
        tree = WorkingCopy(checkout, attempt.tree).tree()
        if checkout.refused:
            run.caller.forget_reply(generator_call(attempt.round))
        run.ledger.add(attempt.but(stage="cut-off", tree=tree))
    return True
