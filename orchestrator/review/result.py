"""Work out a review's result from its records alone."""

from difflib import unified_diff
from pathlib import Path

from nextleg.orchestrator.contract.findings import Finding
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.states import EXIT_CODES, EXIT_PROBLEMS, State
from nextleg.orchestrator.ledger.activity import Spent, StateChanged
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.reviews import Declined, Reading, ReviewAsked, ReviewDraft, Revised, Triaged

from .documents import lines_of

FOREMOST = 5
"""About as many findings as an author acts on at once."""


class Review(Model):
    passed: bool
    """Every reader read the last draft, and only wording is open."""
    rounds: int
    findings: list[Finding]
    """Those still open, ranked. Their lines are those of the last draft."""
    declined: list[Declined]
    """Their lines are those of the draft in which they were found."""
    refuted: list[Declined]
    """What the triager showed to be mistaken in the last round."""
    caveats: list[str]
    questions: list[str]
    """What the reviser left for the author to decide."""
    restatement: str
    diff: str
    """What `fix` changed."""
    documents: dict[str, str]
    """The path of each, by name."""
    run: str
    state: State
    """`done` once the review has come to its end, whether or not the documents passed."""
    reason: str
    spent: Spent
    folder: str
    """Holds the originals, and each round's documents and reports."""

    @property
    def foremost(self) -> list[Finding]:
        """The first few open findings, and every blocking one."""
        return [each for rank, each in enumerate(self.findings) if rank < FOREMOST or each.severity == "blocking"]

    @property
    def exit_code(self) -> int:
        return 0 if self.passed else EXIT_CODES[self.state] or EXIT_PROBLEMS


def review_of(ledger: Ledger, folder: Path) -> Review:
    first, last, current = ledger.all(ReviewDraft, first=1)[0], ledger.latest(ReviewDraft), ledger.latest(StateChanged)
    reading, revised = ledger.last(Reading, str(last.round)), ledger.last(Revised)
    findings = open_findings(ledger, last.round)
    triaged = ledger.all(Triaged, after=last.seq)
    return Review(
        passed=current.state == "done" and not holes(findings),
        rounds=last.round,
        findings=findings,
        declined=declined_so_far(ledger),
        refuted=[point for each in triaged for point in each.refuted],
        caveats=[each.caveat for each in triaged if each.caveat],
        questions=revised.questions if revised and holes(findings) else [],
        restatement=reading.restatement if reading else "",
        diff=diff(first.documents, last.documents),
        documents=ledger.latest(ReviewAsked).paths,
        run=ledger.run,
        state=current.state,
        reason=current.reason,
        spent=ledger.last(Spent) or Spent(),
        folder=str(folder),
    )


def open_findings(ledger: Ledger, round: int) -> list[Finding]:
    """List what a round's readers found and its reviser did not decline."""
    reading, revised = ledger.last(Reading, str(round)), ledger.get(Revised, str(round))
    closed = [point.model_dump(exclude={"why"}) for point in revised.declined] if revised else []
    return [finding for finding in reading.findings if finding.model_dump() not in closed] if reading else []


def declined_so_far(ledger: Ledger) -> list[Declined]:
    return [point for revised in ledger.all(Revised) for point in revised.declined]


def holes(findings: list[Finding]) -> int:
    """Count the findings that are more than wording."""
    return sum(finding.severity != "wording" for finding in findings)


def diff(before: dict[str, str], after: dict[str, str]) -> str:
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
        for name, text in after.items()
        for line in unified_diff(lines_of(before[name]), lines_of(text), f"a/{name}", f"b/{name}")
    )
