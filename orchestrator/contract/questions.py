"""The kinds of question that a run asks a person, and how an answer is read.

To add a kind, give it an entry here and ask it from a node. The terminal and the page show any question.
"""

import re
from typing import Any, Literal, NamedTuple

from .errors import InputError
from .model import Model
from .text import digest


class Kind(NamedTuple):
    options: dict[str, str]
    """Each choice with what it does, the usual one first. `answer` alone takes the person's own words."""
    is_about_work: bool = False
    """Whether the page shows the checkpoint's diff beside it."""
    may_be_replaced: bool = False
    """Whether another can take its place while it is being read. The command that answers it then names it."""


QuestionKind = Literal[
    "contract", "draft", "hidden", "holes", "plan", "drift", "unlock", "generator", "human", "action", "node"
]
KINDS: dict[QuestionKind, Kind] = {
    "contract": Kind({"answer": ""}),
    "draft": Kind({"approve": "Start work, and run its commands.", "reject": "Have it drafted again."}),
    "hidden": Kind({"accept": ""}),
    "holes": Kind(
        {
            "accept": "Start work with these holes open.",
            "replan": "Have the planner rewrite the plan.",
            "rereview": "Rewrite it, and review it again.",
        }
    ),
    "plan": Kind({"approve": "Start work.", "reject": "Send the plan back."}),
    "drift": Kind(
        {
            "accept": "Write it into the plan, and judge this work.",
            "reject": "Undo the departure, and go on.",
            "replan": "Have the planner rewrite this part.",
            "rereview": "Rewrite it, and review the plan again.",
        },
        is_about_work=True,
    ),
    "unlock": Kind({"accept": "Let these files change.", "reject": "Keep the tests as they were."}, is_about_work=True),
    "generator": Kind({"answer": ""}),
    "human": Kind({"approve": "", "reject": ""}, is_about_work=True),
    "action": Kind({"approve": "Carry it out.", "reject": "Do not carry it out."}, may_be_replaced=True),
    "node": Kind({"answer": ""}),
}
OPTIONS = {name: list(kind.options) for name, kind in KINDS.items()}
_SYNONYMS = {"accept": "approve", "approve": "accept"}
_YES_OR_NO = re.compile(r"\W*(yes|no)\b", re.I)
_RESERVATION = re.compile(r"\b(but|except|only|unless|not?|never)\b|n['’]t\b", re.I)


class Question(Model):
    id: str
    """Names what is asked about, so that the same thing is asked once."""
    kind: QuestionKind
    text: str
    options: list[str]
    recommendation: str
    checkpoint: str = ""
    paths: list[str] = []

    @classmethod
    def of_kind(cls, kind: QuestionKind, **fields: Any) -> "Question":
        return cls(kind=kind, options=OPTIONS[kind], **fields)

    @property
    def traits(self) -> Kind:
        return KINDS[self.kind]

    @property
    def short_id(self) -> str:
        return digest(self.id)[:6]


def is_plain_yes(question: Question, words: str) -> bool:
    """Say whether the words agree to the whole question: with no reservation, and not for some files only."""
    start = _YES_OR_NO.match(words)
    named = {path.rpartition("/")[2] in words for path in question.paths}
    return bool(start and start[1].lower() == "yes") and len(named) < 2 and not _RESERVATION.search(words)


def understand(question: Question, choice: str, text: str) -> tuple[str, str]:
    """Return the option that a person means, and their own words."""
    if question.options == ["answer"]:
        words = text if choice == "answer" else f"{choice} {text}"
        if not words.strip():
            raise InputError('This question needs words. Put them after the choice: answer "..."')
        return "answer", words.strip()
    for option in (choice.lower(), _SYNONYMS.get(choice.lower())):
        if option in question.options:
            return option, text
    words = f"{choice} {text}".strip()
    # An action changes the outside world, so it takes the exact word.
    if (start := _YES_OR_NO.match(words)) and question.kind != "action":
        said = words if words[start.end() :].strip(" .!") else ""
        if is_plain_yes(question, words):
            return question.options[0], said
        if start[1].lower() == "no" and words[start.end() :][:1] in ",.!:;" and "reject" in question.options:
            return "reject", said
    raise InputError(f"{choice!r} does not answer this question. Choose one of: {', '.join(question.options)}.")
