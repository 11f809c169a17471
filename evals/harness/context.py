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
from nextleg.orchestrator.contract.options import AgentSlot
from nextleg.orchestrator.contract.states import FINAL
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.ledger.activity import Call, FailedCall, StateChanged
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.rounds import Attempt
from nextleg.orchestrator.ledger.snapshot import RunSnapshot
from nextleg.orchestrator.sandbox.sandbox import Access

# Fits no role's schema, so that a call which failed fails again when it is replayed.
_UNFIT = dict.fromkeys(("status", "criteria", "findings", "checkpoints", "advice"), False)


class TrialContext:
    def __init__(self, name: str, ledger: Ledger, agents: Agents, home: Path, answers: str | None) -> None:
        self.name, self.ledger, self.home = name, ledger, home
        self.folder = run_folder(home, ledger.run)
        wrapped: dict[AgentSlot, Agent] = {slot: _TrialAgent(agent, self) for slot, agent in agents.agents.items()}
        self.agents = replace(agents, agents=wrapped, hidden=[Path(answers)] if answers else [])
        self.outage: Halt | None = None
        """An agent cannot work at all, as with a bad key. That is no result, and stops the experiment."""

    def caller(self, readable: Sequence[Path] = (), access: Access | None = None) -> Caller:
        limits = self.agents.options.budget_for(Budget()).limits()
        return make_caller(self.ledger, self.agents, limits, home=self.home, readable=readable, access=access)

    def drive(self) -> tuple[str, str, str]:
        """Take the trial's run to its next stop. Return its state, the reason, and the tree of its last work.

        The state is `failed` if an agent gave no usable reply. A pause or an outage is no result, and raises `Halt`.
        """
        from nextleg.orchestrator.runtime.driver import drive  # Imports LangGraph, which other trials do not need.

        if not ((latest := self.ledger.last(StateChanged)) and latest.state in FINAL):
            drive(self.ledger, self.agents, self.home)
        latest, attempt = self.ledger.latest(StateChanged), self.ledger.last(Attempt)
        if self.outage or latest.state == "paused":
            raise self.outage or Halt(latest.state, latest.reason)
        state = "failed" if latest.state == "blocked" and self.given_up_on() else latest.state
        return state, latest.reason, attempt.tree if attempt and state != "done" else RunSnapshot(self.ledger).tree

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
