"""What a role is: a prompt, a type for what it is given, and a type for its reply."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from nextleg.agents.backends.protocol import Tools
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.options import AgentSlot


class RoleInput(Model):
    """The variables of a role's prompt. Isolation is by construction: there is no field for what it must not see."""

    def brief(self) -> dict[str, Any]:
        """What a command agent finds in the file that `NEXTLEG_BRIEF` names."""
        return {}

    def fault_in(self, reply: Any) -> str | None:
        """Why a reply of the right shape still does not answer this request."""
        return None


G = TypeVar("G", bound=RoleInput)
R = TypeVar("R", bound=Model)


@dataclass(frozen=True)
class Role(Generic[G, R]):
    name: str
    """Also the name of its template."""
    slot: AgentSlot
    given: type[G]
    reply: type[R]
    tools: Tools
    text_field: str | None = None
    """Where a reply in plain text goes. Without one, plain text is a failed call."""
    prompt: str | None = None
    """A Jinja template, for a role that has none among nextleg's prompts. It may include those."""
