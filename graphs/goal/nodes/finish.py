"""Accepts a checkpoint's work, and records how the run ends."""

from typing import Literal

from nextleg.graphs.goal.context import RunContext
from nextleg.graphs.goal.state import RunState, attempt_of
from nextleg.graphs.wiring import Stop
from nextleg.orchestrator.contract.evidence import Judgement, Problem
from nextleg.orchestrator.contract.text import plural
from nextleg.orchestrator.handoff.branch import commit_milestone, record_stop
from nextleg.orchestrator.ledger.activity import pending_amendment
from nextleg.orchestrator.ledger.rounds import Attempt, Milestone, Proved

from .check import judge
from .evaluate import grades_of
from .rounds import close_round


def commit(state: RunState, run: RunContext) -> Literal["accepted", "failed"]:
    """Accept the work, one checkpoint at a time. If others were accepted meanwhile, merge and check it again."""
    attempt = attempt_of(state, run)
    judgement, grades = judge(run, attempt), grades_of(run, attempt)
    with run.merging:
        if attempt.before != run.snapshot().tree:
            attempt, judgement = _merged(run, attempt, judgement, state["worker"])
        if judgement.problems:
            close_round(run, attempt, "failed", judgement, grades=grades)
            return "failed"
        milestone = Milestone(checkpoint=attempt.checkpoint, passed=True, tree=attempt.tree, round=attempt.round)
        close_round(run, attempt, "passed", judgement, milestone, grades=grades)
        commit_milestone(run.ledger, run.store)
    return "accepted"


def _merged(run: RunContext, attempt: Attempt, alone: Judgement, worker: int) -> tuple[Attempt, Judgement]:
    snapshot = run.snapshot()
    checkout = run.checkout(f"work-{worker}")
    tree, conflicts = checkout.merge(attempt.before, snapshot.tree, attempt.tree)
    merged = attempt.but(before=snapshot.tree, tree=tree, milestone=snapshot.milestones[-1].seq)
    if conflicts:
        text = f"Your work conflicts with work accepted meanwhile, in {', '.join(conflicts)}. Resolve it, keeping both."
        return merged, Judgement(problems=[Problem(kind="conflict", text=text, paths=conflicts)])
    judgement = judge(run, merged)
    # That the work changes something was proved before the merge, even if another checkpoint made the same change.
    problems = [problem for problem in judgement.problems if problem.kind != "unproved"]
    return merged, judgement.but(problems=problems, was_red=alone.was_red)


def finish(stop: Stop, state: RunState, run: RunContext) -> None:
    """Record how the run ends. Whatever the routes say, it is `done` only if the final checks held on its work."""
    snapshot, ending, reason = run.snapshot(), stop["state"], stop["reason"]
    if ending == "done" and (snapshot.to_do or not run.ledger.get(Proved, snapshot.tree)):
        ending, reason = "blocked", "its graph leads to `done` without passing the final checks"
    elif ending == "done":
        reason = f"{plural(len(snapshot.passed), 'checkpoint')} passed and the final checks hold"
        reason += f", with no {' and no '.join(off)}" if (off := run.options.switched_off) else ""
    run.meter.spend()
    if ending in ("paused", "cancelled") or not pending_amendment(run.ledger):
        record_stop(run.ledger, run.store, ending, reason)
