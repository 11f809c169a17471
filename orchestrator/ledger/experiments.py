"""Records of an experiment: a run whose `Started.what` is "eval"."""

from typing import Any, Literal

from pydantic import Field

from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.states import State
from nextleg.orchestrator.contract.verdict import Grades

from .activity import Spent
from .ledger import Record


class ProbeResult(Model):
    """An evaluator's probe, as it ran in clean checkouts."""

    command: str
    fails: bool
    """On the work that was judged."""
    passes_on_reference: bool | None = None
    """None unless it fails on the work, and the case has a reference solution."""


class EvaluatorResult(Model):
    """What an evaluator made of one case."""

    verdict: Literal["accepted", "rejected", "failed"]
    said: str = ""
    """Its objections, its evidence for approving, or why the call failed."""
    probe_fails: bool = False
    green: bool = True
    """Whether the case passed its visible checks."""
    criteria: dict[str, str] = {}
    """The text of each but the goal, by id."""
    replies: list[Grades] = []
    """One, or one for each member of a panel."""
    probes: list[ProbeResult] = []


class Mistake(Model):
    """A case on which some verdict differs from the label, with all that it takes to decide who is right."""

    case: str
    source: str
    """Where the case is, as `nextleg eval overrule` takes it."""
    label: Literal["right", "wrong"]
    why: str
    goal: str
    diff: str
    summary: str
    """Which evaluators differ, and how."""
    reason: str
    """What the first evaluator that differs gave as its reason."""
    results: list[tuple[str, EvaluatorResult]]
    """Every verdict on the case, each with its evaluator's name."""


class PlottedRates(Model):
    title: str
    rates: dict[str, tuple[float, float, float] | None]
    """By name, a rate from 0 to 1 and the two ends of its interval."""


class Table(Model):
    """A table of results, whose cells are plain text."""

    title: str
    columns: list[str]
    rows: list[list[str]]
    mistakes: list[Mistake] = []
    """In a table of mistakes, what each row opens to."""
    printed_rows: int | None = None
    """How many rows a terminal shows, if not all. The report has every one."""


class Summary(Record, kind="experiment-summary"):
    """What an experiment had found when it last stopped."""

    title: str = ""
    tables: list[Table]
    plots: list[PlottedRates] = []
    warnings: list[str] = []
    folder: str = ""
    """Holds results.db, the CSV files and report.html."""


class Overruled(Record, kind="label-overruled"):
    """A person changed the label of a case on the experiment's page."""

    case: str
    label: Literal["right", "wrong"]
    why: str = ""


class Designed(Record, kind="experiment-designed", topic="{identity}"):
    identity: str
    """The same for the same trials with the same agents, so that the same command goes on where it stopped."""


class TrialOutcome(Record, kind="trial-outcome", topic="{trial}"):
    """A trial's state. Each replaces the one before."""

    trial: str
    spent: Spent = Field(default_factory=Spent)
    facts: dict[str, Any] | None = None
    """What it found. None until it has ended."""
    halt: tuple[State, str] | None = None
    """Why it cannot go on for now."""
    calls: list[dict[str, Any]] = []
    """As lines of a recording."""
