"""Writes the plan, acts on its review, and asks for its approval if the user wants that."""

from typing import Literal

from nextleg.agents.roles.review import RESTATE
from nextleg.graphs.goal.context import RunContext
from nextleg.graphs.goal.owners import call_planner, planner_input
from nextleg.graphs.goal.plan_review import against_the_plan, documents_to_review
from nextleg.graphs.goal.revision import gates_for, revision_records
from nextleg.graphs.goal.state import RunState
from nextleg.graphs.review.readers import UnderReview
from nextleg.orchestrator.contract.checks import visible
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.findings import Finding, ReaderReport
from nextleg.orchestrator.contract.goal import Checkpoint
from nextleg.orchestrator.contract.guesses import riskiest_first
from nextleg.orchestrator.contract.text import clip, one_line, plural
from nextleg.orchestrator.handoff.branch import commit_plan
from nextleg.orchestrator.ledger.plans import Contract, Plan, PlanRequest, PlanReview
from nextleg.orchestrator.ledger.snapshot import SOLE_CHECKPOINT, RunSnapshot

from .initialize import take_baseline

MOST_REVIEWS = 3


def planner(state: RunState, run: RunContext) -> Literal["needs review", "ready", "sent back"]:
    """Take the user's plan or the initializer's one checkpoint, or have the planner write or revise one."""
    snapshot = run.snapshot()
    if snapshot.plan is None and snapshot.goal.checkpoints:
        checkpoints = snapshot.goal.checkpoints
        run.ledger.add(Plan(version=1, author="user", checkpoints=checkpoints, gates=gates_for(checkpoints)))
    elif snapshot.plan is None and (contract := run.ledger.latest(Contract)).one_checkpoint:
        run.ledger.add(_one_checkpoint_plan(contract, snapshot))
    elif snapshot.plan is None or snapshot.plan_request:
        _write_plan(run, snapshot, snapshot.plan_request or PlanRequest(reason=""))
    commit_plan(run.ledger, run.store)
    plan = run.ledger.latest(Plan)
    if plan.author == "planner" and plan.gates and not _checks_can_run(run, plan):
        return "sent back"
    return "needs review" if "review" in plan.gates and run.options.plays("reviewer") else "ready"


def _one_checkpoint_plan(contract: Contract, snapshot: RunSnapshot) -> Plan:
    # Whatever the outcome leaves out of the request is then a fault of this checkpoint, and not a later stage.
    aim = contract.goal.outcome + (
        "\n\nAll else that the user asked for holds too." if snapshot.reworded_request else ""
    )
    checkpoints = [Checkpoint(id=SOLE_CHECKPOINT, goal=aim, verify=contract.goal.verify)]
    gates = gates_for(checkpoints)
    return Plan(version=1, author="initializer", checkpoints=checkpoints, guesses=contract.guesses, gates=gates)


def _write_plan(run: RunContext, snapshot: RunSnapshot, request: PlanRequest) -> None:
    goal, version = snapshot.goal, snapshot.plan.version + 1 if snapshot.plan else 1
    inputs = planner_input(run, snapshot, request)
    reply = call_planner(run, inputs, request.call or f"planner-{version}")
    users = [*goal.hidden_checks, *(check for checkpoint in goal.checkpoints for check in checkpoint.verify)]
    listed = [check for planned in reply.checkpoints for check in visible(planned.verify)]
    checkpoints = []
    for planned in inputs.completed(reply.checkpoints):
        old = next((checkpoint for checkpoint in snapshot.checkpoints if checkpoint.id == planned.id), None)
        # A check of the user's stays where it was, unless it has moved. If its checkpoint is gone, it is a final one.
        dropped = [check for check in old.verify if check in users and check not in listed] if old else []
        new = planned.but(verify=[*visible(planned.verify), *dropped])
        checkpoints.append(
            old.but(after=new.after) if old and old.id in snapshot.passed and not request.may_reopen else new
        )
    is_unread = not (snapshot.rounds or run.ledger.last(PlanReview))
    plan = Plan(
        version=version,
        author="planner",
        design=reply.design,
        guesses=inputs.guesses if reply.guesses is None else riskiest_first(reply.guesses),
        checkpoints=checkpoints,
        why=one_line(request.reason, 400),
        gates=["review", "approval"] if request.review else gates_for(checkpoints) if is_unread else ["approval"],
        revisions=request.revisions,
    )
    run.ledger.add(*revision_records(snapshot, plan))


