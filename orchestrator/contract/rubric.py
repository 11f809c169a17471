"""Rubrics, for work that is a matter of degree. The evaluator gives a score, and code holds it to the threshold."""

from typing import Self

from pydantic import model_validator

from .fields import Count, Figure, Many, Text
from .model import Strict
from .verdict import Criterion


class ScoredExample(Strict):
    score: Figure
    """The score that you gave this work."""
    text: Text
    """What work of this score is like, and why it gets no more."""
    image: Text | None = None
    """A committed picture of such work, by its path from the top of the repository."""

    @property
    def line(self) -> str:
        return f"- {self.score:g}: {self.text}" + (f" (the image {self.image})" if self.image else "")


class Rubric(Strict):
    text: Text
    """What is scored, and what makes it good."""
    threshold: Figure
    """The lowest score that passes."""
    scale: Count = 10
    """The highest score. The lowest is 0."""
    examples: Many[ScoredExample] = []
    """Other work with the scores that you gave it, which calibrate the evaluator."""

    @model_validator(mode="after")
    def _fits_its_scale(self) -> Self:
        if not 0 < self.threshold <= self.scale:
            raise ValueError(f"the threshold must be above 0 and at most {self.scale}; change it, or set `scale`")
        if not all(0 <= example.score <= self.scale for example in self.examples):
            raise ValueError(f"an example's score must be from 0 to {self.scale}; change it, or set `scale`")
        return self

    @property
    def as_rule(self) -> str:
        rule = f"The finished work scores at least {self.threshold:g} of {self.scale} for this: {self.text}"
        return "\n".join([rule, *(example.line for example in self.examples)])

    def as_criterion(self, name: str) -> Criterion:
        """Word the rubric for the evaluator. The text leaves the threshold out, or scores would gather around it."""
        lines = [
            self.text,
            f"Give this a `score` from 0 to {self.scale}. Its `met` is ignored, and a low score is no finding.",
        ]
        if self.examples:
            lines += ["The user gave other work these scores:", *(example.line for example in self.examples)]
        images = [example.image for example in self.examples if example.image]
        return Criterion(id=name, text="\n".join(lines), threshold=self.threshold, scale=self.scale, images=images)
