"""Wait for a provider that is overloaded, failing or out of reach, whichever agent uses it."""

import time
from dataclasses import dataclass
from urllib.parse import urlsplit

from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.text import digest
from nextleg.orchestrator.ledger.activity import Availability
from nextleg.orchestrator.ledger.meter import Meter

from .backends.protocol import Unavailable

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
