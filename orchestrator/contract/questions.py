"""What a run asks a person."""

from typing import Literal

from .errors import InputError
from .model import Model
from .text import digest

QuestionKind = Literal["contract", "hidden", "holes", "plan", "drift", "unlock", "generator", "human", "action", "node"]

OPTIONS: dict[QuestionKind, list[str]] = {
    "contract": ["answer"],
    "hidden": ["accept"],
    "holes": ["accept", "replan", "rereview"],
    "plan": ["approve", "reject"],
    "drift": ["accept", "reject", "replan", "rereview"],
    "unlock": ["accept", "reject"],
    "generator": ["answer"],
    "human": ["approve", "reject"],
    "action": ["approve", "reject"],
    "node": ["answer"],
}
_SYNONYMS = {"accept": "approve", "approve": "accept"}


class Question(Model):
    id: str
    """Names what is asked about, so that the same thing is asked once."""
    kind: QuestionKind
    text: str
    options: list[str]
    recommendation: str
    checkpoint: str = ""
    paths: list[str] = []

    @property
    def short_id(self) -> str:
        return digest(self.id)[:6]


def understand(question: Question, choice: str, text: str) -> tuple[str, str]:
    """The option that a person means, and their own words."""
    if question.options == ["answer"]:
        words = text if choice == "answer" else f"{choice} {text}"
        if not words.strip():
            raise InputError('This question needs words. Put them after the choice: answer "..."')
        return "answer", words.strip()
    for option in (choice.lower(), _SYNONYMS.get(choice.lower())):
        if option in question.options:
            return option, text
    raise InputError(f"{choice!r} does not answer this question. Choose one of: {', '.join(question.options)}.")
