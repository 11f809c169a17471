"""Sum a run up for a person who comes back to it: what was asked for, what was decided, and what to look at first."""

from dataclasses import dataclass

from nextleg.orchestrator.contract.guesses import Guess
from nextleg.orchestrator.contract.text import one_line, plural
from nextleg.orchestrator.ledger.decisions import OwnerDecision
from nextleg.orchestrator.ledger.evaluations import ProvedRequirement
from nextleg.orchestrator.ledger.receipt import Receipt
from nextleg.orchestrator.ledger.rounds import Proved, Round
from nextleg.orchestrator.ledger.snapshot import RunSnapshot

MOST_POINTERS = 5


@dataclass(frozen=True)
class Pointer:
    """One kind of thing that deserves a look."""

    what: str
    first: str
    more: int
    """How many others there are of its kind."""
    anchor: str
    """The id of the part of the page that tells the rest."""


@dataclass(frozen=True)
class Overview:
    request: str
    is_request_long: bool
    """Whether it says more than the run's heading."""
    requirements: list[ProvedRequirement]
    """The missing ones first."""
    guesses: list[Guess]
    decisions: list[str]
    pointers: list[Pointer]

    @property
    def met(self) -> str:
        met = sum(each.proof != "missing" for each in self.requirements)
        return f"{met} of {plural(len(self.requirements), 'requirement')} met" if self.requirements else ""


def overview_of(snapshot: RunSnapshot, receipt: Receipt | None) -> Overview:
    request = snapshot.request if snapshot.contract else snapshot.started.title
    is_long = request.strip() != one_line(snapshot.started.title, 240)
    if receipt:
        asked = sorted(receipt.requirements, key=lambda each: each.proof != "missing")
        return Overview(request, is_long, asked, receipt.guesses, receipt.decisions, _pointers(snapshot, receipt))
    # A live run has no receipt, but a hint can still correct what has been decided so far.
    decisions = [decision.text for decision in snapshot.ledger.all(OwnerDecision) if not decision.failed]
    return Overview(request, is_long, [], snapshot.plan.guesses if snapshot.plan else [], decisions, [])


def _pointers(snapshot: RunSnapshot, receipt: Receipt) -> list[Pointer]:
    """Rank what could make the work other than wanted: what is missing, then guessed, then weakly proved."""
    asked = receipt.requirements
    failed = [round_ for step in snapshot.to_do for round_ in snapshot.recent_rounds(step.id, 1) if round_.problems]
    failures = [f"{round_.checkpoint}: {round_.problems[0].text}" for round_ in failed]
    kinds = [
        ("Missing", [each.text for each in asked if each.proof == "missing"], "asked"),
        ("Not accepted", failures, f"round-{failed[0].number}" if failed else ""),
        ("A risky guess", [guess.choice for guess in receipt.guesses if guess.risk == "high"], "decided"),
        ("Changed tests", _changed_tests(snapshot), "work-0"),
        ("Known gap", receipt.known_gaps, "receipt"),
        ("On the evaluator's word", [each.text for each in asked if each.proof == "evaluator"], "asked"),
        ("Its proof passes without the work", [each.text for each in asked if each.held_before], "asked"),
        ("Decided for you", receipt.decisions, "decided"),
        ("Weaker proof", receipt.caveats, "receipt"),
        ("Open finding", receipt.open_findings, "receipt"),
    ]
    found = [Pointer(what, one_line(texts[0]), len(texts) - 1, anchor) for what, texts, anchor in kinds if texts]
    return found[:MOST_POINTERS]


def _changed_tests(snapshot: RunSnapshot) -> list[str]:
    """List the existing tests that the accepted work has rewritten."""
    ledger = snapshot.ledger
    judged = [ledger.get(Proved, snapshot.tree), *(ledger.get(Round, str(m.round)) for m in snapshot.passed.values())]
    return sorted({path for record in judged if record for path in record.judgement.rewritten_exam})
