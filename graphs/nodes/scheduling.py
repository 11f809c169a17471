"""Which checkpoints are worked on next."""

from graphlib import TopologicalSorter

from ...orchestrator.contract.errors import Halt
from ...orchestrator.contract.text import one_line
from ...orchestrator.ledger.board import Board
from ..context import Run

LARGEST_WAVE = 64
"""Each checkpoint of a wave has a thread, also while it waits for its turn."""


def next_step(run: Run) -> str:
    board = run.board()
    if board.plan_request or not board.to_do:
        run.publisher.wait()
        return "sent back" if board.plan_request else "all passed"
    if not workable(board):
        raise Halt("needs-input", one_line(board.open_questions[0].text, 300))
    return "work to do"


def workable(board: Board) -> list[str]:
    """What is neither passed nor held up by a question: in the plan's order, but each after what it needs."""
    held = {question.checkpoint for question in board.open_questions}
    for name in TopologicalSorter(board.needs).static_order():
        if name not in board.passed and held.intersection(board.needs[name]):
            held.add(name)
    waiting = [checkpoint.id for checkpoint in board.to_do if checkpoint.id not in held]
    # Work that is already paid for is judged first.
    waiting.sort(key=lambda name: board.open_round(name) is None)
    ordered: list[str] = []
    while waiting and len(ordered) < LARGEST_WAVE:
        ordered.append(next(name for name in waiting if not set(board.needs[name]).intersection(waiting)))
        waiting.remove(ordered[-1])
    return ordered


def next_wave(run: Run) -> list[str]:
    wave = workable(run.board())[: 1 if run.options.jobs == 1 else None]
    run.desks.open_for(wave)
    return wave


def queue(run: Run, checkpoint: str) -> str:
    needs = run.board().needs[checkpoint]
    run.desks.wait_for(needs)
    run.desks.take(checkpoint)
    board = run.board()
    if run.desks.closed or checkpoint in board.passed or any(name not in board.passed for name in needs):
        return "held up"
    attempt = board.attempt(checkpoint)
    return "work to judge" if board.open_round(checkpoint) and attempt and attempt.stage == "handed-in" else "its turn"
