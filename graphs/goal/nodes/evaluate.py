"""Has the evaluator grade the work, and keeps its probes as checks."""

from typing import Literal

from nextleg.agents.evaluation import grade_change
from nextleg.agents.roles.evaluator import EVALUATOR, EvaluatorInput, criteria_for
from nextleg.agents.roles.role import Role
from nextleg.graphs.goal.context import RunContext
from nextleg.graphs.goal.state import RunState, attempt_of
from nextleg.orchestrator.contract.evidence import Judgement, VerificationRequest
from nextleg.orchestrator.contract.text import digest, one_line
from nextleg.orchestrator.contract.verdict import Criterion, Grades
from nextleg.orchestrator.ledger.activity import Notice
from nextleg.orchestrator.ledger.rounds import Attempt, Evaluation, Opened, Probe

from .check import judge, refusals
from .rounds import close_round, generator_reply

_MOST_PROBES = 5


def evaluator(state: RunState, run: RunContext) -> Literal["passed", "failed"]:
    return decide(state, run, evaluate(state, run) if run.options.plays("evaluator") else None)


def evaluate(
    state: RunState,
    run: RunContext,
    role: Role[EvaluatorInput, Grades] = EVALUATOR,
    criteria: list[Criterion] | None = None,
) -> Evaluation:
    """Have a role grade the checkpoint's work in a disposable copy. The call is made once for each role and tree.

    Args:
        role: The evaluator, or a role like it with another name and prompt.
        criteria: What it grades. By default the checkpoint's goal, the rules and the non-goals.
    """
    snapshot, attempt = run.snapshot(), attempt_of(state, run)
    judgement = judge(run, attempt)
    criteria = criteria or criteria_for(
        snapshot.goal, snapshot.checkpoint(attempt.checkpoint).goal, judgement.rewritten_exam
    )
    grades = _grade(state, run, role, judgement, criteria)
    where = {"checkpoint": attempt.checkpoint, "round": attempt.round, "tree": attempt.tree}
    return Evaluation(role=role.name, criteria=criteria, grades=grades, **where)


def decide(state: RunState, run: RunContext, evaluation: Evaluation | None) -> Literal["passed", "failed"]:
    """Send the work back if the evaluation objects, or if a person says no to a `human` check."""
    attempt = attempt_of(state, run)
    if evaluation:
        run.ledger.add(evaluation)
        _keep_probes(run, attempt, evaluation.grades)
    checks = run.snapshot().checks_of(attempt.checkpoint)
    if problems := (evaluation and evaluation.objections) or refusals(run, checks, attempt.tree, attempt.checkpoint):
        judgement = judge(run, attempt).but(problems=problems)
        close_round(run, attempt, "rejected", judgement, grades=grades_of(run, attempt))
        return "failed"
    return "passed"


def grades_of(run: RunContext, attempt: Attempt) -> Grades | None:
    """Return all roles' grades of this work, merged."""
    recent = run.ledger.all(Evaluation, attempt.checkpoint, after=run.ledger.latest(Opened, attempt.checkpoint).seq)
    by_role = {each.role: each.grades for each in recent if each.tree == attempt.tree}
    criteria = [grade for grades in by_role.values() for grade in grades.criteria]
    findings = [fault for grades in by_role.values() for fault in grades.findings]
    return Grades(criteria=criteria, findings=findings) if by_role else None


def _grade(
    state: RunState,
    run: RunContext,
    role: Role[EvaluatorInput, Grades],
    judgement: Judgement,
    criteria: list[Criterion],
) -> Grades:
    attempt = attempt_of(state, run)
    name = f"{role.name}-{attempt.round}-{digest(attempt.tree, criteria)[:8]}"
    if grades := run.caller.finished(role, name):
        return grades
    snapshot = run.snapshot()
    reopening = snapshot.reopening(attempt.checkpoint)
    since = (reopening and reopening.since) or attempt.before
    if since == attempt.tree:  # Earlier checkpoints did this one's work, so their change is what there is to judge.
        since = snapshot.started.base_tree
    return grade_change(
        run.caller,
        run.verifier,
        run.checkout(f"copy-{state['worker']}"),
        VerificationRequest(base=snapshot.started.base_tree, before=since, tree=attempt.tree, checks=[]),
        judgement,
        name,
        role,
        outcome=snapshot.goal.outcome,
        checkpoint=attempt.checkpoint,
        round=attempt.round,
        later=[one_line(c.goal, 300) for c in snapshot.to_do if c.id != attempt.checkpoint][:10],
        design=snapshot.plan.design if snapshot.plan else "",
        decisions=snapshot.decisions_by_the_user[-10:],
        criteria=criteria,
    )


def _keep_probes(run: RunContext, attempt: Attempt, grades: Grades) -> None:
    """Keep each probe that really fails as a check, which turns the evaluator's opinion into evidence."""
    faults = [(fault.probe, fault.text) for fault in grades.findings if fault.probe and fault.severity == "blocking"]
    for command, text in faults[:_MOST_PROBES]:
        result = run.verifier.probe(command.strip(), attempt.tree) if command.strip() else None
        if result and result.outcome == "failed":
            run.ledger.add(Probe(checkpoint=attempt.checkpoint, command=command.strip(), text=one_line(text, 500)))


def dispute(state: RunState, run: RunContext) -> Literal["settled"]:
    """Have a fresh evaluator keep or retire each disputed probe. It is not told the generator's reasons."""
    attempt = attempt_of(state, run)
    disputed = [text.strip() for text in generator_reply(run, attempt).disputed if text.strip()]
    probes = [
        p for p in run.snapshot().probes(attempt.checkpoint) if any(t in p.command or p.command in t for t in disputed)
    ]
    if not (probes and run.options.plays("evaluator")):
        return "settled"
    aim = run.snapshot().checkpoint(attempt.checkpoint).goal
    fair = "Judge this probe, not the work. It is fair: correct work would pass it, and it asks only for what"
    criteria = [
        Criterion(
            id=f"probe-{number}", text=f"{fair} this checkpoint promises.\nCheckpoint: {aim}\nProbe: {probe.command}"
        )
        for number, probe in enumerate(probes, 1)
    ]
    unfair = {grade.id for grade in _grade(state, run, EVALUATOR, Judgement(), criteria).criteria if not grade.met}
    for criterion, probe in zip(criteria, probes, strict=True):
        if criterion.id in unfair:
            run.ledger.add(probe.but(retired=True), Notice(text=f"A disputed probe was retired: {probe.command}"))
    return "settled"
