"""Records of an experiment: a run whose `Started.what` is "eval"."""

from typing import Any

from pydantic import Field

from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.states import State

from .activity import Spent
from .ledger import Record


class Table(Model):
    """A table of results, whose cells are plain text."""

    title: str
    columns: list[str]
    rows: list[list[str]]


class Summary(Record, kind="experiment-summary"):
    """What an experiment had found when it last stopped."""

    tables: list[Table]
    warnings: list[str] = []
    folder: str = ""
    """Holds results.db, the CSV files and report.html."""


class Designed(Record, kind="experiment-designed"):
    identity: str
    """The same for the same trials with the same agents, so that the same command goes on where it stopped."""

    def topic(self) -> str:
        return self.identity


class TrialOutcome(Record, kind="trial-outcome"):
    """A trial's state. Each replaces the one before."""

    trial: str
    spent: Spent = Field(default_factory=Spent)
    facts: dict[str, Any] | None = None
    """What it found. None until it has ended."""
    halt: tuple[State, str] | None = None
    """Why it cannot go on for now."""
    calls: list[dict[str, Any]] = []
    """As lines of a recording."""

    def topic(self) -> str:
        return self.trial
