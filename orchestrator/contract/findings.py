"""What the handoff reviewers find."""

from typing import Literal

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

    @property
    def in_full(self) -> str:
        return " Also: ".join([self.text, *self.also_said])
