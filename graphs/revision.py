"""What a new version of the plan invalidates."""

from typing import Literal

from ..orchestrator.contract.goal import Checkpoint
from ..orchestrator.ledger.board import Board
from ..orchestrator.ledger.ledger import Record
from ..orchestrator.ledger.plans import Plan
from ..orchestrator.ledger.rounds import Milestone, Round

REVIEWED_FROM = 3
"""A plan with this many checkpoints goes through the handoff review."""


def gates_for(checkpoints: list[Checkpoint]) -> list[Literal["review", "approval"]]:
    return ["review", "approval"] if len(checkpoints) >= REVIEWED_FROM else ["approval"]


def reopened_by(board: Board, checkpoints: list[Checkpoint]) -> list[str]:
    """The passed checkpoints whose goal or checks are no longer what they passed."""
    old = {checkpoint.id: checkpoint for checkpoint in board.checkpoints if checkpoint.id in board.passed}
    return [c.id for c in checkpoints if c.id in old and (c.goal, c.verify) != (old[c.id].goal, old[c.id].verify)]


def revision_records(board: Board, plan: Plan) -> list[Record]:
    """The plan, and a reopening for each checkpoint that it touches. Their work stays."""
    records: list[Record] = [plan]
    for name in reopened_by(board, plan.checkpoints):
        passing = board.ledger.get(Round, str(board.passed[name].round))
        since = (passing and passing.before) or board.started.base_tree
        why = f"reopen for plan version {plan.version}"
        records.append(Milestone(checkpoint=name, passed=False, tree=board.tree, since=since, why=why))
    return records


def unused_id(board: Board, stem: str) -> str:
    taken = {checkpoint.id for checkpoint in board.checkpoints} | {m.checkpoint for m in board.milestones}
    return next(name for n in range(1, len(taken) + 2) if (name := stem if n == 1 else f"{stem}-{n}") not in taken)
