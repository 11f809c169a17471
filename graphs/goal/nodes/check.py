"""Runs a checkpoint's checks, and the goal's final checks."""

from typing import Literal

from nextleg.graphs.goal.context import RunContext
from nextleg.graphs.goal.locked_tests import tests_in_question, unlocked_by_the_user, unlocked_for
from nextleg.graphs.goal.revision import unused_id
from nextleg.graphs.goal.state import RunState, attempt_of
from nextleg.orchestrator.contract.checks import Check, distinct
from nextleg.orchestrator.contract.evidence import Judgement, Problem, VerificationRequest
from nextleg.orchestrator.contract.goal import Checkpoint
from nextleg.orchestrator.contract.text import clip, digest, legible
from nextleg.orchestrator.ledger.activity import Activity
from nextleg.orchestrator.ledger.plans import Baseline, Plan, PlanImport, is_ticked
from nextleg.orchestrator.ledger.rounds import Attempt, Proved
from nextleg.orchestrator.ledger.snapshot import AMENDMENT, FINAL_REPAIR, RunSnapshot

from .rounds import close_round, generator_reply


def judge(run: RunContext, attempt: Attempt) -> Judgement:
    """Run the checkpoint's checks against this work. A second call for the same work runs nothing."""
    snapshot, name = run.snapshot(), attempt.checkpoint
    request = VerificationRequest(
        base=snapshot.started.base_tree,
        before=attempt.before,
        tree=attempt.tree,
        checks=snapshot.checks_of(name),
        earlier=distinct([*snapshot.checks_of(*snapshot.built_on(attempt)), *snapshot.regression_checks]),
        unlocked=unlocked_for(run, attempt),
        removable=unlocked_by_the_user(snapshot, name),
    )
    reopening = snapshot.reopening(name)
    since = request.base if snapshot.was_added(name, FINAL_REPAIR, AMENDMENT) else reopening and reopening.since
    if since and attempt.tree == attempt.before:
        # The work that was accepted before an amendment may meet the amended goal as it is.
        removable = unlocked_by_the_user(snapshot, *snapshot.needs)
        request = request.but(before=since, unlocked=snapshot.unlocked(*snapshot.needs), removable=removable)
    if (known := run.judged.get(name)) and known[0] == request:
        return known[1]
    judgement = run.verifier.judge(request)
    if request.tree == request.before and _may_be_true_already(run, snapshot, attempt):
        judgement = judgement.but(problems=[problem for problem in judgement.problems if problem.kind != "unproved"])
    if snapshot.was_added(name, FINAL_REPAIR) and not judgement.problems:
        final = run.verifier.judge(_final_request(snapshot, attempt.tree))
        judgement = final if final.problems else judgement
    run.judged[name] = (request, judgement)
    return judgement


def _may_be_true_already(run: RunContext, snapshot: RunSnapshot, attempt: Attempt) -> bool:
    """Say whether a checkpoint may pass with no change. Some checkpoint must make one, unless ticked."""
    if is_ticked(run.ledger, attempt.checkpoint):
        return True
    return run.options.plays("evaluator") and (attempt.tree != snapshot.started.base_tree or len(snapshot.to_do) > 1)


def checks(state: RunState, run: RunContext) -> Literal["passed", "locked tests", "failed"]:
    """Send the work back if a check fails, unless a locked test may be the reason."""
    attempt = attempt_of(state, run)
    judgement = judge(run, attempt)
    if tests_in_question(run, attempt, generator_reply(run, attempt), judgement):
        return "locked tests"
    if judgement.problems:
        close_round(run, attempt, "failed", judgement)
        return "failed"
    return "passed"


def refusals(run: RunContext, checks: list[Check], tree: str, checkpoint: str = "") -> list[Problem]:
    """Put each human check to the person. An answer holds for exactly this tree."""
    advice = f"Look at the work first: `nextleg diff {run.ledger.run}{' --attempt' * bool(checkpoint)}`."
    for check in (check for check in checks if check.human):
        answer = run.ask_person("human", digest(check.id, tree), check.label, advice, checkpoint)
        if answer.choice == "reject":
            return [Problem(kind="person", text=f"The user said no to: {check.label} {answer.text}".strip())]
    return []


def _final_request(snapshot: RunSnapshot, tree: str) -> VerificationRequest:
    base, names = snapshot.started.base_tree, list(snapshot.needs)
    earlier = snapshot.checks_of(*names)
    return VerificationRequest(
        base=base,
        before=base,
        tree=tree,
        checks=snapshot.final_checks,
        earlier=earlier,
        unlocked=snapshot.unlocked(*names),
        removable=unlocked_by_the_user(snapshot, *names),
        final=True,
    )


def final_checks(state: RunState, run: RunContext) -> Literal["proved", "failed"]:
    """Prove the whole goal on the accepted work, or else add a checkpoint that repairs it."""
    snapshot = run.snapshot()
    if snapshot.to_do:
        return "failed"
    run.ledger.add(Activity(role="final checks"))
    request = _final_request(snapshot, snapshot.tree)
    judgement = run.verifier.judge(request)
    if request.tree == request.base and run.ledger.last(PlanImport):  # Its ticks were all true.
        judgement = judgement.but(problems=[problem for problem in judgement.problems if problem.kind != "unproved"])
    if not (problems := judgement.problems or refusals(run, request.checks, snapshot.tree)):
        run.ledger.add(Proved(tree=snapshot.tree, judgement=judgement))
        return "proved"
    failures = "\n".join(f"- {legible(clip(problem.text, 1000))}" for problem in problems[:5])
    aim = f"The goal's final checks hold, with the outcome really met. When this checkpoint was added:\n\n{failures}"
    results = [r for r in judgement.results if r.outcome == "failed" and r.exam != "planted"]
    if results:  # The repair's first round is shown their output.
        run.ledger.add(Baseline(name=f"{FINAL_REPAIR}/{snapshot.tree}", results=results))
    run.ledger.add(plan_with_repair(snapshot, aim, "the final checks failed"))
    return "failed"


def plan_with_repair(snapshot: RunSnapshot, aim: str, why: str) -> Plan:
    """Return the plan with a last checkpoint added, which may change any file and must pass the final checks."""
    checks, plan = _final_request(snapshot, snapshot.tree).checks, snapshot.ledger.latest(Plan)
    repair = Checkpoint(id=unused_id(snapshot, FINAL_REPAIR), goal=aim, after=list(snapshot.needs), verify=checks)
    return plan.clarified(f"{repair.id} was added: {why}.", checkpoints=[*plan.checkpoints, repair])
