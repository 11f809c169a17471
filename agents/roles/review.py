"""The roles of a review.

The readers review documents, each by a method of its own. None hears what another has said.
The triager merges their findings by meaning, tries to refute each from the text, and ranks the rest.
The reviser mends what was found, declines what is not worth taking, and decides nothing for the author.
"""

import json
import re
from collections import Counter
from itertools import chain

from nextleg.orchestrator.contract.findings import Finding, ReaderReport, Triage
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.ledger.reviews import Declined

from .role import Role, RoleInput

# Below this length, a sound revision may well halve a document.
_LONG_CHARACTERS = 2000


class ReaderInput(RoleInput):
    documents: dict[str, str]
    """Text by file name."""


class Restatement(ReaderReport):
    restatement: str


Reader = Role[ReaderInput, ReaderReport]

RESTATE: Reader = Role("restate", "reviewer", ReaderInput, Restatement, tools="none")
HOLE_FINDER: Reader = Role("hole-finder", "reviewer", ReaderInput, ReaderReport, tools="none")
TOMORROW_IMPLEMENTER: Reader = Role("tomorrow-implementer", "reviewer", ReaderInput, ReaderReport, tools="none")
READERS = (RESTATE, HOLE_FINDER, TOMORROW_IMPLEMENTER)
CODE_READER: Reader = Role("code-reader", "reviewer", ReaderInput, ReaderReport, tools="inspect")


def own_reader(name: str, job: str) -> Reader:
    """Make a user's reader. `job` is plain text, which goes between the documents and the usual reply format."""
    slug = "-".join(re.findall(r"\w+", name.lower().removesuffix("reader"))) or "own"
    prompt = f'{{% set job = {json.dumps(job.strip(), ensure_ascii=False)} %}}{{% include "own-reader.md" %}}'
    return Role(f"{slug}-reader", "reviewer", ReaderInput, ReaderReport, tools="none", prompt=prompt)


class EarlierRounds(RoleInput):
    """What `--fix` has settled so far. No reader sees it, and the triager needs it to hold the bar where it was."""

    declined: list[Declined] = []
    earlier: list[Finding] = []
    """What the last round left open, beyond wording."""
    changes: str = ""
    """The diff of the last revision."""


class TriagerInput(EarlierRounds):
    documents: dict[str, str]
    findings: list[Finding]

    def fault_in(self, reply: Triage) -> str | None:
        groups = [*(point.numbers for point in reply.ranked), *(point.numbers for point in reply.refuted)]
        numbers = Counter(chain(*groups, reply.declined_before))
        if not numbers:
            return "its reply settles none of the findings"
        for number, uses in numbers.items():
            if not 1 <= number <= len(self.findings):
                return f"its reply names finding {number}, but they are numbered from 1 to {len(self.findings)}"
            if uses > 1:
                return f"its reply names finding {number} twice; put each number in one place"
        if reply.declined_before and not self.declined:
            return "its reply has declined_before, but nothing was declined"
        return None


TRIAGER = Role("triager", "reviewer", TriagerInput, Triage, tools="none")


class DeclinedPoint(Model):
    number: int | None = None
    """The finding's number."""
    text: str
    """The finding's text, copied."""
    why: str


class ReviserReply(Model):
    documents: dict[str, str] = {}
    """The whole new text of each document that changes, by its name."""
    declined: list[DeclinedPoint] = []
    questions: list[str] = []
    """Decisions that only the author can make."""


class ReviserInput(RoleInput):
    documents: dict[str, str]
    findings: list[Finding]
    declined: list[Declined]
    """In earlier rounds."""
    has_code: bool = False
    """The working directory is a copy of the code that the documents describe."""

    def fault_in(self, reply: ReviserReply) -> str | None:
        if not reply.model_fields_set:
            return "its reply has none of documents, declined and questions"
        if any(not point.why.strip() for point in reply.declined):
            return "its reply declines a finding without saying why"
        return next(filter(None, (self._fault_in(name, text) for name, text in reply.documents.items())), None)

    def _fault_in(self, name: str, text: str) -> str | None:
        if name not in self.documents:
            return f"its reply names the unknown document {name!r}; the names are: {', '.join(self.documents)}"
        if not text.strip("\ufeff").strip():
            return f"its reply empties {name}; leave out a document that does not change"
        if len(self.documents[name]) > max(_LONG_CHARACTERS, 2 * len(text)):
            return f"its reply drops more than half of {name}; give the whole text, not only the changes"
        return None


REVISER = Role("reviser", "planner", ReviserInput, ReviserReply, tools="none")
