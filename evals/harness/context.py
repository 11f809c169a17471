"""Where one trial is carried out: a folder, a ledger and agents that no other trial shares."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nextleg.agents.backends.protocol import Agent, Host, Reply, Request
from nextleg.agents.caller import Caller
from nextleg.agents.loading import Agents, make_caller
from nextleg.agents.recording import RecordedCall, recorded
from nextleg.orchestrator.config.home import run_folder
from nextleg.orchestrator.contract.budget import Budget
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.ledger.activity import Call, FailedCall
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.sandbox.sandbox import Access

# Fits no role's schema, so that a call which failed fails again when it is replayed.
_UNFIT = dict.fromkeys(("status", "criteria", "findings", "checkpoints", "advice"), False)


class TrialContext:
    def __init__(self, name: str, ledger: Ledger, agents: Agents, home: Path, answers: str | None) -> None:
        self.name, self.ledger, self.home, self.answers = name, ledger, home, answers
        self.folder = run_folder(home, ledger.run)
        self.agents = replace(agents, agents={slot: _TrialAgent(agent, self) for slot, agent in agents.agents.items()})
        self.outage: Halt | None = None
        """An agent cannot work at all, as with a bad key. That is no result, and stops the experiment."""

    def caller(self, readable: Sequence[Path] = (), access: Access | None = None) -> Caller:
        limits = self.agents.options.budget_for(Budget()).limits()
        hidden = [Path(self.answers)] if self.answers else []
        return make_caller(
            self.ledger, self.agents, limits, home=self.home, hidden=hidden, readable=readable, access=access
        )

    def given_up_on(self) -> FailedCall | None:
        """The last try of a call that never got a usable reply."""
        failed = self.ledger.last(FailedCall)
        return failed if failed and not self.ledger.get(Call, failed.name) else None

    def recording(self) -> list[RecordedCall]:
        calls = self.ledger.all(Call)
        store = Store(self.folder / "store", self.folder / "repository") if any(call.tree for call in calls) else None
        lines = [recorded(call, store, self.ledger.secrets) for call in calls]
        lines += [RecordedCall(role=failed.role, reply=_UNFIT)] if (failed := self.given_up_on()) else []
        return [line.but(subject=self.name) for line in lines]


class _TrialAgent:
    """Makes the trial the subject of each call, so that one recording can serve a whole experiment."""

    def __init__(self, agent: Agent, context: TrialContext) -> None:
        self._agent, self._context = agent, context

    def answer(self, request: Request, host: Host) -> Reply:
        turn = sum(call.role == request.role for call in self._context.ledger.all(Call))
        try:
            return self._agent.answer(replace(request, subject=self._context.name, turn=turn), host)
        except Halt as halt:
            if halt.state == "blocked":
                self._context.outage = halt
            raise
