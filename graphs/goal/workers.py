"""Assigns checkpoints to workers. There is one worker for each job, and each keeps its own checkouts."""

import threading
from collections.abc import Callable, Collection

_POLL_SECONDS = 0.2

Ready = Callable[[Collection[str], int], dict[str, int | None]]
"""Takes the checkpoints at work and a count. Returns that many which can start, each with its last worker."""


class WorkerPool:
    """Hands out checkpoints to workers that run side by side."""

    def __init__(self, on_idle: Callable[[], None]) -> None:
        self._free: set[int] = set()
        self._at_work: dict[int, str] = {}
        self._is_closed = False
        self._changed = threading.Condition()
        self._on_idle = on_idle

    def open(self, workers: Collection[int]) -> None:
        self._free, self._at_work, self._is_closed = set(workers), {}, False

    def close(self) -> None:
        """Start no further checkpoint: the run is stopping, the plan is going back, or nothing is left."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def checkpoint_of(self, worker: int) -> str | None:
        with self._changed:
            return self._at_work.get(worker)

    def take_next(self, worker: int, ready: Ready) -> str | None:
        """Return this worker's next checkpoint. Wait while another's work, or an answer, can still bring one."""
        with self._changed:
            self._at_work.pop(worker, None)
            self._free.add(worker)
            self._changed.notify_all()
            while not self._is_closed:
                assigned = _assign(ready(self._at_work.values(), len(self._free)), self._free)
                if worker in assigned:
                    self._free.remove(worker)
                    self._at_work[worker] = assigned[worker]
                    self._changed.notify_all()
                    return assigned[worker]
                if not (assigned or self._at_work):
                    self.close()
                elif not self._changed.wait(_POLL_SECONDS):
                    self._on_idle()
            return None


def _assign(checkpoints: dict[str, int | None], free: set[int]) -> dict[int, str]:
    """Give each checkpoint back to its last worker, which has its ignored files. The rest go to the lowest numbers."""
    assigned = {worker: name for name, worker in reversed(checkpoints.items()) if worker is not None and worker in free}
    others = [name for name in checkpoints if name not in assigned.values()]
    return assigned | dict(zip(sorted(free - assigned.keys()), others, strict=False))
