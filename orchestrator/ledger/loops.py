"""Records of standing loops. A loop has a ledger of its own, and each of its cycles is a run.

`time` is by the loop's clock, which a test or a benchmark may simulate. `at` is always the machine's.
"""

from typing import Any, Literal

from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.secrets import Secrets
from nextleg.orchestrator.contract.states import State

from .ledger import Ledger, Record
from .tables import Tables

# The loop's own ledger.


class LoopSetup(Record, kind="loop-setup"):
    """What the loop runs with, from here on."""

    verbatim = True
    file: str
    spec: str
    """A digest of what the file says."""
    repository: str | None = None
    """The one that the first tick found."""
    flags: dict[str, Any] = {}


class Signal(Record, kind="signal", key="{id}", topic="{name}"):
    """A line of `signals.jsonl`. It is stored once, however often it is written or read."""

    id: str
    name: str
    text: str = ""
    path: str = ""
    """The file that arrived or changed, from the loop file's folder."""
    time: float


class ReadTo(Record, kind="signals-read"):
    """How far `signals.jsonl` has been read, so that old signals cost nothing."""

    offset: int = 0
    line: int = 0
    tail: str = ""
    """A digest of the bytes before `offset`, to notice that the file was replaced."""
    emptied: int = 0
    """How often the file was found empty, after which the same line at the same place is a new signal."""


class Taken(Record, kind="signals-taken", key="{by}/{name}", topic="{name}"):
    """The signals of this name, up to this `seq`, have acted."""

    by: str
    name: str
    upto: int


class CycleOpened(Record, kind="cycle", key="{number}"):
    number: int
    run: str
    why: str
    time: float


class Charged(Record, kind="charged", key="{day}/{run}", topic="{day}"):
    """A goal run worked on this day. What it spends beyond `before` counts against the day's budget."""

    day: str
    run: str
    before: dict[str, float]


class CheckpointStatus(Model):
    id: str
    state: Literal["pending", "active", "passed"]
    goal: str


class LoopState(Record, kind="loop-state"):
    """A loop as a person reads it: the content of `state.json` and `state.md`, as of its last pass."""

    name: str
    file: str
    folder: str
    """Holds `state.md`, `state.json` and `signals.jsonl`."""
    goal: str
    phase: State
    reason: str
    cycle: int = 0
    run: str = ""
    """The newest cycle, for `status`, `answer` and `cancel`."""
    step: str | None = None
    steps: list[CheckpointStatus] = []
    last_run: str = ""
    next_trigger: str = ""
    next: str | None = None
    inputs: list[str] = []
    outputs: list[str] = []
    blockers: list[str] = []
    qa: list[str] = []
    automatic: list[str] = []
    must_ask: list[str] = []
    routes: dict[str, str] = {}
    warnings: list[str] = []
    """Half-written files and damaged signal lines. They stop nothing."""


def loop_files(tables: Tables, secrets: Secrets | None = None) -> dict[str, str]:
    """Return the file that each loop was last ticked at, by the name of the loop's ledger."""
    names = dict.fromkeys(row.run for row in tables.select({"kind": LoopSetup.stored_as}))
    return {name: Ledger(tables, name, secrets).latest(LoopSetup).file for name in names}


def all_loops(tables: Tables) -> list[LoopState]:
    """List every loop that has been ticked on this machine, by name."""
    states = (Ledger(tables, name).last(LoopState) for name in loop_files(tables))
    return sorted((state for state in states if state), key=lambda state: (state.name, state.file))


# A cycle's ledger.


class StepRecord(Record, kind="step", topic="{step}"):
    step: str


class Began(StepRecord, kind="step-began", key="{step}"):
    time: float


class Delegated(StepRecord, kind="step-delegated"):
    """The goal run that does this step."""

    run: str


class ApprovalFile(Model):
    name: str
    kept_as: str = ""
    """The name of its copy."""
    fault: str = ""
    """Why it has none."""


class Approval(Record, kind="approval", key="{question}"):
    """The files that a question is about. They are copied, so a person reads what their answer holds for."""

    question: str
    asks: str
    """The question's text, without the files that it quotes."""
    files: list[ApprovalFile]


class Intent(StepRecord, kind="intent"):
    """Synced to the disk before anything is sent. With no `Acted` after it, nobody knows whether it was."""

    time: float
    provable: bool = False
    """The step's checks failed beforehand, so their passing shows that the action took place."""


class Acted(StepRecord, kind="acted"):
    fault: str = ""


class Failed(StepRecord, kind="step-failed"):
    text: str


class Reopened(StepRecord, kind="step-reopened"):
    """The step is done again, from scratch."""

    why: str


class StepFinished(StepRecord, kind="step-finished"):
    time: float
    skipped: bool = False
    evidence: list[str] = []
    run: str | None = None


class Resumed(Record, kind="cycle-resumed", topic="{lifts}"):
    lifts: Literal["blocked", "paused"]


class CycleProgress(Record, kind="cycle-progress"):
    """What a cycle's status shows in place of a plan."""

    file: str
    steps: list[CheckpointStatus]
    rounds: int = 0
    next: str | None = None
