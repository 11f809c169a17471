"""Grades the finished work against the user's own words, and turns what is missing into more work."""

from typing import Any, Literal

from nextleg.agents.evaluation import grade_change
from nextleg.agents.roles.evaluator import EVALUATOR, criteria_for, rubrics_of
from nextleg.graphs.goal.context import RunContext
from nextleg.graphs.goal.state import RunState
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.evidence import Judgement, VerificationRequest
from nextleg.orchestrator.contract.text import clip, digest, fenced, one_line, plural
from nextleg.orchestrator.contract.verdict import Criterion, Fault, Grades, Requirement, objections
from nextleg.orchestrator.ledger.evaluations import FinalEvaluation, ProvedRequirement
from nextleg.orchestrator.ledger.plans import PlanRequest
from nextleg.orchestrator.ledger.rounds import Evaluation, Probe, Proved
from nextleg.orchestrator.ledger.snapshot import RunSnapshot

from .check import plan_with_repair
from .evaluate import evaluator_context, failing_probes, keep_minor_findings

WHOLE_REQUEST = "whole-request"
"""Stands for the checkpoint in the call's brief."""
_MOST_REQUIREMENTS = 100


def final_evaluation(state: RunState, run: RunContext) -> Literal["nothing missing", "missing", "request changed"]:
    """Have a fresh evaluator judge the whole request. If its call fails, that is a caveat and stops nothing.

    A goal's rubrics are the exception: nothing else would hold the work to them.
    """
    snapshot = run.snapshot()
    if snapshot.to_do or snapshot.plan_request:
        return "missing"
    if not run.options.plays("evaluator"):
        return "nothing missing"
    request, last = digest(snapshot.users_words, *snapshot.goal.rubrics), run.ledger.last(FinalEvaluation)
    if last and last.request == request:
        if last.tree == snapshot.tree and not last.missing:
            return "nothing missing"
        if last.sent_to == "planner" and (
            last.tree == snapshot.tree or failing_probes(run, last.probes, snapshot.tree)
        ):
            _add_repair(run, last)  # The planner's checkpoints did not bring it.
            return "missing"
    record = FinalEvaluation(tree=snapshot.tree, request=request)
    try:
        criteria, grades = _graded_with_checkpoint(snapshot, last) or _grade(run, snapshot, last)
    except Halt as halt:
        if halt.state != "blocked" or snapshot.goal.rubrics:
            raise
        run.ledger.add(record.but(caveats=[f"The whole request was not judged: {halt.reason}"]))
        return "nothing missing"
    if run.snapshot().users_words != snapshot.users_words:
        return "request changed"
    record = _with_findings(run, record, criteria, grades)
    if record.missing:
        _ask_for_more(run, record)
        return "missing"
    run.ledger.add(record)
    return "nothing missing"


def _graded_with_checkpoint(
    snapshot: RunSnapshot, last: FinalEvaluation | None
) -> tuple[list[Criterion], Grades] | None:
    """Find the evaluation of a plan's only checkpoint, if that has graded these words on this tree."""
    for evaluation in reversed(snapshot.ledger.all(Evaluation, after=last.seq if last else 0, last=10)):
        graded = {grade.id for grade in evaluation.grades.criteria if grade.evidence.strip() or not grade.met}
        covers_request = any(c.text == snapshot.users_words and c.id in graded for c in evaluation.criteria)
        covers_request &= all(rubric in evaluation.criteria for rubric in rubrics_of(snapshot.goal))
        if len(snapshot.checkpoints) == 1 and evaluation.tree == snapshot.tree and covers_request:
            return evaluation.criteria, evaluation.grades
    return None


def _grade(run: RunContext, snapshot: RunSnapshot, last: FinalEvaluation | None) -> tuple[list[Criterion], Grades]:
    criteria = [*criteria_for(snapshot.goal, snapshot.users_words), *rubrics_of(snapshot.goal)]
    base = snapshot.started.base_tree
    name = f"{EVALUATOR.name}-{WHOLE_REQUEST}-{digest(snapshot.tree, criteria, last and last.seq)[:8]}"
    proved = run.ledger.get(Proved, snapshot.tree)
    # It gets no design: what the plan left out is what it has to find.
    fields: dict[str, Any] = evaluator_context(snapshot) | {"design": "", "decisions": []}
    return criteria, grade_change(
        run.caller,
        run.verifier,
        run.checkout("copy-0"),
        VerificationRequest(base=base, before=base, tree=snapshot.tree, checks=[]),
        proved.judgement if proved else Judgement(),
        name,
        checkpoint=WHOLE_REQUEST,
        round=snapshot.rounds,
        criteria=criteria,
        request_criterion=criteria[0].id,
        is_final=True,
        missed_before=last.missing if last else [],
        **fields,
    )


