"""Where one trial is carried out: a folder, a ledger and agents that no other trial shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..agents.caller import Caller
from ..agents.recording import RecordedCall
from ..graphs.session import Cast, make_caller
from ..orchestrator.contract.budget import Budget
from ..orchestrator.ledger.ledger import Ledger
from ..orchestrator.workspace.home import run_folder
from ..orchestrator.workspace.sandbox import Access


@dataclass(frozen=True)
class Station:
    name: str
    """Says nothing of the case or the arm. It is the subject of the trial's calls."""
    ledger: Ledger
    players: Cast
    home: Path
    hidden: Sequence[Path]

    @property
    def folder(self) -> Path:
        return run_folder(self.home, self.ledger.run)

    def caller(self, readable: Sequence[Path] = (), access: Access | None = None) -> Caller:
        limits = self.players.options.budget_for(Budget()).limits()
        return make_caller(
            self.ledger, self.players, limits, home=self.home, hidden=self.hidden, readable=readable, access=access
        )

    def failure(self, role: str) -> RecordedCall:
        """A line for the recording whose reply fits no schema, so that the call fails again when it is replayed."""
        return RecordedCall(role=role, subject=self.name, reply={"criteria": "failed", "findings": "failed"})
