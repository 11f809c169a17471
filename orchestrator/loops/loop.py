"""One loop: its file, its folder in the state directory, its ledger and its clock."""

import os
import re
import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from nextleg.orchestrator.config.home import expand_home, state_home
from nextleg.orchestrator.contract.secrets import Secrets
from nextleg.orchestrator.contract.text import digest
from nextleg.orchestrator.ledger.ledger import Ledger, open_tables
from nextleg.orchestrator.ledger.loops import LoopSetup, LoopState, loop_files
from nextleg.orchestrator.ledger.tables import Tables

from .schedule import zone_named
from .spec import LoopSpec, load_spec

Clock = Callable[[], float]


@dataclass
class Loop:
    file: Path
    spec: LoopSpec
    home: Path
    ledger: Ledger
    now: Clock
    warnings: list[str] = field(default_factory=list)
    """What the last poll found amiss."""
    unfinished: set[str] = field(default_factory=set)
    """The files that it found half written."""

    def __post_init__(self) -> None:
        self.zone = zone_named(self.spec.timezone)
        self.folder = self.home / "loops" / self.ledger.run
        self.folder.mkdir(parents=True, exist_ok=True)

    @property
    def name(self) -> str:
        return _name_of(self.file)

    @cached_property
    def goal(self) -> str:
        return self.spec.goal or f"{self.name}: {', '.join(step.id for step in self.spec.steps)}"

    @property
    def labels(self) -> dict[str, str]:
        return _labels_of(self.spec, self.ledger.secrets)

    @property
    def setup(self) -> LoopSetup:
        return self.ledger.latest(LoopSetup)

    def repository_with(self, setup: LoopSetup) -> Path | None:
        """Return the repository that goal steps work in, or None if each gets a private one."""
        if self.spec.repository or self.spec.workspace:
            return self.path(self.spec.repository).resolve() if self.spec.repository else None
        return Path(setup.repository) if setup.repository else None

    def command(self, verb: str) -> str:
        return f"nextleg loop {verb} {shlex.quote(str(self.file))}"

    def path(self, name: str) -> Path:
        return self.file.parent / expand_home(name)

    def when(self, moment: float) -> str:
        return datetime.fromtimestamp(moment, self.zone).strftime("%a %Y-%m-%d %H:%M %Z")

    def ledger_of(self, run: str) -> Ledger:
        return Ledger(self.ledger.tables, run, self.ledger.secrets)

    @contextmanager
    def turn(self, seconds: float = 0) -> Iterator[bool]:
        """Try to lock the loop, and yield whether that worked. The lock keeps cycles from overlapping."""
        lock = FileLock(self.folder / "turn.lock")
        with suppress(Timeout):
            lock.acquire(timeout=seconds)
        try:
            yield lock.is_locked
        finally:
            lock.release()


def _name_of(file: Path) -> str:
    return file.parent.name if file.stem == "loop" and file.parent.name else file.stem


def _labels_of(spec: LoopSpec, secrets: Secrets) -> dict[str, str]:
    """What each step does, by its id and as the ledger stores it."""
    return {step.id: secrets.mask(step.label) for step in spec.steps}


@contextmanager
def open_loop(file: Path | str, home: Path | None = None, clock: Clock = time.time) -> Iterator[Loop]:
    home, given = home or state_home(), expand_home(file)
    spec, file = load_spec(given.resolve() if given.is_symlink() else given), given.resolve()
    with closing(open_tables(home)) as tables:
        secrets = Secrets.of(os.environ)
        yield Loop(file, spec, home, Ledger(tables, _ledger_name(tables, secrets, file, spec), secrets), clock)


def _ledger_name(tables: Tables, secrets: Secrets, file: Path, spec: LoopSpec) -> str:
    """Find the loop's ledger by its path or, if the file was moved, by its steps. Otherwise name a new one."""

    def has_moved_here(name: str) -> bool:
        state = None if os.path.exists(files[name]) else Ledger(tables, name).last(LoopState)  # noqa: PTH110
        return state is not None and {step.id: step.goal for step in state.steps} == _labels_of(spec, secrets)

    files = loop_files(tables, secrets)
    known = [name for name in files if files[name] == str(file)] or list(filter(has_moved_here, files))
    if len(known) == 1:
        return known[0]
    stem = re.sub(r"[^a-z0-9]+", "-", _name_of(file).lower())[:30].strip("-") or "loop"
    # A loop that has moved away from this path keeps the name that the path gave it.
    names = (f"{stem}-{digest(str(file))[:8]}{f'-{number}' if number > 1 else ''}" for number in count(1))
    return next(name for name in names if name not in files)
