"""The plan: written by the user or the planner, read by three strangers, and approved if the user asked for that."""

from typing import Literal

from ...agents.planner import PLANNER, Commission
from ...agents.readers import RESTATE
from ...orchestrator.contract.checks import visible
from ...orchestrator.contract.errors import Halt
from ...orchestrator.contract.findings import Finding, Report
from ...orchestrator.contract.paths import outline
from ...orchestrator.contract.text import clip, one_line, plural
from ...orchestrator.handoff.branch import commit_plan
from ...orchestrator.handoff.files import chain
from ...orchestrator.handoff.guidance import guidance_for
from ...orchestrator.handoff.memory import lessons
from ...orchestrator.ledger.board import Board
from ...orchestrator.ledger.plans import Baseline, Plan, PlanRequest, PlanReview
from ..context import Run
from ..copies import lay_out
from ..reading import UnderReview
from ..revision import gates_for, revision_records
from ..state import RunState
from .initializer import take_baseline

MOST_REVIEWS = 3


def planner(state: RunState, run: Run) -> Literal["needs review", "ready", "sent back"]:
    board = run.board()
    if board.plan is None and board.goal.checkpoints:
        checkpoints = board.goal.checkpoints
        run.ledger.add(Plan(version=1, author="user", checkpoints=checkpoints, gates=gates_for(checkpoints)))
    elif board.plan is None or board.plan_request:
        _write_plan(run, board, board.plan_request or PlanRequest(reason=""))
    commit_plan(run.ledger, run.store)
    plan = run.ledger.latest(Plan)
    if plan.author == "planner" and plan.gates and not _checks_can_run(run, plan):
        return "sent back"
    return "needs review" if "review" in plan.gates and run.options.plays("reviewer") else "ready"


def _write_plan(run: Run, board: Board, request: PlanRequest) -> None:
    goal, version = board.goal, board.plan.version + 1 if board.plan else 1
    copy = lay_out(run.checkout("copy-0"), board.tree)
    commission = Commission(
        proposal=chain(board)["proposal.md"],
        files=outline(run.store.entries(board.tree)),
        failing=[r.label for b in run.ledger.all(Baseline, first=1) for r in b.results if r.outcome == "failed"],
        max_diff_lines=goal.constraints.max_diff_lines,
        protected=goal.constraints.protected,
        guidance=guidance_for(run.guidance, []),
        briefing=run.briefing,
        design=board.plan.design if board.plan else "",
        checkpoints=[checkpoint.but(verify=visible(checkpoint.verify)) for checkpoint in board.checkpoints],
        passed=list(board.passed),
        reason=request.reason,
        findings=request.findings,
        restatement=request.restatement,
        decisions=board.decisions[-10:],
        abandoned=lessons(run.ledger, "abandoned"),
    )
    reply = run.caller_in(copy, board.tree, "planner").ask(
        PLANNER, commission, name=f"planner-{version}", cwd=copy.path
    )
    checkpoints = []
    for planned in commission.with_passed(reply.checkpoints):
        old = next((checkpoint for checkpoint in board.checkpoints if checkpoint.id == planned.id), None)
        hidden = [check for check in old.verify if check in goal.hidden_checks] if old else []
        new = planned.but(verify=[*visible(planned.verify), *hidden])
        checkpoints.append(
            old.but(after=new.after) if old and old.id in board.passed and not request.may_reopen else new
        )
    is_unread = not (board.rounds or run.ledger.last(PlanReview))
    plan = Plan(
        version=version,
        author="planner",
        design=reply.design,
        checkpoints=checkpoints,
        why=one_line(request.reason, 400),
        gates=["review", "approval"] if request.review else gates_for(checkpoints) if is_unread else ["approval"],
        revisions=request.revisions,
    )
    run.ledger.add(*revision_records(board, plan))


def _checks_can_run(run: Run, plan: Plan) -> bool:
    board = run.board()
    try:
        take_baseline(run, board.tree, [check for checkpoint in plan.checkpoints for check in checkpoint.verify])
    except Halt as halt:
        if halt.state != "blocked" or plan.revisions + 1 >= MOST_REVIEWS:
            raise
        reason = f"One of its checks cannot run: {halt.reason}"
        run.ledger.add(PlanRequest(reason=reason, review="review" in plan.gates, revisions=plan.revisions + 1))
        return False
    return True


def plan_under_review(run: Run) -> UnderReview:
    documents, version = chain(run.board()), run.ledger.latest(Plan).version

    def keep(reports: dict[str, Report], findings: list[Finding]) -> None:
        restatement = reports[RESTATE.name].restatement
        run.ledger.add(PlanReview(version=version, documents=documents, restatement=restatement, findings=findings))

    return UnderReview(run.caller, documents, f"{{}}-{version}", keep)


def holes(state: RunState, run: Run) -> Literal["none blocking", "sent back"]:
    plan = run.ledger.latest(Plan)
    review = run.ledger.latest(PlanReview)
    if not review.blocking:
        return "none blocking"
    reason = f"The review found {plural(len(review.blocking), 'blocking hole')}."
    request = PlanRequest(reason=reason, findings=review.findings[:30], restatement=review.restatement, review=True)
    if plan.author == "planner" and plan.revisions + 1 < MOST_REVIEWS:
        run.ledger.add(request.but(revisions=plan.revisions + 1))
        return "sent back"
    text = (
        f"The plan has {plural(len(review.blocking), 'blocking hole')}:\n{_listed(review.blocking)}{_beside_goal(run)}"
    )
    advice = "If they are real, amend the goal, or answer rereview with your decisions. If not, accept."
    answer = run.ask_person("holes", str(plan.version), text, advice)
    if answer.choice == "accept":
        return "none blocking"
    run.ledger.add(request.but(reason=f"{reason} {answer.text}".strip(), review=answer.choice == "rereview"))
    return "sent back"


def approval(state: RunState, run: Run) -> Literal["approved", "sent back"]:
    plan = run.ledger.latest(Plan)
    if not (run.options.approve_plan and "approval" in plan.gates):
        return "approved"
    steps = "\n".join(f"- {checkpoint.id}: {one_line(checkpoint.goal)}" for checkpoint in plan.checkpoints)
    text = f"Does this plan meet the goal?\n{steps}{_beside_goal(run)}"
    advice = f"Read it with `git show {run.board().started.branch}:.nextleg/plan.md`. To reject, say what to change."
    answer = run.ask_person("plan", str(plan.version), text, advice)
    if answer.choice == "approve":
        return "approved"
    run.ledger.add(
        PlanRequest(reason=f"The user rejected the plan. {answer.text}".strip(), review="review" in plan.gates)
    )
    return "sent back"


def _listed(findings: list[Finding]) -> str:
    return "\n".join(f"- {one_line(finding.in_full, 900)}" for finding in findings[:10])


def _beside_goal(run: Run) -> str:
    review = run.ledger.last(PlanReview)
    understood = f"\n\nAs a stranger understood the plan: {clip(review.restatement, 2000)}" if review else ""
    return f"\n\nThe goal: {clip(run.board().goal.outcome, 1000)}{understood}"
