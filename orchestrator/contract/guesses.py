"""The choices that a role made where the request is silent, and that a user would see or depend on."""

from collections.abc import Iterable
from typing import Any, Literal, get_args

from pydantic import field_validator, model_validator

from .fields import Many
from .model import Model
from .text import one_line

Risk = Literal["high", "medium", "low"]
_MOST_GUESSES = 30


class Guess(Model):
    choice: str
    """What was left open and what was chosen, as a sentence that makes sense alone."""
    alternatives: Many[str] = []
    """What else the request allows."""
    risk: Risk = "medium"
    """How likely it is that the user meant something else, and how much that would break."""

    # A guess decides no verdict, so one that is loosely written is not worth a second call.
    @model_validator(mode="before")
    @classmethod
    def _from_sentence(cls, value: Any) -> Any:
        return {"choice": value} if isinstance(value, str) else value

    @field_validator("risk", mode="before")
    @classmethod
    def _known_risk(cls, value: Any) -> str:
        return next((risk for risk in get_args(Risk) if str(value).lower().startswith(risk)), "medium")

    @property
    def line(self) -> str:
        others = f" Also possible: {'; '.join(self.alternatives)}" if self.alternatives else ""
        return f"({self.risk} risk) {self.choice.rstrip('.')}.{others}"


def riskiest_first(guesses: Iterable[Guess]) -> list[Guess]:
    """Sort guesses by risk, with each choice once, and bound their number and their size."""
    by_choice = {one_line(guess.choice, 500): guess for guess in guesses if guess.choice.strip()}
    bounded = [
        guess.but(choice=choice, alternatives=[one_line(text) for text in guess.alternatives[:5]])
        for choice, guess in by_choice.items()
    ]
    return sorted(bounded, key=lambda guess: get_args(Risk).index(guess.risk))[:_MOST_GUESSES]
