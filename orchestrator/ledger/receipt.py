"""Make the receipt: what was proved, by which command on which commit, and what was not."""

from nextleg.orchestrator.contract.evidence import Judgement
from nextleg.orchestrator.contract.guesses import Guess, riskiest_first
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.text import one_line, plural

from .activity import Configured
from .decisions import OwnerDecision
from .evaluations import FinalEvaluation, ProvedRequirement, open_findings
from .ledger import Record
from .reviews import Triaged
from .rounds import Commit, LeftOut, Proved, Round
from .snapshot import RunSnapshot

FINAL = "final checks"
_ALREADY_TRUE = "it was already true, and nothing was changed for it."
_NOT_RED = "none of its checks failed without the work."


class ProvedCheck(Model):
    checkpoint: str
    commit: str | None
    """None inside the very commit that it is about."""
    check: str
    outcome: str
    tests: int | None = None
    figure: float | None = None
    log: str = ""
    detects: list[str] = []
    """What the check was seen to fail on."""

    @property
    def summary(self) -> str:
        facts = [self.outcome, *([plural(self.tests, "test")] if self.tests else [])]
        facts += [f"figure {self.figure:g}"] if self.figure is not None else []
        return ", ".join(facts) + (f"; detects {', '.join(self.detects)}" if self.detects else "")


class Receipt(Record, kind="receipt"):
    requirements: list[ProvedRequirement] = []
    """What the user asked for, as the final evaluation listed it."""
    proved: list[ProvedCheck] = []
    known_gaps: list[str] = []
    evaluator_alone: list[str] = []
    """What no check proves."""
    caveats: list[str] = []
    not_proved: list[str] = []
    """Checkpoints that have not passed, each with its last failure."""
    decisions: list[str] = []
    """What the initializer and the planner settled in place of the user, and which agents took over."""
    guesses: list[Guess] = []
    """What was chosen where the request is silent, riskiest first."""
    open_findings: list[str] = []
    """The evaluators' minor findings that none of them has since found gone."""


def make_receipt(snapshot: RunSnapshot) -> Receipt:
    rounds = [r for milestone in snapshot.passed.values() if (r := snapshot.ledger.get(Round, str(milestone.round)))]
    judged = _judgements(snapshot, rounds)
    # The final checks run every earlier one again, so once they hold, only their results are current.
    current = judged[-1:] if judged and judged[-1][0] == FINAL else judged
    options = snapshot.ledger.latest(Configured).options
    caveats = [caveat for _, _, judgement in judged for caveat in judgement.caveats]
    caveats += [f"{name} {m.why}" for name, m in snapshot.passed.items() if m.round is None]
    if snapshot.missing_hidden_checks:
        caveats.append(f"The run was adopted without {plural(snapshot.missing_hidden_checks, 'hidden check')}.")
    if options.plays("evaluator"):
        caveats += [f"{r.checkpoint} was accepted with no evaluator." for r in rounds if not r.grades]
    changed_tests = sorted({path for _, _, judgement in judged for path in judgement.rewritten_exam})
    if changed_tests and not options.plays("evaluator"):
        caveats.append(f"No evaluator saw the changes to these tests: {', '.join(changed_tests)}")
    final = next((each for each in snapshot.ledger.all(FinalEvaluation, last=1) if each.tree == snapshot.tree), None)
    graded = _evaluator_alone(snapshot, rounds, judged) if options.plays("evaluator") else []
    if final:
        caveats += final.caveats
    elif options.plays("evaluator") and judged and judged[-1][0] == FINAL:
        caveats.append("The whole request has not been judged.")
    caveats += _left_out(snapshot, rounds)
    caveats += [triaged.caveat for triaged in snapshot.ledger.all(Triaged, last=1) if triaged.caveat]
    caveats += [f"The {slot} was switched off." for slot in options.switched_off]
    return Receipt(
        requirements=final.requirements if final else [],
        decisions=[decision.text for decision in snapshot.ledger.all(OwnerDecision) if not decision.failed],
        guesses=_guesses(snapshot),
        open_findings=list(open_findings(snapshot.ledger).values()),
        proved=[
            *(check for entry in current for check in _proved_checks(snapshot, *entry)),
            *_approvals(snapshot, judged),
        ],
        known_gaps=list(dict.fromkeys(gap for _, _, judgement in current for gap in judgement.gaps)),
        evaluator_alone=graded + (final.scores if final else []),
        caveats=list(dict.fromkeys(caveats)),
        not_proved=[_not_proved(snapshot, checkpoint.id) for checkpoint in snapshot.to_do],
    )


