"""Finds another way for a checkpoint that is stuck: a mended `setup`, a new plan, and then another agent."""

from typing import Literal

from nextleg.graphs.goal.context import RunContext
from nextleg.graphs.goal.owners import ask_planner, diff_text, failures_text, planner_call
from nextleg.graphs.goal.state import RunState, attempt_of, checkpoint_of
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.text import one_line, plural
from nextleg.orchestrator.ledger.decisions import (
    CannotRun,
    OwnerDecision,
    has_calls_left,
    initializer_owns_contract,
    planner_owns_plan,
)
from nextleg.orchestrator.ledger.plans import PlanRequest
from nextleg.orchestrator.ledger.rounds import Round
from nextleg.orchestrator.progress.stall import is_stuck


def stall(state: RunState, run: RunContext) -> Literal["try again", "sent back"]:
    """Ask the owner of what is stuck, then let a fallback take over. With neither left, block the run."""
    last = run.ledger.latest(Round, checkpoint_of(state))
    if _setup_goes_back(run, last):
        return "sent back"
    evidence = one_line(last.problems[0].text, 600)
    if last.outcome == "gave-up":
        reason = f"the generator gave up on {last.checkpoint}: {evidence}"
    elif is_stuck(last, run.options.patience):
        reason = f"{last.checkpoint} made no progress in {plural(last.stalls, 'round')} in a row: {evidence}"
    else:
        return "try again"
    decision = OwnerDecision(name=f"stall-{last.number}", about="stall", checkpoint=last.checkpoint, round=last.number)
    earlier, takeover = run.ledger.get(OwnerDecision, decision.name), f"agent-{last.number}"
    if (earlier and not earlier.failed) or run.ledger.get(OwnerDecision, takeover):
        return "try again"
    if not earlier and _planner_revises(state, run, last, decision, reason):
        return "sent back"
    if run.caller.fallbacks.take_over("generator", reason, name=takeover):
        return "try again"
    raise Halt("blocked", reason)


def _setup_goes_back(run: RunContext, last: Round) -> bool:
    snapshot, name = run.snapshot(), f"commands-round-{last.number}"
    failure = last.setup_failure
    if not (failure and initializer_owns_contract(snapshot) and has_calls_left(snapshot, "commands")):
        return False
    return run.ledger.add(CannotRun(name=name, reason=failure.reason, output=failure.output, round=last.number))


def _planner_revises(state: RunState, run: RunContext, last: Round, decision: OwnerDecision, reason: str) -> bool:
    snapshot = run.snapshot()
    if not (planner_owns_plan(snapshot) and has_calls_left(snapshot, "stall", last.checkpoint)):
        return False
    task = (
        f"The work is stuck: {reason}\n\nPlan another approach to it, or smaller steps. A checkpoint that keeps its id"
    )
    task += " keeps its unaccepted work, and one with a new id starts from the accepted work."
    facts = [failures_text(last.problems, last.failures), diff_text(run, attempt_of(state, run), [])]
    if not ask_planner(run, decision, "\n\n".join([task, *facts]), state["worker"]):
        return False
    text = f"The planner revised the plan, because {one_line(reason, 300)}"
    run.ledger.add(decision.but(text=text), PlanRequest(reason=text, call=planner_call(decision)))
    return True