def _with_findings(
    run: RunContext, record: FinalEvaluation, criteria: list[Criterion], grades: Grades
) -> FinalEvaluation:
    """Fill in what is missing, and what proves each requirement."""
    snapshot = run.snapshot()
    keep_minor_findings(run, WHOLE_REQUEST, grades)
    unmet = [requirement for requirement in grades.requirements if not requirement.met]
    named = [c.but(text="the user's request") if c.text == snapshot.users_words else c for c in criteria]
    missing = [clip(f"{requirement.text} {requirement.evidence}".strip(), 2000) for requirement in unmet]
    missing += [problem.text for problem in objections(named, grades)]
    faults = [Fault(severity="blocking", text=requirement.text, probe=requirement.probe) for requirement in unmet]
    listed = grades.requirements[:_MOST_REQUIREMENTS] or [Requirement(text=snapshot.request, met=not missing)]
    requirements = [_prove(run, snapshot, requirement) for requirement in listed]
    unconfirmed = [
        f"The evaluator's test or probe could not be confirmed in a clean checkout, for: {proved.text}"
        for claimed, proved in zip(listed, requirements, strict=True)
        if proved.proof == "evaluator" and (claimed.test or claimed.probe)
    ]
    failing = failing_probes(run, [*grades.findings, *faults], snapshot.tree)
    by_id = {grade.id: grade for grade in grades.criteria}
    rubrics = zip(snapshot.goal.rubrics, rubrics_of(snapshot.goal), strict=True)
    scores = [f"{criterion.describe_score(by_id[criterion.id])}: {rubric.text}" for rubric, criterion in rubrics]
    return record.but(requirements=requirements, scores=scores, missing=missing, probes=failing, caveats=unconfirmed)


def _prove(run: RunContext, snapshot: RunSnapshot, requirement: Requirement) -> ProvedRequirement:
    """Check the proof that the evaluator names, and fall back on its word."""
    proved = ProvedRequirement(text=one_line(requirement.text, 400), proof="evaluator")
    if not requirement.met:
        return proved.but(proof="missing")
    checks = [*snapshot.goal.verify, *snapshot.checks_of(*snapshot.needs)]
    if requirement.test and run.verifier.has_passed(requirement.test, checks, snapshot.tree):
        return proved.but(proof="test", by=requirement.test)

    def passes(command: str, tree: str) -> bool:
        return (result := run.verifier.probe(command, tree)) is not None and result.outcome == "passed"

    if (probe := (requirement.probe or "").strip()) and passes(probe, snapshot.tree):
        return proved.but(proof="probe", by=probe, held_before=passes(probe, snapshot.started.base_tree))
    return proved


def _ask_for_more(run: RunContext, record: FinalEvaluation) -> None:
    """Send what is missing to the planner if the plan is its own, and else to a repair checkpoint."""
    snapshot, earlier = run.snapshot(), run.ledger.all(FinalEvaluation, last=10)
    if any(past.request == record.request and _progress(past) == _progress(record) for past in earlier):
        record = record.but(stalls=earlier[-1].stalls + 1)
    if snapshot.plan and snapshot.plan.author == "planner" and run.options.plays("planner"):
        probes = [f"A check for: {fault.text}\n{fenced(fault.probe or '')}" for fault in record.probes]
        reason = "The work lacks part of the user's request. Add checkpoints for it, and keep those that have passed."
        request = PlanRequest(reason="\n\n".join([reason, _listed(record.missing), *probes]))
        run.ledger.add(record.but(sent_to="planner"), request)
    else:
        _add_repair(run, record)
    # The work is on record first, so that `resume` goes on with it.
    if record.stalls and record.stalls % run.options.patience == 0:
        tries = plural(record.stalls, "attempt")
        raise Halt(
            "blocked", f"{tries} in a row came no nearer to the whole request: {one_line(record.missing[0], 600)}"
        )


def _progress(record: FinalEvaluation) -> object:
    """Measure an evaluation by the requirements that are met, or with none listed by what it says is missing."""
    return sum(requirement.proof != "missing" for requirement in record.requirements) or record.missing


def _add_repair(run: RunContext, record: FinalEvaluation) -> None:
    aim = f"The work does all that the user asked for. When this checkpoint was added:\n\n{_listed(record.missing)}"
    plan = plan_with_repair(run.snapshot(), aim, "part of the request was missing")
    probes = [
        Probe(checkpoint=plan.checkpoints[-1].id, command=fault.probe, text=fault.text) for fault in record.probes
    ]
    run.ledger.add(
        record.but(sent_to="repair"), plan, *(probe for probe in probes if not run.ledger.get(Probe, probe.key()))
    )


def _listed(texts: list[str]) -> str:
    return "\n".join("- " + text.replace("\n", "\n  ") for text in texts[:30])