def _guesses(snapshot: RunSnapshot) -> list[Guess]:
    """Gather the guesses of the plan, and those of the generators whose work was accepted."""
    sources = [snapshot.plan, *(snapshot.ledger.last(Round, checkpoint) for checkpoint in snapshot.passed)]
    return riskiest_first(guess for source in sources if source for guess in source.guesses)


def _left_out(snapshot: RunSnapshot, accepted: list[Round]) -> list[str]:
    """Name the files that no commit holds. One that a change to `.gitignore` let in later is no longer missing."""
    committed = {path for round_ in accepted for path in round_.changed}
    records = [r.but(paths=[path for path in r.paths if path not in committed]) for r in snapshot.ledger.all(LeftOut)]
    return [record.text for record in records if record.paths]


def _judgements(snapshot: RunSnapshot, rounds: list[Round]) -> list[tuple[str, str, Judgement]]:
    judged = [(round_.checkpoint, round_.tree, round_.judgement) for round_ in rounds]
    if not snapshot.to_do and (final := snapshot.ledger.get(Proved, snapshot.tree)):
        judged.append((FINAL, final.tree, final.judgement))
    return judged


def _proved_checks(snapshot: RunSnapshot, name: str, tree: str, judgement: Judgement) -> list[ProvedCheck]:
    names = list(snapshot.needs) if name == FINAL else [name]
    owners = {check.id: owner for owner in reversed(names) for check in snapshot.checks_of(owner)}
    results = {r.check: r for r in judgement.results if r.exam == "current" and r.tree == tree}
    commit = _commit_of(snapshot, tree)
    proved = [
        ProvedCheck(
            checkpoint=owners.get(r.check, FINAL),
            commit=commit,
            check=r.label,
            outcome=r.outcome,
            tests=r.tests,
            figure=r.figure,
            log=r.log,
            detects=r.detects,
        )
        for r in results.values()
        if name == FINAL or r.check in owners
    ]
    return sorted(proved, key=lambda check: check.checkpoint == FINAL)


def _approvals(snapshot: RunSnapshot, judged: list[tuple[str, str, Judgement]]) -> list[ProvedCheck]:
    return [
        ProvedCheck(
            checkpoint=name, commit=_commit_of(snapshot, tree), check=check.label, outcome="approved by a person"
        )
        for name, tree, _ in judged
        for check in (snapshot.final_checks if name == FINAL else snapshot.checkpoint(name).verify)
        if check.human
    ]


def _commit_of(snapshot: RunSnapshot, tree: str) -> str | None:
    return next((record.commit for record in snapshot.ledger.all(Commit, tree, first=1)), None)


def _evaluator_alone(snapshot: RunSnapshot, rounds: list[Round], judged: list[tuple[str, str, Judgement]]) -> list[str]:
    if not judged:
        return []
    unproved = [round_ for round_ in rounds if not round_.judgement.was_red]
    rewritten = sorted({path for _, _, judgement in judged for path in judgement.rewritten_exam})
    return [
        *(f"Checkpoint {r.checkpoint}: {_ALREADY_TRUE if r.tree == r.before else _NOT_RED}" for r in unproved),
        *(f"Rule: {rule}" for rule in snapshot.goal.constraints.rules),
        *(f"Non-goal: {non_goal}" for non_goal in snapshot.goal.non_goals),
        *([f"No test was weakened in: {', '.join(rewritten)}"] if rewritten else []),
    ]


def _not_proved(snapshot: RunSnapshot, checkpoint: str) -> str:
    failed = [round_ for round_ in snapshot.recent_rounds(checkpoint, 1) if round_.problems]
    if failed:
        return f"{checkpoint}: round {failed[0].number}: {one_line(failed[0].problems[0].text, 300)}"
    attempt = snapshot.attempt(checkpoint)
    if attempt is None:
        return f"{checkpoint}: not started"
    return (
        f"{checkpoint}: round {attempt.round} {'awaits judging' if attempt.stage == 'handed-in' else 'is unfinished'}"
    )
