"""Chooses which checkpoints are worked on next."""

from collections.abc import Collection
from typing import Literal

from nextleg.graphs.goal.context import RunContext
from nextleg.graphs.goal.state import RunState
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.ledger.activity import StateChanged
from nextleg.orchestrator.ledger.decisions import command_to_revise
from nextleg.orchestrator.ledger.plans import Contract
from nextleg.orchestrator.ledger.rounds import Round
from nextleg.orchestrator.ledger.snapshot import RunSnapshot


def schedule(state: RunState, run: RunContext) -> Literal["work to do", "sent back", "cannot run", "all passed"]:
    snapshot = run.snapshot()
    if command_to_revise(snapshot):
        return "cannot run"
    if snapshot.plan_request:
        return "sent back"
    if not snapshot.to_do:
        return "all passed"
    if snapshot.open_questions and not _ready(snapshot, (), 1):
        raise Halt("needs-input", "every checkpoint that is left waits for an answer")
    run.workers.open(range(state["workers"]))
    return "work to do"


def queue(state: RunState, run: RunContext) -> Literal["its turn", "work to judge", "round to weigh", "none left"]:
    """Give this worker its next checkpoint, and say where in its rounds that stands."""
    run.judged.pop(state.get("checkpoint") or "", None)
    checkpoint = run.workers.take_next(state["worker"], lambda at_work, count: _ready(run.snapshot(), at_work, count))
    return _next_step(run.snapshot(), checkpoint) if checkpoint else "none left"


def _ready(snapshot: RunSnapshot, at_work: Collection[str], count: int) -> dict[str, int | None]:
    """List the checkpoints that have what they need and wait for no answer, each with its last worker."""
    held = {*at_work, *(question.checkpoint for question in snapshot.open_questions)}
    met = snapshot.passed.keys() - at_work
    ready = [c.id for c in snapshot.to_do if c.id not in held and met.issuperset(snapshot.needs[c.id])]
    # Work that is already paid for is judged first.
    ready.sort(key=lambda name: snapshot.open_round(name) is None)
    is_going_back = snapshot.plan_request or command_to_revise(snapshot)
    attempts = {} if is_going_back else {name: snapshot.attempt(name) for name in ready[:count]}
    return {name: attempt.worker if attempt else None for name, attempt in attempts.items()}


def _next_step(snapshot: RunSnapshot, checkpoint: str) -> Literal["its turn", "work to judge", "round to weigh"]:
    if snapshot.open_round(checkpoint):
        attempt = snapshot.attempt(checkpoint)
        return "work to judge" if attempt and attempt.stage == "handed-in" else "its turn"
    last = next(iter(snapshot.recent_rounds(checkpoint, 1)), None)
    return "round to weigh" if last and _needs_stall_check(snapshot, last) else "its turn"


def _needs_stall_check(snapshot: RunSnapshot, last: Round) -> bool:
    """Say whether the run ended between this round and its stall check. An adopted round, with no tree, had one."""
    was_blocked = any(change.state == "blocked" for change in snapshot.ledger.all(StateChanged, after=last.seq))
    is_outdated = last.outcome == "replanned" or snapshot.ledger.latest(Contract).seq > last.seq
    return bool(last.tree) and not (was_blocked or is_outdated)
