"""Which checkpoints are worked on next."""

from collections.abc import Collection

from ...orchestrator.contract.errors import Halt
from ...orchestrator.contract.text import one_line
from ...orchestrator.ledger.activity import Standing
from ...orchestrator.ledger.board import Board
from ...orchestrator.ledger.plans import Contract
from ...orchestrator.ledger.rounds import Round
from ..context import Run


def next_step(run: Run) -> str:
    board = run.board()
    if board.plan_request:
        return "sent back"
    if not board.to_do:
        return "all passed"
    if not _ready(board, (), 1):
        raise Halt("needs-input", one_line(board.open_questions[0].text, 300))
    return "work to do"


def open_desks(run: Run) -> list[int]:
    desks = list(range(min(run.options.jobs, len(run.board().checkpoints))))
    run.desks.open(desks)
    return desks


def next_checkpoint(run: Run, desk: int) -> str | None:
    return run.desks.take_next(desk, lambda at_work, count: _ready(run.board(), at_work, count))


def _ready(board: Board, at_work: Collection[str], count: int) -> dict[str, int | None]:
    """What has all that it needs and waits for no answer, in the plan's order."""
    held = {*at_work, *(question.checkpoint for question in board.open_questions)}
    met = board.passed.keys() - at_work
    ready = [c.id for c in board.to_do if c.id not in held and met.issuperset(board.needs[c.id])]
    # Work that is already paid for is judged first.
    ready.sort(key=lambda name: board.open_round(name) is None)
    attempts = {} if board.plan_request else {name: board.attempt(name) for name in ready[:count]}
    return {name: attempt.desk if attempt else None for name, attempt in attempts.items()}


def place_of(board: Board, checkpoint: str) -> str:
    """Where in its rounds a checkpoint stands, by the ledger alone."""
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
