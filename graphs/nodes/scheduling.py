"""Which checkpoints are worked on next."""

from collections.abc import Collection
from typing import Literal

from ...orchestrator.contract.errors import Halt
from ...orchestrator.ledger.activity import Standing
from ...orchestrator.ledger.board import Board
from ...orchestrator.ledger.plans import Contract
from ...orchestrator.ledger.rounds import Round
from ..context import Run
from ..state import RunState


def schedule(state: RunState, run: Run) -> Literal["work to do", "sent back", "all passed"]:
    board = run.board()
    if board.plan_request:
        return "sent back"
    if not board.to_do:
        return "all passed"
    if board.open_questions and not _ready(board, (), 1):
        raise Halt("needs-input", "every checkpoint that is left waits for an answer")
    run.workers.open(range(state["workers"]))
    return "work to do"


def queue(state: RunState, run: Run) -> Literal["its turn", "work to judge", "round to weigh", "none left"]:
    """Give this worker its next checkpoint, and say where in its rounds that stands."""
    run.judged.pop(state.get("checkpoint") or "", None)
    checkpoint = run.workers.take_next(state["worker"], lambda at_work, count: _ready(run.board(), at_work, count))
    return _place_of(run.board(), checkpoint) if checkpoint else "none left"


def _ready(board: Board, at_work: Collection[str], count: int) -> dict[str, int | None]:
    """What has all that it needs and waits for no answer, in the plan's order."""
    held = {*at_work, *(question.checkpoint for question in board.open_questions)}
    met = board.passed.keys() - at_work
    ready = [c.id for c in board.to_do if c.id not in held and met.issuperset(board.needs[c.id])]
    # Work that is already paid for is judged first.
    ready.sort(key=lambda name: board.open_round(name) is None)
    attempts = {} if board.plan_request else {name: board.attempt(name) for name in ready[:count]}
    return {name: attempt.desk if attempt else None for name, attempt in attempts.items()}


def _place_of(board: Board, checkpoint: str) -> Literal["its turn", "work to judge", "round to weigh"]:
    if board.open_round(checkpoint):
        attempt = board.attempt(checkpoint)
        return "work to judge" if attempt and attempt.stage == "handed-in" else "its turn"
    last = next(iter(board.recent_rounds(checkpoint, 1)), None)
    return "round to weigh" if last and _is_unweighed(board, last) else "its turn"


def _is_unweighed(board: Board, last: Round) -> bool:
    """A run can end between a round and the verdict that it is stuck. An adopted round, with no tree, had its own."""
    was_blocked = any(standing.state == "blocked" for standing in board.ledger.all(Standing, after=last.seq))
    is_outdated = last.outcome == "replanned" or board.ledger.latest(Contract).seq > last.seq
    return bool(last.tree) and not (was_blocked or is_outdated)
