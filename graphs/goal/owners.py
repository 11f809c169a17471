"""Calls the initializer or the planner afresh, about something that it wrote. `ledger/decisions.py` says when."""

from collections.abc import Callable
from typing import TypeVar

from nextleg.agents.diffs import fit_diff
from nextleg.agents.evaluation import prepare_copy
from nextleg.agents.roles.initializer import INITIALIZER, InitializerInput, InitializerReply
from nextleg.agents.roles.planner import PLANNER, PlannerInput, PlannerReply
from nextleg.orchestrator.contract.checks import visible
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.evidence import CheckResult, Problem
from nextleg.orchestrator.contract.paths import outline
from nextleg.orchestrator.contract.text import clip, fenced, one_line
from nextleg.orchestrator.handoff.files import plan_documents
from nextleg.orchestrator.handoff.guidance import guidance_for, lessons
from nextleg.orchestrator.ledger.decisions import OwnerDecision
from nextleg.orchestrator.ledger.plans import Contract, PlanImport, PlanRequest
from nextleg.orchestrator.ledger.rounds import Attempt
from nextleg.orchestrator.ledger.snapshot import RunSnapshot

from .context import RunContext

_DIFF_CHARACTERS = 30_000
Reply = TypeVar("Reply")


def planner_input(run: RunContext, snapshot: RunSnapshot, request: PlanRequest) -> PlannerInput:
    goal = snapshot.goal
    inputs = PlannerInput(
        proposal=plan_documents(snapshot)["proposal.md"],
        files=outline(run.store.entries(snapshot.tree)),
        request=snapshot.reworded_request,
        failing=[result.label for result in snapshot.on_base if result.outcome == "failed"],
        baseline=[result.but(output=clip(result.output, 1500)) for result in snapshot.on_base if not result.hidden],
        setup=goal.setup,
        max_diff_lines=goal.constraints.max_diff_lines,
        protected=goal.constraints.protected,
        guidance=guidance_for(run.guidance, []),
        briefing=run.briefing,
        design=snapshot.plan.design if snapshot.plan else "",
        checkpoints=[checkpoint.but(verify=visible(checkpoint.verify)) for checkpoint in snapshot.checkpoints],
        guesses=(snapshot.plan or run.ledger.latest(Contract)).guesses,
        passed=list(snapshot.passed),
        reason=request.reason,
        findings=request.findings,
        restatement=request.restatement,
        decisions=snapshot.decisions[-50:],
        earlier_decisions=lessons(run.ledger, "decision"),
        abandoned=lessons(run.ledger, "abandoned"),
    )
    return _with_imported_plan(snapshot, inputs)


def _with_imported_plan(snapshot: RunSnapshot, request: PlannerInput) -> PlannerInput:
    """Bind the planner to the steps of an imported plan, unless the user has had a say since."""
    imported = snapshot.ledger.last(PlanImport)
    if not imported or imported.goal.outcome != snapshot.goal.outcome or snapshot.goal.checkpoints:
        return request
    if snapshot.plan and snapshot.decisions_by_the_user:
        return request
    steps = [step.but(verify=[check for check in step.verify if not check.human]) for step in imported.goal.checkpoints]
    return request.but(steps=steps, ticked=imported.ticked, documents=imported.documents)


def call_planner(run: RunContext, request: PlannerInput, name: str, worker: int = 0, subject: str = "") -> PlannerReply:
    """Get a whole plan. The planner works in a disposable copy of the accepted work."""
    if reply := run.caller.finished(PLANNER, name):
        return reply
    tree = run.snapshot().tree
    copy = prepare_copy(run.checkout(f"copy-{worker}"), tree)
    return run.caller_in(copy, tree, "planner").ask(PLANNER, request, name=name, cwd=copy.path, subject=subject)


def planner_call(decision: OwnerDecision) -> str:
    return f"planner-{decision.name}"


def ask_planner(run: RunContext, decision: OwnerDecision, reason: str, worker: int) -> PlannerReply | None:
    """Get a revised plan, or record that the planner failed."""
    request, name = planner_input(run, run.snapshot(), PlanRequest(reason=reason)), planner_call(decision)
    return _or_failure(run, decision, "planner", lambda: call_planner(run, request, name, worker, decision.checkpoint))


def ask_initializer(run: RunContext, decision: OwnerDecision, problem: str, worker: int = 0) -> InitializerReply | None:
    """Get a revised contract, or record that the initializer failed. `problem` holds facts, and no agent's words."""
    snapshot = run.snapshot()
    base = snapshot.started.base_tree
    # Only its own questions are shown: another may quote a generator.
    answers = [
        f"{question.text}\nAnswer: {answer.text}" for question, answer in snapshot.exchanges
        if answer and question.kind == "contract"
    ]  # fmt: skip
    answers += [text for text in snapshot.decisions_by_the_user if not any(each.endswith(text) for each in answers)]
    request = InitializerInput(
        request=snapshot.request,
        files=outline(run.store.entries(base)),
        answers=answers,
        contract=snapshot.goal.model_dump_json(include={*InitializerReply.model_fields}, exclude_defaults=True),
        problem=problem,
    )

    def call() -> InitializerReply:
        copy, name = prepare_copy(run.checkout(f"copy-{worker}"), base), f"initializer-{decision.name}"
        caller = run.caller_in(copy, base, "planner")
        reply = caller.ask(INITIALIZER, request, name=name, cwd=copy.path, subject=decision.checkpoint)
        if reply.questions:
            raise Halt("blocked", f"it asks: {' '.join(reply.questions)}")
        return reply

    return _or_failure(run, decision, "initializer", call)


def _or_failure(run: RunContext, decision: OwnerDecision, owner: str, call: Callable[[], Reply]) -> Reply | None:
    try:
        return call()
    except Halt as halt:
        if halt.state != "blocked":
            raise
        text = f"The {owner} was asked about the {decision.about} and decided nothing: {one_line(halt.reason, 400)}"
        run.ledger.add(decision.but(text=text, failed=True))
        return None


def failures_text(problems: list[Problem], results: list[CheckResult]) -> str:
    """Describe why work was not accepted, with the failing tests and what the checks printed."""
    parts = [clip(problem.text, 2000) for problem in problems[:10]]
    for result in [result for result in results if result.outcome == "failed" and result.exam != "planted"][:3]:
        parts += [f"Failing tests: {', '.join(result.failing)}"] if result.failing else []
        parts += [f"`{one_line(result.label)}` printed:\n\n{fenced(result.output)}"] if result.output else []
    return "\n\n".join(parts)


def diff_text(run: RunContext, attempt: Attempt, first: list[str]) -> str:
    """Show the work's diff with these files first, so that a long diff does not crowd them out."""
    part = run.store.overlay(attempt.before, attempt.tree, first)
    diffs = [run.store.diff(attempt.before, part), run.store.diff(part, attempt.tree)]
    text = "\n".join(fit_diff(diff, _DIFF_CHARACTERS) for diff in diffs if diff)
    return f"The work so far, which is not in your copy:\n\n{fenced(text)}" if text else "The work changes nothing yet."
