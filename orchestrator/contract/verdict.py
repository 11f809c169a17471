"""An evaluator's grades, and the verdict that code computes from them."""

from typing import Literal

from pydantic import Field

from .evidence import Problem
from .model import Model
from .text import clip

REQUEST = "request"
"""The id of the criterion with the user's own words, beside those of a plan's only checkpoint."""


class Criterion(Model):
    id: str
    text: str
    # A call is named by the `repr` of its criteria. These stay out, so a new threshold needs no new call.
    scale: int | None = Field(default=None, repr=False)
    """A rubric has one: it is scored from 0 to this."""
    threshold: float = Field(default=0, repr=False)
    images: list[str] = Field(default=[], repr=False)
    """Files of the base that the text names."""

    def describe_score(self, grade: "Grade") -> str:
        return f"Scored {grade.score or 0:g} of {self.scale}, where {self.threshold:g} passes"

    def is_graded_by(self, grade: "Grade") -> bool:
        if self.scale:
            return grade.score is not None and 0 <= grade.score <= self.scale and bool(grade.evidence.strip())
        return bool(grade.evidence.strip()) or not grade.met


class Grade(Model):
    id: str
    met: bool
    evidence: str = ""
    """What was run or read, and what it showed."""
    score: float | None = None
    """Only for a criterion that asks for one."""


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

    @property
    def reasons_against(self) -> list[str]:
        """What the reply holds against the work, in the evaluator's own words."""
        blocking = [fault.text for fault in self.findings if fault.severity == "blocking"]
        unmet = [grade.evidence or f"`{grade.id}` is not met." for grade in self.criteria if not grade.met]
        return blocking or unmet or [f"Missing: {each.text}" for each in self.requirements if not each.met]


def scored(criteria: list[Criterion], grades: Grades) -> Grades:
    """Decide each rubric by its score, whatever the evaluator wrote in `met`, and put the score into its evidence."""
    rubrics = {criterion.id: criterion for criterion in criteria if criterion.scale}

    def decided(grade: Grade) -> Grade:
        if not (rubric := rubrics.get(grade.id)):
            return grade
        evidence = f"{rubric.describe_score(grade)}. {grade.evidence}"
        return grade.but(met=(grade.score or 0) >= rubric.threshold, evidence=evidence)

    return grades.but(criteria=[decided(grade) for grade in grades.criteria])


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
