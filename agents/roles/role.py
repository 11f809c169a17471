"""Define a role by its prompt, its input and its reply, and keep the registry of roles.

To add a role, define a `Role` in a file of this folder, write `orchestrator/prompts/NAME.md`, and call it from a node.
"""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import Any, Generic, TypeVar

from nextleg.agents.backends.protocol import Tools
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.options import AgentSlot

_REGISTRY: set[str] = set()


class RoleInput(Model):
    """The variables of a role's prompt. It has no field for what the role must not see."""

    def brief(self) -> dict[str, Any]:
        """Return what a command agent finds in the file that `NEXTLEG_BRIEF` names."""
        return {}

    def fault_in(self, reply: Any) -> str | None:
        """Say why a reply that fits the schema still does not answer this request."""
        return None


InputT = TypeVar("InputT", bound=RoleInput)
ReplyT = TypeVar("ReplyT", bound=Model)


@dataclass(frozen=True)
class Role(Generic[InputT, ReplyT]):
    """One kind of call to an agent. Creating a role registers its name, under which its prompt can be overridden."""

    name: str
    """Also the name of its template."""
    slot: AgentSlot
    """Which of the run's agents answers."""
    input: type[InputT]
    reply: type[ReplyT]
    tools: Tools
    text_field: str | None = None
    """Where a reply in plain text goes. Without one, plain text is a failed call."""
    prompt: str | None = None
    """A Jinja template, for a role that has none among nextleg's prompts. It may include those."""

    def __post_init__(self) -> None:
        _REGISTRY.add(self.name)


def role_names() -> list[str]:
    """List the roles of this folder, and those that the running program has created."""
    for module in iter_modules([str(Path(__file__).parent)]):
        import_module(f".{module.name}", __package__)
    return sorted(_REGISTRY)
