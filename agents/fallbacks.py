"""Chooses the agent for a slot: its own, or the first `--fallback` that has not been set aside."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

from nextleg.orchestrator.contract.options import AgentSlot, Options
from nextleg.orchestrator.contract.text import digest, one_line
from nextleg.orchestrator.ledger.activity import StateChanged
from nextleg.orchestrator.ledger.decisions import OwnerDecision, SetAside
from nextleg.orchestrator.ledger.ledger import Ledger

from .backends.protocol import Agent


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
