"""The records of `nextleg review`. Documents go by their names, and secrets in their text are masked."""

from nextleg.orchestrator.contract.findings import Finding, ReaderReport
from nextleg.orchestrator.contract.text import digest

from .ledger import Record
from .tables import Tables


class Declined(Finding):
    """A finding that the triager refuted, or that the reviser did not take. It is not open."""

    why: str


class ReviewAsked(Record, kind="review-asked"):
    verbatim = True
    paths: dict[str, str]
    """Absolute, by name."""
    fix: bool
    rounds: int
    against: str | None = None
    readers: list[str] = []
    """The prompts of the user's own readers."""

    def topic(self) -> str:
        """Identify the review, so that the same command can go on with it."""
        return digest(sorted(self.paths.items()), self.fix, *filter(None, [self.against, self.readers]))


class ReviewDraft(Record, kind="review-draft", key="{round}"):
    """The documents that a round's readers are given."""

    round: int
    documents: dict[str, str]


class Triaged(Record, kind="review-triaged", key="{call}"):
    """What became of the readers' findings on a draft, or on a version of a run's plan."""

    call: str
    findings: list[Finding]
    """Those that stand, ranked."""
    refuted: list[Declined] = []
    caveat: str = ""
    """Set if the triager failed, so that every finding stands as its reader gave it."""


class Reading(Record, kind="review-reading", topic="{round}"):
    """The readers' reports on a draft. If the review stopped half way, a fuller record may follow."""

    round: int
    reports: dict[str, ReaderReport]
    """By reader."""
    findings: list[Finding]
    """Ranked, and without those that an earlier round declined."""
    restatement: str
    partial: bool = False

    def key(self) -> str:
        return f"{self.round}/{len(self.reports)}{'/partial' if self.partial else ''}"


class Revised(Record, kind="review-revised", key="{round}"):
    """The reviser's answer to a round. It is recorded before any file is written."""

    round: int
    documents: dict[str, str]
    """Only those that change. They have reached the user's files once the next round has its draft."""
    declined: list[Declined]
    questions: list[str]
    """The decisions that it leaves to the author."""


def newest_review(tables: Tables, asked: ReviewAsked) -> str | None:
    """Return the id of the last review that was asked for in the same way."""
    rows = tables.select({"kind": asked.stored_as, "topic": asked.topic()}, newest_first=True, limit=1)
    return rows[0].run if rows else None
