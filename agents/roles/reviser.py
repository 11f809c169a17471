"""The reviser mends what the readers found, declines what is not worth taking, and decides nothing for the author."""

from nextleg.orchestrator.contract.findings import Finding
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.ledger.reviews import Declined

from .role import Role, RoleInput

# Below this length, a sound revision may well halve a document.
_LONG_CHARACTERS = 2000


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
