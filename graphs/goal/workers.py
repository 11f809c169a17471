"""Which checkpoint is worked on where. There are as many desks as jobs, and each keeps its checkouts."""

import threading
from collections.abc import Callable, Collection

_LOOK_SECONDS = 0.2

Ready = Callable[[Collection[str], int], dict[str, int | None]]
"""Given the checkpoints at work and a number: that many which can start, each with the desk that it was last at."""


class WorkerPool:
    def __init__(self, watch: Callable[[], None]) -> None:
        self._free: set[int] = set()
        self._at_work: dict[int, str] = {}
        self._is_closed = False
        self._changed = threading.Condition()
        self._watch = watch

    def open(self, desks: Collection[int]) -> None:
        self._free, self._at_work, self._is_closed = set(desks), {}, False

    def close(self) -> None:
        """No further checkpoint starts: the run is stopping, the plan is going back, or nothing is left."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def checkpoint_of(self, desk: int) -> str | None:
        with self._changed:
            return self._at_work.get(desk)

    def take_next(self, desk: int, ready: Ready) -> str | None:
        """This desk's next checkpoint. It waits while another desk's work, or an answer, can still bring one."""
        with self._changed:
            self._at_work.pop(desk, None)
            self._free.add(desk)
            self._changed.notify_all()
            while not self._is_closed:
                slots = _slot(ready(self._at_work.values(), len(self._free)), self._free)
                if desk in slots:
                    self._free.remove(desk)
                    self._at_work[desk] = slots[desk]
                    self._changed.notify_all()
                    return slots[desk]
                if not (slots or self._at_work):
                    self.close()
                elif not self._changed.wait(_LOOK_SECONDS):
                    self._watch()
            return None


def _slot(checkpoints: dict[str, int | None], free: set[int]) -> dict[int, str]:
    """Work goes back to its own desk, where its ignored files are. The rest takes the desks that are used most."""
    slots = {desk: name for name, desk in reversed(checkpoints.items()) if desk is not None and desk in free}
    others = [name for name in checkpoints if name not in slots.values()]
    return slots | dict(zip(sorted(free - slots.keys()), others, strict=False))
