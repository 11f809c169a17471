"""Wait for a provider that is overloaded, failing or out of reach, or let the next `--fallback` take over."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.options import AgentSlot, Options
from nextleg.orchestrator.contract.text import digest, one_line
from nextleg.orchestrator.ledger.activity import Availability, StateChanged
from nextleg.orchestrator.ledger.decisions import OwnerDecision, SetAside
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.meter import Meter

from .backends.protocol import Agent, Unavailable

SHORTEST_PAUSE = 2.0
LONGEST_PAUSE = 300.0
LONG_WAIT = 15 * 60
"""After this many seconds of a usage limit or an outage, a fallback takes over."""
_VENDORS = ("api.anthropic.com", "api.openai.com", "chatgpt.com")
"""These hosts are right, so a failure to reach them is the network's."""


@dataclass(frozen=True)
class Outages:
    """The backoff for one agent. It is kept in the ledger, so parallel calls, a resume and another worker share it."""

    meter: Meter
    spec: str
    minutes: float
    """How long to wait for one outage."""
    has_fallback: bool = False

    def wait(self, fault: Unavailable, *, has_answered: bool = False) -> None:
        """Wait until the next try is due, or block the run if the outage has lasted too long.

        `has_answered` says that the provider was heard from in the call that is under way.
        """
        last = self._last()
        host = urlsplit(fault.address or "").netloc.rpartition("@")[2]
        if host and host not in _VENDORS and not (last or has_answered):
            raise Halt("blocked", f"{fault}. Nothing answers at {host}: check the address, or start its server")
        # Time in which the run was stopped is left out, so a resume on the next day does not give up at once.
        waited = last.waited + max(0, min(time.time() - last.at, last.pause)) if last else 0
        if waited >= self.minutes * 60 or (self.has_fallback and waited >= LONG_WAIT):
            reason = f"{fault}, and has been for {waited / 60:.0f} minutes. Resume when it is back"
            if not self.has_fallback:
                self.meter.halt("blocked", reason)  # Or calls beside this one would start a new count.
            self.end()
            raise Halt("blocked", reason)
        pause = max(min(waited, LONGEST_PAUSE), SHORTEST_PAUSE, fault.seconds or 0)
        self.meter.ledger.add(Availability(agent=digest(self.spec), waited=waited, pause=pause))
        self.meter.wait(str(fault), pause)

    def end(self) -> None:
        """Note that the provider has answered: its address is right, and its next outage is a new one."""
        if (last := self._last()) is None or last.pause:
            self.meter.ledger.add(Availability(agent=digest(self.spec)))

    def _last(self) -> Availability | None:
        return self.meter.ledger.last(Availability, digest(self.spec))


@dataclass(frozen=True)
class Fallbacks:
    """The choice is kept in the ledger, so parallel calls, a resume and another worker share it."""

    ledger: Ledger
    options: Options
    agents: Mapping[str, Agent]
    """By spec, in the order in which they take over."""

    def usable(self, slot: AgentSlot) -> list[str]:
        """List the specs that can serve the slot, the current one first. There is always one."""
        specs = list(dict.fromkeys([self.options.agents[slot], *self.agents]))
        if len(specs) == 1:
            return specs
        # Whoever resumes a blocked run has mended its cause, so every agent gets another chance.
        blocked = max((change.seq for change in self.ledger.all(StateChanged) if change.state == "blocked"), default=0)
        records = self.ledger.all(SetAside, slot, after=blocked)
        aside = {record.agent for record in records if record.until is None or record.until > time.time()}
        return [spec for spec in specs if digest(spec) not in aside] or specs[-1:]

    def take_over(
        self, slot: AgentSlot, why: str, *, spec: str | None = None, seconds: float | None = None, name: str = ""
    ) -> bool:
        """Set an agent aside, by default the current one, and say whether another is left to take its place.

        With `seconds`, it comes back after that long.
        """
        usable = self.usable(slot)
        spec = spec or usable[0]
        if not (others := [other for other in usable if other != spec]):
            return False
        text = f"{one_line(others[0], 100)} took over as the {slot}, because {one_line(why, 300)}"
        if spec in usable:  # Or else a call beside this one has just done it.
            self.ledger.add(
                SetAside(slot=slot, agent=digest(spec), until=seconds and time.time() + seconds),
                OwnerDecision(name=name or f"agent-{slot}-{time.time()}", about="agent", text=text),
            )
        return True
