"""Count what a run spends, and halt it for a budget, a pause, a cancel or an amendment."""

import os
import threading
import time
from dataclasses import dataclass

import psutil

from nextleg.orchestrator.contract.budget import Limits, Usage
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.states import State

from .activity import Queued, Spent, StateChanged, StopRequest, pending_amendment
from .ledger import Ledger, Record

PAUSE_GRACE_SECONDS = 5
"""A call that is about to finish gets this long, so that a pause does not waste it."""
HOLD_WORKER_SECONDS = 30
"""A longer wait gives a queued run's worker back. That ends the call, so a shorter one keeps the worker."""
_POLL_SECONDS = 0.2
_SAVE_SECONDS = 5
_BUSY_SECONDS = 1
"""A job that is at work calls `watch` several times in this long."""


@dataclass(frozen=True)
class Remaining:
    seconds: float
    tokens: int
    usd: float


def live_state(state: State, reason: str = "", until: float | None = None) -> StateChanged:
    """Make the record of a live state, with this process as the driver."""
    return StateChanged(
        state=state, reason=reason, pid=os.getpid(), pid_started=psutil.Process().create_time(), until=until
    )


class Meter:
    def __init__(self, ledger: Ledger, limits: Limits) -> None:
        self.ledger = ledger
        self.limits = limits
        self._lock = threading.RLock()
        self._spent = ledger.last(Spent) or Spent()
        self._seconds = self._spent.seconds
        self._counted_to = self._polled_at = self._busy_until = time.monotonic()
        self._waiters = 0
        self._halt: tuple[State, str] | None = None
        self._request: StopRequest | None = None
        # An old pause is over now that the run is driven again. An old cancel still holds, whatever came after it.
        self._handled_seq = max((request.seq for request in ledger.all(StopRequest, last=1)), default=0)
        if (state := ledger.last(StateChanged)) and state.pid == os.getpid():
            self._handled_seq = min(self._handled_seq, state.seq)  # It came while this process was starting the run.

    def announce(self, state: State, reason: str = "", until: float | None = None) -> None:
        """Record that this process drives the run, in this state."""
        self.ledger.add(live_state(state, reason, until))

    def spend(self, usage: Usage | None = None, *records: Record) -> None:
        """Add a usage to the totals, and store them together with `records`."""
        self.count(Spent.of(usage or Usage()), *records)

    def count(self, more: Spent, *records: Record) -> None:
        """Add to the totals, and store them together with `records`. The seconds are this meter's own."""
        with self._lock:
            self._spent = (self._spent + more).but(seconds=round(self._count_time(), 3))
            self.ledger.add(*records, self._spent)

    def _count_time(self) -> float:
        """Return the seconds used so far. The clock stops only while a job waits and no other is at work."""
        with self._lock:
            now = time.monotonic()
            self._seconds += max(0, (min(now, self._busy_until) if self._waiters else now) - self._counted_to)
            self._counted_to = now
            return self._seconds

    def rewind(self, seconds_left: float) -> None:
        """Give back the time since this much was left, which turned out to be part of a wait."""
        with self._lock:
            self._seconds = min(self._count_time(), self.limits.minutes * 60 - seconds_left)

    def left(self) -> Remaining:
        with self._lock:
            return Remaining(
                seconds=self.limits.minutes * 60 - self._count_time(),
                tokens=self.limits.tokens - self._spent.limited_tokens(self.limits),
                usd=self.limits.usd - (self._spent.usd or 0),
            )

    def halt(self, state: State, reason: str) -> None:
        """Make every thread of the run halt when it next polls. Safe in a signal handler."""
        self._halt = self._halt or (state, reason)

    def watch(self) -> None:
        """Raise `Halt` if the step in progress must end. Call it often: it also shows that a job is at work."""
        self._raise_if_halted(PAUSE_GRACE_SECONDS)
        self._busy_until = time.monotonic() + _BUSY_SECONDS

    def watch_idle(self) -> None:
        """Do as `watch` does for a job that has nothing to do, and so must not keep the clock going."""
        self._raise_if_halted(PAUSE_GRACE_SECONDS)

    def between_steps(self) -> None:
        """Raise `Halt` if the next step must not start. A pause gets no grace here."""
        self._polled_at = 0
        self._raise_if_halted(grace=0)
        if pending_amendment(self.ledger):
            raise Halt("waiting", "its contract is being amended")  # The driver does that, and starts the graph again.

    def before_call(self) -> None:
        """Raise `Halt` unless there is budget for another request to a model."""
        self._raise_if_halted(grace=0)
        left = self.left()
        if left.tokens <= 0:
            whose = "" if self.limits.caps_all_tokens else " by calls that have no price"
            raise Halt("budget-exhausted", f"the budget of {self.limits.tokens:,} tokens is used up{whose}")
        if left.usd <= 0:
            raise Halt("budget-exhausted", f"the budget of {self.limits.usd:g} usd is used up")

    def _raise_if_halted(self, grace: float) -> None:
        now = time.monotonic()
        if now - self._polled_at > _POLL_SECONDS:
            self._polled_at = now
            requests = [r for r in self.ledger.all(StopRequest) if r.state == "cancelled" or r.seq > self._handled_seq]
            self._request = min(requests, key=lambda request: request.state != "cancelled", default=None)
        if (request := self._request) and (request.state == "cancelled" or time.time() >= request.at + grace):
            raise Halt(request.state, f"{request.state} on request")
        if self._halt:
            raise Halt(*self._halt)
        if self.left().seconds <= 0:
            raise Halt("budget-exhausted", f"the budget of {self.limits.minutes:g} minutes is used up")
        if self._seconds - self._spent.seconds > _SAVE_SECONDS:
            self.spend()

    def wait(self, reason: str, seconds: float) -> None:
        """Make this job wait, open to a pause or a cancel. The time counts only while another job is at work."""
        until = time.time() + seconds
        if seconds > HOLD_WORKER_SECONDS and self.ledger.last(Queued):
            self.announce("waiting", reason, until)
            raise Halt("waiting", reason)
        with self._lock:
            self.spend()
            self._waiters += 1
            self._busy_until = 0  # Until another job calls `watch`.
            self.announce("waiting", reason, until)
        try:
            while time.time() < until:
                self._raise_if_halted(grace=0)
                time.sleep(max(0, min(_POLL_SECONDS, until - time.time())))
        finally:
            with self._lock:
                self.spend()
                self._waiters -= 1
                if not self._waiters:
                    self.announce("running")
