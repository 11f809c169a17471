"""Where a cycle stands, worked out from its ledger."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from nextleg.orchestrator.config.home import run_folder
from nextleg.orchestrator.ledger.activity import StopRequest
from nextleg.orchestrator.ledger.loops import (
    Acted,
    CheckpointStatus,
    CycleOpened,
    Delegated,
    Failed,
    Intent,
    Reopened,
    Resumed,
    StepFinished,
    StepRecord,
)

from .loop import Loop
from .spec import Step

S = TypeVar("S", bound=StepRecord)
TRIGGER = "_start"
"""The folder of outputs that holds what started the cycle."""


@dataclass
class Cycle:
    loop: Loop
    opened: CycleOpened

    def __post_init__(self) -> None:
        self.run, self.ledger = self.opened.run, self.loop.ledger_of(self.opened.run)
        self.folder = run_folder(self.loop.home, self.run)
        self.outputs = self.folder / "outputs"
        """A folder for each step, with the files that it gathered or made."""

    @property
    def previous(self) -> "Cycle | None":
        opened = self.loop.ledger.get(CycleOpened, str(self.opened.number - 1))
        return Cycle(self.loop, opened) if opened else None

    def outputs_of(self, step: Step) -> Path:
        return self.outputs / step.id

    def current(self, kind: type[S], step: Step) -> S | None:
        """The step's last such record, unless the step has been reopened since."""
        record, reopened = self.ledger.last(kind, step.id), self.ledger.last(Reopened, step.id)
        return record if record and not (reopened and reopened.seq > record.seq) else None

    @property
    def step(self) -> Step | None:
        """The first step that is not finished."""
        return next((step for step in self.loop.spec.steps if not self.current(StepFinished, step)), None)

    @property
    def finished(self) -> list[tuple[Step, StepFinished]]:
        return [(step, record) for step in self.loop.spec.steps if (record := self.current(StepFinished, step))]

    @property
    def goal_runs(self) -> list[str]:
        return list(dict.fromkeys(record.run for record in self.ledger.all(Delegated)))

    @property
    def unblocked_at(self) -> int:
        """The `seq` at which a person last lifted a block."""
        return resumed.seq if (resumed := self.ledger.last(Resumed, "blocked")) else 0

    def failures(self, step: Step) -> int:
        """Count the step's failures since a block was last lifted, which gives it all its tries again."""
        return len(self.ledger.all(Failed, step.id, after=self.unblocked_at))

    def has_unsent_reminder(self, step: Step) -> bool:
        """Whether the step's last reminder failed or was cut off."""
        intent, acted = self.ledger.last(Intent, step.id), self.ledger.last(Acted, step.id)
        return bool(step.wait and intent and (acted is None or acted.seq < intent.seq or acted.fault))

    @property
    def is_paused(self) -> bool:
        """`pause` holds until a person resumes. Ctrl-C holds only until the next tick."""
        resumed = self.ledger.last(Resumed)
        return any(r.state == "paused" for r in self.ledger.all(StopRequest, after=resumed.seq if resumed else 0))

    @property
    def steps(self) -> list[CheckpointStatus]:
        passed, active = {step.id for step, _ in self.finished}, self.step
        return [
            CheckpointStatus(
                id=s.id, goal=s.label, state="passed" if s.id in passed else "active" if s is active else "pending"
            )
            for s in self.loop.spec.steps
        ]


def newest_cycle(loop: Loop) -> Cycle | None:
    opened = loop.ledger.last(CycleOpened)
    return Cycle(loop, opened) if opened else None
