"""Accepting work: one checkpoint at a time, each checked on top of those accepted before it."""

from ...orchestrator.contract.evidence import Judgement, Problem
from ...orchestrator.contract.text import plural
from ...orchestrator.handoff.branch import commit_milestone, record_stop
from ...orchestrator.ledger.rounds import Attempt, Milestone
from ..context import Run
from .checking import judge
from .evaluating import criteria_of, grade
from .rounds import close_round, gate


@gate
def commit(run: Run, attempt: Attempt) -> str:
    judgement = judge(run, attempt)
    graded = run.options.plays("evaluator")
    grades = grade(run, attempt, judgement, criteria_of(run, attempt, judgement)) if graded else None
    with run.merging:
        if attempt.before != run.board().tree:
            attempt, judgement = _merged(run, attempt, judgement)
        if judgement.problems:
            close_round(run, attempt, "failed", judgement, grades=grades)
            return "failed"
        milestone = Milestone(checkpoint=attempt.checkpoint, passed=True, tree=attempt.tree, round=attempt.round)
        close_round(run, attempt, "passed", judgement, milestone, grades=grades)
        commit_milestone(run.ledger, run.store)
    return "accepted"


def _merged(run: Run, attempt: Attempt, alone: Judgement) -> tuple[Attempt, Judgement]:
    board = run.board()
    checkout = run.checkout(f"work-{run.desks.of(attempt.checkpoint)}")
    tree, conflicts = checkout.merge(attempt.before, board.tree, attempt.tree)
    merged = attempt.but(before=board.tree, tree=tree, milestone=board.milestones[-1].seq)
    if conflicts:
        text = f"Your work conflicts with work accepted meanwhile, in {', '.join(conflicts)}. Resolve it, keeping both."
        return merged, Judgement(problems=[Problem(kind="conflict", text=text, paths=conflicts)])
    judgement = judge(run, merged)
    # That the work changes something was proved before the merge, even if another checkpoint made the same change.
    problems = [problem for problem in judgement.problems if problem.kind != "unproved"]
    return merged, judgement.but(problems=problems, was_red=alone.was_red)


def done(run: Run) -> None:
    reason = f"{plural(len(run.board().passed), 'checkpoint')} passed and the final checks hold"
    if off := run.options.switched_off:
        reason += f", with no {' and no '.join(off)}"
    record_stop(run.ledger, run.store, "done", reason)
