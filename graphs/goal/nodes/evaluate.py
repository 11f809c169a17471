"""Has the evaluator grade the work, and keeps its probes as checks."""

from typing import Any, Literal

from nextleg.agents.evaluation import grade_change
from nextleg.agents.roles.evaluator import EVALUATOR, EvaluatorInput, criteria_for, rubrics_of
from nextleg.agents.roles.role import Role
from nextleg.graphs.goal.context import RunContext
from nextleg.graphs.goal.state import RunState, attempt_of
from nextleg.orchestrator.contract.evidence import Judgement, VerificationRequest
from nextleg.orchestrator.contract.text import clip, digest, one_line
from nextleg.orchestrator.contract.verdict import REQUEST, Criterion, Fault, Grades
from nextleg.orchestrator.ledger.activity import Notice
from nextleg.orchestrator.ledger.evaluations import MinorFinding, Settled, open_findings
from nextleg.orchestrator.ledger.rounds import Attempt, Evaluation, Opened, Probe
from nextleg.orchestrator.ledger.snapshot import RunSnapshot

from .check import judge, refusals
from .rounds import close_round, generator_reply

_MOST_PROBES = 10
_UNCHANGED = "Nothing was changed for this checkpoint. It is met only if you find that it is already true."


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
        state: The state that your node was given.
        run: The context that your node was given.
        role: The evaluator, or a role like it with another name and prompt.
        criteria: What it grades. By default the checkpoint's goal, the rules and the non-goals, and for a plan's
            only checkpoint the whole request and the rubrics.
    """
    snapshot, attempt = run.snapshot(), attempt_of(state, run)
    judgement = judge(run, attempt)
    if not criteria:
        aim = snapshot.checkpoint(attempt.checkpoint).goal
        criteria = criteria_for(snapshot.goal, aim, judgement.rewritten_exam)
        if len(snapshot.checkpoints) == 1 and aim != snapshot.users_words:  # This call is the final evaluation too.
            criteria.insert(1, Criterion(id=REQUEST, text=snapshot.users_words))
        criteria += rubrics_of(snapshot.goal) if len(snapshot.checkpoints) == 1 else []
    grades = _grade(state, run, role, judgement, criteria)
    where = {"checkpoint": attempt.checkpoint, "round": attempt.round, "tree": attempt.tree}
    return Evaluation(role=role.name, criteria=criteria, grades=grades, **where)


def decide(state: RunState, run: RunContext, evaluation: Evaluation | None) -> Literal["passed", "failed"]:
    """Send the work back if the evaluation objects, or if a person says no to a `human` check.

    Args:
        state: The state that your node was given.
        run: The context that your node was given.
        evaluation: What `evaluate` returned, or None to ask only the `human` checks.
    """
    attempt = attempt_of(state, run)
    if evaluation:
        run.ledger.add(evaluation)
        keep_minor_findings(run, attempt.checkpoint, evaluation.grades)
        for fault in failing_probes(run, evaluation.grades.findings, attempt.tree):
            run.ledger.add(Probe(checkpoint=attempt.checkpoint, command=fault.probe, text=fault.text))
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
    snapshot = run.snapshot()
    reopening = snapshot.reopening(attempt.checkpoint)
    since = (reopening and reopening.since) or attempt.before
    if since == attempt.tree:  # Earlier checkpoints did this one's work, so their change is what there is to judge.
        since = snapshot.started.base_tree
    if attempt.tree == attempt.before:
        judgement = judgement.but(caveats=[*judgement.caveats, _UNCHANGED])
    whole = [criterion.id for criterion in criteria if criterion.text == snapshot.users_words]
    present = {attempt.checkpoint, *snapshot.built_on(attempt)}
    return grade_change(
        run.caller,
        run.verifier,
        run.checkout(f"copy-{state['worker']}"),
        VerificationRequest(base=snapshot.started.base_tree, before=since, tree=attempt.tree, checks=[]),
        judgement,
        name,
        role,
        checkpoint=attempt.checkpoint,
        round=attempt.round,
        later=[one_line(c.goal, 300) for c in snapshot.checkpoints if c.id not in present][:10],
        criteria=criteria,
        request_criterion=next(iter(whole), "") if len(snapshot.checkpoints) == 1 else "",
        **evaluator_context(snapshot),
        **_last_rejection(run, attempt, criteria),
    )


def _last_rejection(run: RunContext, attempt: Attempt, criteria: list[Criterion]) -> dict[str, Any]:
    """Return what a second look is told: why the last evaluators of these criteria objected, and to which tree."""
    start = run.snapshot().fresh_start(attempt.checkpoint)
    earlier = [
        each
        for each in run.ledger.all(Evaluation, attempt.checkpoint, after=start, last=10)
        if each.round < attempt.round and each.criteria == criteria
    ]
    objecting = [each for each in earlier if each.round == earlier[-1].round and each.objections]
    if not (objecting and run.store.has(objecting[0].tree)):
        return {}
    return {
        "rejected_tree": objecting[0].tree,
        "rejected_for": [problem.text for each in objecting for problem in each.objections][:30],
        "earlier_requirements": objecting[0].grades.requirements[:30],
    }


def evaluator_context(snapshot: RunSnapshot) -> dict[str, Any]:
    """Return the fields of an `EvaluatorInput` that are about the run, and not about one change."""
    return {
        "outcome": snapshot.goal.outcome,
        "request": snapshot.reworded_request,
        "design": snapshot.plan.design if snapshot.plan else "",
        "read_first": snapshot.goal.read_first,
        "guesses": snapshot.plan.guesses if snapshot.plan else [],
        "decisions": snapshot.decisions_by_the_user[-50:],
        "baseline": [result for result in snapshot.on_base if not result.hidden],
        "open_findings": open_findings(snapshot.ledger),
    }


def failing_probes(run: RunContext, faults: list[Fault], tree: str) -> list[Fault]:
    """Keep the blocking faults whose probe really fails on `tree`. Such a probe is evidence, and becomes a check."""
    probed = {probe: f for f in faults if f.severity == "blocking" and (probe := (f.probe or "").strip())}
    return [
        fault.but(probe=probe, text=one_line(fault.text, 500))
        for probe, fault in list(probed.items())[:_MOST_PROBES]
        if (result := run.verifier.probe(probe, tree)) and result.outcome == "failed"
    ]


def keep_minor_findings(run: RunContext, checkpoint: str, grades: Grades) -> None:
    """Close the minor findings that the evaluator found gone, and hand on its new ones."""
    for point in open_findings(run.ledger).keys() & grades.settled:
        run.ledger.add(Settled(point=point))
    for fault in grades.findings:
        if fault.severity == "minor" and fault.text.strip():
            run.ledger.add(MinorFinding(checkpoint=checkpoint, text=clip(fault.text.strip(), 1500)))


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
