"""An evaluator's grades, and the verdict that code computes from them."""

from typing import Literal

from .evidence import Problem
from .model import Model
from .text import clip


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


class Grades(Model):
    criteria: list[Grade]
    findings: list[Fault] = []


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
