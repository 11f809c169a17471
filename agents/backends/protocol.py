"""The protocol of a backend: its request, what it may use, and the errors that it may raise."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

from pydantic import BaseModel

from nextleg.orchestrator.contract.budget import Usage
from nextleg.orchestrator.ledger.meter import Meter
from nextleg.orchestrator.sandbox.shell import Shell

Tools = Literal["none", "inspect", "edit"]
"""`inspect` reads and runs things in a disposable copy. `edit` also changes files that count."""

Reply = dict[str, Any] | str


class CallFailed(Exception):
    """No usable reply. The call is tried again a bounded number of times, and is never a pass."""


class RateLimited(Exception):
    """The call cannot start yet. The run reports a wait, then makes the call again."""

    def __init__(self, reason: str, seconds: float) -> None:
        super().__init__(reason)
        self.seconds = seconds


class Unavailable(Exception):
    """The provider is overloaded, failing or unreachable. The run waits with backoff, then makes the call again.

    Give `seconds` if the provider asked for a pause, and `address` if no server answered there, which may be a mistake.
    """

    def __init__(self, agent: str, cause: str, *, seconds: float | None = None, address: str | None = None) -> None:
        super().__init__(f"{agent} is unavailable ({cause})")
        self.seconds, self.address = seconds, address


@dataclass(frozen=True)
class Request:
    role: str
    prompt: str
    """Everything that the role is told, with secrets masked."""
    schema: dict[str, Any]
    parse: Callable[[Reply], BaseModel]
    """Raises `CallFailed` with what is wrong, which a backend may hand back to its model."""
    tools: Tools
    cwd: Path
    folder: Path
    """Holds `prompt.md`, `schema.json` and `brief.json`. Logs and transcripts of this call go here."""
    brief: Mapping[str, Any]
    subject: str = ""
    """The checkpoint or case that the call is about."""
    turn: int = 0
    """How many calls this role has finished on this subject."""
    images: Sequence[Path] = ()
    skills: Sequence[Path] = ()
    """The folders of the skills that the prompt lists. Commands of `Host.shell` can read them."""


@dataclass(frozen=True)
class Host:
    """What a backend may use while it answers."""

    shell: Shell
    meter: Meter
    spend: Callable[[Usage], None]
    """Report usage as soon as it is known: it counts even if the call then fails or is killed."""
    progress: Callable[[str], None]
    """Say in a few words what is going on, such as the tool in use."""
    has_fallback: bool = False
    """Whether another agent can take over, in which case a long limit is better raised than waited for."""


class Agent(Protocol):
    """Made from the text after the colon of its spec and the run's `Options`, as `Backend(argument, options)`.

    The constructor raises `InputError` for what can be known to be wrong before anything starts.
    """

    def answer(self, request: Request, host: Host) -> Reply:
        """Start from a fresh context. Raise `Halt("blocked", ...)` for a fault that trying again cannot mend."""
