"""Choosing what a generator is told. Its size does not grow with the run."""

from ...agents.generator import Assignment, ShownCheck
from ...orchestrator.contract.text import one_line
from ...orchestrator.handoff.guidance import guidance_for
from ...orchestrator.handoff.memory import lessons
from ...orchestrator.ledger.board import Board
from ...orchestrator.ledger.plans import Baseline, PlanReview
from ...orchestrator.ledger.rounds import Attempt, LeftOut
from ..context import Run

_NEIGHBOURS = 6
_MOST = 10


def assignment_for(run: Run, board: Board, attempt: Attempt) -> Assignment:
    goal, checkpoint = board.goal, board.checkpoint(attempt.checkpoint)
    last = next(iter(board.recent_rounds(checkpoint.id, 1)), None)
    review = run.ledger.last(PlanReview)
    # The last round's are among its problems.
    left_out = [r.text for r in run.ledger.all(LeftOut, last=3) if not last or r.round != last.number]
    files = checkpoint.files or goal.constraints.may_change
    return Assignment(
        outcome=goal.outcome,
        non_goals=goal.non_goals,
        read_first=goal.read_first,
        constraints=goal.constraints,
        design=board.plan.design if board.plan else "",
        plan=_neighbours(board, checkpoint.id),
        checkpoint=checkpoint.id,
        aim=_aim(board, checkpoint.id),
        files=files,
        checks=_checks(board, checkpoint.id),
        unlocked=board.unlocked(checkpoint.id),
        round=attempt.round,
        rounds_left=max(0, run.meter.limits.rounds - attempt.round),
        minutes_left=round(run.meter.left().seconds / 60),
        has_work=attempt.tree != attempt.before,
        cut_off=attempt.stage == "cut-off",
        last_summary=f"{last.summary} {last.next_step and f'Next: {last.next_step}'}".strip() if last else "",
        problems=last.problems[:_MOST] if last else [],
        failures=last.failures[:3] if last else [],
        decisions=board.decisions[-_MOST:],
        notes=[one_line(finding.in_full, 700) for finding in review.findings[: 2 * _MOST]] if review else [],
        abandoned=lessons(run.ledger, "abandoned"),
        rules_learned=[*lessons(run.ledger, "rule"), *left_out],
        guidance=guidance_for(run.guidance, files),
        briefing=run.briefing,
    )


def _aim(board: Board, name: str) -> str:
    aim, reopening = board.checkpoint(name).goal, board.reopening(name)
    if reopening and reopening.since:
        return f"{aim}\n\nWork on this was accepted before the goal was amended. Change only what no longer meets it."
    return aim


def _neighbours(board: Board, name: str) -> list[str]:
    position = [checkpoint.id for checkpoint in board.checkpoints].index(name)
    near = board.checkpoints[max(0, position - _NEIGHBOURS) : position + _NEIGHBOURS + 1]
    return [
        f"{c.id}: yours"
        if c.id == name
        else f"{c.id} ({'passed' if c.id in board.passed else 'not yours'}): {one_line(c.goal)}"
        for c in near
    ]


def _checks(board: Board, name: str) -> list[ShownCheck]:
    seconds = {result.check: result.seconds for baseline in board.ledger.all(Baseline) for result in baseline.results}
    probes = {probe.command: f"an evaluator's probe for: {one_line(probe.text)}" for probe in board.probes(name)}
    return [
        ShownCheck(label=check.label)
        if check.hidden
        else ShownCheck(
            label=f"a person is asked: {check.label}" if check.human else check.label,
            fast=check.fast,
            seconds=seconds.get(check.id),
            about=probes.get(check.run or "", ""),
        )
        for check in board.checks_of(name)[: 3 * _MOST]
    ]
