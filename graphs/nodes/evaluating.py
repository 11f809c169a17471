"""The evaluator's verdict, and the probes that outlive it."""

from ...agents.evaluator import EVALUATOR, criteria_for
from ...orchestrator.contract.evidence import Claim, Judgement
from ...orchestrator.contract.text import digest, one_line
from ...orchestrator.contract.verdict import Criterion, Grades, objections
from ...orchestrator.ledger.activity import Notice
from ...orchestrator.ledger.rounds import Attempt, Probe
from ..context import Run
from ..copies import submit
from .checking import judge, refusals
from .rounds import close_round, gate, handover_of

_MOST_PROBES = 5


@gate
def evaluator(run: Run, attempt: Attempt) -> str:
    judgement = judge(run, attempt)
    grades, problems = None, []
    if run.options.plays("evaluator"):
        criteria = criteria_of(run, attempt, judgement)
        grades = grade(run, attempt, judgement, criteria)
        problems = objections(criteria, grades)
        _keep_probes(run, attempt, grades)
    problems = problems or refusals(run, run.board().checks_of(attempt.checkpoint), attempt.tree, attempt.checkpoint)
    if problems:
        close_round(run, attempt, "rejected", judgement.but(problems=problems), grades=grades)
        return "failed"
    return "passed"


def criteria_of(run: Run, attempt: Attempt, judgement: Judgement) -> list[Criterion]:
    board = run.board()
    return criteria_for(board.goal, board.checkpoint(attempt.checkpoint).goal, judgement.rewritten_exam)


def grade(run: Run, attempt: Attempt, judgement: Judgement, criteria: list[Criterion]) -> Grades:
    name = f"evaluator-{attempt.round}-{digest(attempt.tree, criteria)[:8]}"
    if grades := run.caller.finished(EVALUATOR, name):
        return grades
    board = run.board()
    reopening = board.reopening(attempt.checkpoint)
    since = (reopening and reopening.since) or attempt.before
    if since == attempt.tree:  # Earlier checkpoints did this one's work, so their change is what there is to judge.
        since = board.started.base_tree
    return submit(
        run.caller,
        run.prover,
        run.checkout(f"copy-{run.desks.of(attempt.checkpoint)}"),
        Claim(base=board.started.base_tree, before=since, tree=attempt.tree, checks=[]),
        judgement,
        name,
        outcome=board.goal.outcome,
        checkpoint=attempt.checkpoint,
        round=attempt.round,
        later=[one_line(c.goal, 300) for c in board.to_do if c.id != attempt.checkpoint][:10],
        design=board.plan.design if board.plan else "",
        decisions=board.decisions_by_the_user[-10:],
        criteria=criteria,
    )


def _keep_probes(run: Run, attempt: Attempt, grades: Grades) -> None:
    """An opinion becomes evidence: a probe that really fails is a check from now on."""
    faults = [(fault.probe, fault.text) for fault in grades.findings if fault.probe and fault.severity == "blocking"]
    for command, text in faults[:_MOST_PROBES]:
        result = run.prover.probe(command.strip(), attempt.tree) if command.strip() else None
        if result and result.outcome == "failed":
            run.ledger.add(Probe(checkpoint=attempt.checkpoint, command=command.strip(), text=one_line(text, 500)))


@gate
def dispute(run: Run, attempt: Attempt) -> str:
    """A fresh evaluator keeps or retires each disputed probe. It is not told the generator's reasons."""
    disputed = [text.strip() for text in handover_of(run, attempt).disputed if text.strip()]
    probes = [
        p for p in run.board().probes(attempt.checkpoint) if any(t in p.command or p.command in t for t in disputed)
    ]
    if not (probes and run.options.plays("evaluator")):
        return "settled"
    aim = run.board().checkpoint(attempt.checkpoint).goal
    fair = "Judge this probe, not the work. It is fair: correct work would pass it, and it asks only for what"
    criteria = [
        Criterion(
            id=f"probe-{number}", text=f"{fair} this checkpoint promises.\nCheckpoint: {aim}\nProbe: {probe.command}"
        )
        for number, probe in enumerate(probes, 1)
    ]
    unfair = {grade.id for grade in grade(run, attempt, Judgement(), criteria).criteria if not grade.met}
    for criterion, probe in zip(criteria, probes, strict=True):
        if criterion.id in unfair:
            run.ledger.add(probe.but(retired=True), Notice(text=f"A disputed probe was retired: {probe.command}"))
    return "settled"
