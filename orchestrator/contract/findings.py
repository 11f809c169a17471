"""What the handoff reviewers find."""

from typing import Literal

from pydantic import Field

from .model import Model

Severity = Literal["blocking", "major", "wording"]


class Remark(Model):
    """One point, as its reader made it."""

    severity: Severity
    quote: str = ""
    """The words of the document that the point is about, copied exactly."""
    text: str


class ReaderReport(Model):
    """One reader's reply."""

    findings: list[Remark]
    restatement: str = ""


class Finding(Remark):
    """A remark tied to its place, and merged with those that agree."""

    reviewer: str
    also: list[str] = []
    """The other readers who made the same point."""
    also_said: list[str] = []
    """Their words, where they differ from `text`."""
    document: str | None = None
    line: int | None = None
    """None when the quote is not in the documents."""
    consequence: str = ""
    """What goes wrong if the text stays, in the triager's words."""

    @property
    def in_full(self) -> str:
        return " Also: ".join([self.text, *self.also_said])


class RankedPoint(Model):
    numbers: list[int] = Field(min_length=1)
    """Of the findings that make this point, the best stated first."""
    severity: Severity
    consequence: str = ""


class Refutation(Model):
    numbers: list[int] = Field(min_length=1)
    quote: str
    """The words of the documents that refute the point, copied exactly."""
    why: str


class Triage(Model):
    """The triager's reply."""

    ranked: list[RankedPoint] = []
    """The points that stand, the gravest first."""
    refuted: list[Refutation] = []
    declined_before: list[int] = []
