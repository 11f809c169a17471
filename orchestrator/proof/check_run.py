"""The ledger record of one run of one check, before it is graded."""

import json
from functools import lru_cache
from pathlib import Path

from nextleg.orchestrator.contract.checks import Check
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.ledger.ledger import Record

from . import figures
from .reports import Note, RunnerReport


class HookOutput(Model):
    """What the hooks wrote. A large suite's is too large for the ledger, so it lies beside the log."""

    report: RunnerReport | None = None
    notes: list[Note] = []


class CheckRun(Record, kind="ran", topic="{name}"):
    name: str = ""
    """Stands for the command, the tree and everything else that the outcome depends on."""
    driver: str = ""
    """Identifies the process that ran it."""
    code: int = 0
    fault: str = ""
    """Why it failed, where the exit code does not say."""
    cut_off: bool = False
    figure: float | None = None
    other_readings: list[float] = []
    """What else the printed figure could mean."""
    seconds: float = 0
    output: str = ""
    log: str = ""
    images: list[str] = []
    missing: str = ""
    """A program that it did not find."""
    sandbox_hint: str = ""
    setup_failed: bool = False
    disturbed: list[str] = []
    """The tree's files that it wrote to or removed."""
    account_file: str = ""
    """The path of its `HookOutput`."""
    is_instrumented: bool = False
    """An instrument of nextleg's was at work in its processes."""
    passes_only_bare: bool = False
    """It failed under the instruments, and passed without them."""

    @property
    def report(self) -> RunnerReport | None:
        report = _read_hook_output(self.account_file).report
        return report.as_if_passed() if report and self.passes_only_bare else report

    @property
    def notes(self) -> list[Note]:
        return _read_hook_output(self.account_file).notes

    @property
    def readings(self) -> list[float]:
        return [] if self.figure is None else [self.figure, *self.other_readings]

    def distance(self, check: Check) -> float | None:
        """Return how far the figure, in its worst reading, is on the wrong side of its bounds."""
        return max((figures.distance(check, figure) for figure in self.readings), default=None)

    def succeeded(self, check: Check) -> bool:
        return not (self.code or self.fault or self.distance(check))


@lru_cache(maxsize=16)
def _read_hook_output(path: str) -> HookOutput:
    return HookOutput.model_validate(json.loads(Path(path).read_text())) if path else HookOutput()
