"""Ending a command together with everything that it started, also after nextleg itself was killed."""

import os
import signal
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

# Inherited by every descendant, so it finds a daemon that has left the process group.
_MARK = "NEXTLEG_JOBS"


class Job:
    """Noted in the registry from before its process starts until after it has been ended."""

    def __init__(self, registry: Path) -> None:
        self._note = registry / os.urandom(8).hex()
        self._leader: psutil.Popen | None = None
        self._older_pids = set(psutil.pids())
        self.environment = {_MARK: f"{os.environ.get(_MARK, '')} {self._note.name}".strip()}

    def __enter__(self) -> Self:
        self._note.parent.mkdir(parents=True, exist_ok=True)
        self._note.touch()
        return self

    def lead(self, process: psutil.Popen) -> None:
        self._leader = process
        with suppress(psutil.Error):
            self._note.write_text(f"{process.pid} {process.create_time()}")

    def __exit__(self, *_: object) -> None:
        if self._leader:
            _end_group(self._leader.pid)
            self._leader.wait()
            _end_marked({self._note.name}, set(psutil.pids()) - self._older_pids)
        self._note.unlink(missing_ok=True)


def end_leftovers(registry: Path) -> None:
    """End the commands of a driver that died."""
    notes = list(registry.glob("*"))
    for note in notes:
        with suppress(ValueError, psutil.Error):
            pid, started = note.read_text().split()
            if is_alive(int(pid), float(started)):
                _end_group(int(pid))
    if notes:
        _end_marked({note.name for note in notes}, psutil.pids())
    for note in notes:
        note.unlink(missing_ok=True)


def is_alive(pid: int, started: float) -> bool:
    """The start time tells the process from a later one with the same id."""
    try:
        process = psutil.Process(pid)
        return abs(process.create_time() - started) < 2 and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _end_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def _end_marked(marks: set[str], pids: Iterable[int]) -> None:
    for pid in pids:
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if marks.intersection(process.environ().get(_MARK, "").split()):
                for doomed in [process, *process.children(recursive=True)]:
                    with suppress(psutil.Error):
                        doomed.kill()
