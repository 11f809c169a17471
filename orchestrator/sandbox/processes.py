"""End a command together with everything that it started, also after nextleg itself was killed."""

import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

from nextleg.orchestrator.contract.states import is_alive

# Inherited by every descendant, so it finds a daemon that has left the process group.
_MARK = "NEXTLEG_JOBS"
# Servers that set their own title wipe their environment. On Linux they still inherit this limit, which has no effect.
_RLIMIT_LOCKS = 10
_SWEEPS = 20


class Job:
    """A command's processes, which are listed in the registry from before they start until they have ended."""

    def __init__(self, registry: Path) -> None:
        self._entry = registry / os.urandom(7).hex()
        self._leader: psutil.Popen | None = None
        self._older_pids = set(psutil.pids())
        self.environment = {_MARK: f"{os.environ.get(_MARK, '')} {self._entry.name}".strip()}

    def __enter__(self) -> Self:
        self._entry.parent.mkdir(parents=True, exist_ok=True)
        self._entry.touch()
        return self

    def lead(self, process: psutil.Popen) -> None:
        self._leader = process
        if sys.platform == "linux":
            with suppress(psutil.Error, OSError, ValueError):
                process.rlimit(_RLIMIT_LOCKS, (int(self._entry.name, 16), process.rlimit(_RLIMIT_LOCKS)[1]))
        with suppress(psutil.Error), self._entry.open("a") as entry:
            entry.write(f"{process.pid} {process.create_time()}")

    def __exit__(self, *_: object) -> None:
        if self._leader:
            _end_group(self._leader.pid)
            self._leader.wait()
            _end_marked({self._entry.name}, spared=self._older_pids)
        self._entry.unlink(missing_ok=True)


def end_leftovers(registry: Path) -> None:
    """End the commands of a driver that died."""
    entries = list(registry.glob("*"))
    for entry in entries:
        with suppress(ValueError, OSError, psutil.Error):
            pid, started = entry.read_text().split()
            if is_alive(int(pid), float(started)):
                _end_group(int(pid))
    if entries:
        _end_marked({entry.name for entry in entries}, spared=set())
    for entry in entries:
        entry.unlink(missing_ok=True)


def _end_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def _end_marked(marks: set[str], spared: set[int]) -> None:
    """Kill marked processes until none is left, since a daemon may start another while it is being ended."""
    for sweep in range(_SWEEPS):
        marked = [pid for pid in set(psutil.pids()) - spared - {os.getpid()} if marks & _marks_of(pid)]
        if not marked:
            return
        for pid in marked:
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                for member in [process, *process.children(recursive=True)]:
                    with suppress(psutil.Error):
                        member.kill()
        time.sleep(0.005 * sweep)


def _marks_of(pid: int) -> set[str]:
    marks = set()
    with suppress(psutil.Error, OSError):
        process = psutil.Process(pid)
        if process.status() != psutil.STATUS_ZOMBIE:
            if sys.platform == "linux":
                marks.add(f"{process.rlimit(_RLIMIT_LOCKS)[0]:014x}")
            marks.update(process.environ().get(_MARK, "").split())
    return marks
