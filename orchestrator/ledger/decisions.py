"""Records of what was decided without the user, and the rule for who may decide it.

A question goes to whoever wrote the thing in question. No model loosens what a person wrote or approved.
"""

from typing import Literal

from nextleg.orchestrator.contract.options import AgentSlot

from .ledger import Record
from .plans import Contract
from .snapshot import RunSnapshot

Subject = Literal["tests", "commands", "drift", "stall", "agent", "adopted"]
MOST_CALLS: dict[Subject, int] = {"tests": 3, "commands": 3, "drift": 5, "stall": 3}
"""How often an owner is asked about each, until the next checkpoint passes."""


class OwnerDecision(Record, kind="owner-decision", key="{name}", topic="{about}"):
    """An owner was asked in place of the user, or another agent took over."""

    name: str
    about: Subject
    checkpoint: str = ""
    round: int = 0
    text: str = ""
    failed: bool = False
    """The owner gave no usable reply or no remedy, so nothing was decided."""
    asked: list[str] = []
    """The test files in question."""
    paths: list[str] = []
    """Those of them that may change."""


class CannotRun(Record, kind="cannot-run", key="{name}"):
    """A command of the initializer's contract cannot run, and goes back to it."""

    name: str
    """Also the name of the `OwnerDecision` that settles it."""
    reason: str
    output: str
    check: str = ""
    """The id of the check. Empty for `setup`."""
    round: int = 0
    """The round whose work it failed on. 0 for the base."""


class SetAside(Record, kind="set-aside", topic="{slot}"):
    """An agent is not called in this slot until `until`, or else until the run is resumed after a block."""

    slot: AgentSlot
    agent: str
    """A digest of its spec."""
    until: float | None = None


def initializer_owns_contract(snapshot: RunSnapshot) -> bool:
    return bool(snapshot.contract and snapshot.contract.author == "initializer") and not _is_approved(snapshot)


def planner_owns_plan(snapshot: RunSnapshot) -> bool:
    """The planner also answers for the initializer's plan. The user's stays theirs, even if the planner revised it."""
    is_planners = snapshot.plan and snapshot.plan.author != "user" and not snapshot.goal.checkpoints
    return bool(is_planners) and not _is_approved(snapshot)


def _is_approved(snapshot: RunSnapshot) -> bool:
    """Whoever approves a plan also approves the contract that it opens with."""
    return any(q.kind == "plan" and answer and answer.choice == "approve" for q, answer in snapshot.exchanges)


def has_calls_left(snapshot: RunSnapshot, about: Subject, checkpoint: str = "") -> bool:
    """Calls about a checkpoint that has left the plan count too, so that renaming one buys no more."""
    since = max((milestone.seq for milestone in snapshot.milestones), default=0)
    others = {"", *snapshot.needs} - {checkpoint}
    calls = [each for each in snapshot.ledger.all(OwnerDecision, about, after=since) if each.checkpoint not in others]
    return len(calls) < MOST_CALLS[about]


def command_to_revise(snapshot: RunSnapshot) -> CannotRun | None:
    """Return the command that waits for the initializer, if one does."""
    ledger = snapshot.ledger
    faults = ledger.all(CannotRun, after=ledger.latest(Contract).seq)
    return next((fault for fault in faults if not ledger.get(OwnerDecision, fault.name)), None)
