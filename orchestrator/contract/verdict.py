"""An evaluator's grades, and the verdict that code computes from them."""

from typing import Literal

from .evidence import Problem
from .model import Model
from .text import clip

REQUEST = "request"
"""The id of the criterion with the user's own words, beside those of a plan's only checkpoint."""


class Criterion(Model):
    id: str
    text: str


class Grade(Model):
    id: str
    met: bool
    evidence: str = ""
    """What was run or read, and what it showed."""


class Fault(Model):
    severity: Literal["blocking", "minor"]
    text: str
    probe: str | None = None
    """A shell command that fails while the fault is there, and exits 0 once it is mended."""


class Requirement(Model):
    """One thing that the user asked for."""

    text: str
    met: bool
    evidence: str = ""
    test: str | None = None
    """The name of a passing test that proves it."""
    probe: str | None = None
    """A shell command that exits 0 only if it is met."""


class Grades(Model):
    criteria: list[Grade]
    findings: list[Fault] = []
    requirements: list[Requirement] = []
    """Only when the whole request is judged."""
    settled: list[str] = []
    """The ids of earlier minor findings that are gone."""


def objections(criteria: list[Criterion], grades: Grades) -> list[Problem]:
    """Why the work is rejected. It is accepted only when there is nothing here."""
    texts = []
    for criterion in criteria:
        given = [grade for grade in grades.criteria if grade.id == criterion.id]
        if unmet := [grade for grade in given if not grade.met]:
            texts.append(f"Not met: {criterion.text.rstrip('.')}.\nEvidence: {unmet[0].evidence or 'none given'}")
        elif not any(grade.evidence.strip() for grade in given):
            texts.append(f"Not shown to be met: {criterion.text}")
    texts += [fault.text for fault in grades.findings if fault.severity == "blocking"]
    return [Problem(kind="evaluator", text=clip(text, 2000)) for text in texts]