def _checks_can_run(run: RunContext, plan: Plan) -> bool:
    snapshot = run.snapshot()
    try:
        take_baseline(run, snapshot.tree, [check for checkpoint in plan.checkpoints for check in checkpoint.verify])
    except Halt as halt:
        if halt.state != "blocked" or plan.revisions + 1 >= MOST_REVIEWS:
            raise
        reason = f"One of its checks cannot run: {halt.reason}"
        run.ledger.add(PlanRequest(reason=reason, review="review" in plan.gates, revisions=plan.revisions + 1))
        return False
    return True


def plan_under_review(run: RunContext) -> UnderReview:
    documents, version = documents_to_review(run.store, run.snapshot()), run.ledger.latest(Plan).version

    def keep(reports: dict[str, ReaderReport], findings: list[Finding]) -> None:
        restatement, findings = reports[RESTATE.name].restatement, against_the_plan(findings)
        run.ledger.add(PlanReview(version=version, documents=documents, restatement=restatement, findings=findings))

    return UnderReview(run.caller, documents, f"{{}}-{version}", keep)


def holes(state: RunState, run: RunContext) -> Literal["none blocking", "sent back"]:
    """Send a plan with blocking findings back to the planner, or else ask the user."""
    plan = run.ledger.latest(Plan)
    review = run.ledger.latest(PlanReview)
    if not review.blocking:
        return "none blocking"
    reason = f"The review found {plural(len(review.blocking), 'blocking hole')}."
    request = PlanRequest(reason=reason, findings=review.findings[:30], restatement=review.restatement, review=True)
    if plan.author == "planner" and plan.revisions + 1 < MOST_REVIEWS:
        run.ledger.add(request.but(revisions=plan.revisions + 1))
        return "sent back"
    listed = "\n".join(f"- {finding.in_full}" for finding in review.blocking)
    text = f"The plan has {plural(len(review.blocking), 'blocking hole')}:\n{listed}{_beside_goal(run)}"
    advice = "If they are real, amend the goal, or answer rereview with your decisions. If not, accept."
    answer = run.ask_person("holes", str(plan.version), text, advice)
    if answer.choice == "accept":
        return "none blocking"
    run.ledger.add(request.but(reason=f"{reason} {answer.text}".strip(), review=answer.choice == "rereview"))
    return "sent back"


def approval(state: RunState, run: RunContext) -> Literal["approved", "sent back"]:
    plan = run.ledger.latest(Plan)
    if not (run.options.approve_plan and "approval" in plan.gates):
        return "approved"
    steps = "\n".join(f"- {checkpoint.id}: {checkpoint.goal.strip()}" for checkpoint in plan.checkpoints)
    guesses = "".join(f"\n- {guess.line}" for guess in plan.guesses)
    guessed = f"\n\nGuessed where the request is silent:{guesses}" if guesses else ""
    text = f"Does this plan meet the goal?\n{steps}{guessed}{_beside_goal(run)}"
    advice = f"Read it with `git show {run.snapshot().started.branch}:.nextleg/plan.md`. To reject, say what to change."
    answer = run.ask_person("plan", str(plan.version), text, advice)
    if answer.choice == "approve":
        return "approved"
    run.ledger.add(
        PlanRequest(reason=f"The user rejected the plan. {answer.text}".strip(), review="review" in plan.gates)
    )
    return "sent back"


def _beside_goal(run: RunContext) -> str:
    review = run.ledger.last(PlanReview)
    understood = f"\n\nAs a stranger understood the plan: {review.restatement}" if review else ""
    outcome = run.snapshot().goal.outcome
    rest = f"\n`nextleg goal {run.ledger.run}` prints all of it." if len(outcome) > 1000 else ""
    return f"\n\nThe goal: {clip(outcome, 1000)}{rest}{understood}"
