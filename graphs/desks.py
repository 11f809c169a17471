"""Which checkpoint works where, and when. There are as many desks as jobs, and each keeps its checkouts."""

import threading
from collections.abc import Callable, Iterable


class Desks:
    def __init__(self, count: int, watch: Callable[[], None]) -> None:
        self._free = list(range(count))
        self._taken: dict[str, int] = {}
        self._at_work: set[str] = set()
        self._changed = threading.Condition()
        self._watch = watch
        self.closed = False
        """Set once the run is stopping, or the plan is going back: no further checkpoint starts."""

    def open_for(self, checkpoints: Iterable[str]) -> None:
        self._at_work = set(checkpoints)
        self.closed = False

    def wait_for(self, checkpoints: Iterable[str]) -> None:
        """Until each of these has passed or been set aside."""
        self._wait(lambda: self._at_work.isdisjoint(checkpoints))

    def take(self, checkpoint: str) -> int:
        """The checkpoint's desk, waiting for one if it has none."""
        with self._changed:
            if checkpoint not in self._taken:
                self._wait(lambda: bool(self._free))
                self._taken[checkpoint] = self._free.pop(0)
            return self._taken[checkpoint]

    def leave(self, checkpoint: str) -> None:
        with self._changed:
            if checkpoint in self._taken:
                self._free = sorted([*self._free, self._taken.pop(checkpoint)])
            self._at_work.discard(checkpoint)
            self._changed.notify_all()

    def _wait(self, condition: Callable[[], bool]) -> None:
        with self._changed:
            while not self._changed.wait_for(condition, timeout=0.2):
                self._watch()
