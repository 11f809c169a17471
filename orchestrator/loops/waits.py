"""Decide whether a wait is over, overdue or due a reminder. It reads no clock, so any moment can be asked about."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from .spec import Wait


class Waiting(NamedTuple):
    situation: Literal["passed", "input-missing", "overdue"]
    arrived: int = 0
    until: float | None = None
    """When to look again, if nothing arrives before."""
    remind: bool = False
    """A reminder is due. Send it, and ask again."""


def judge_wait(
    wait: Wait,
    began: float,
    now: float,
    ready: Sequence[float],
    reminders: Sequence[float],
    failed: Sequence[float] = (),
) -> Waiting:
    """`ready` holds when each arrival has settled. `reminders` were sent at these times, and `failed` ones tried."""
    times = sorted(ready)
    if wait.time is not None or len(times) >= wait.count:
        settled = began + wait.time if wait.time is not None else times[wait.count - 1]
        if wait.files and wait.settle:
            # Files that come meanwhile may settle too. Later ones may not, or a stream of them would never end.
            settled = max(time for time in times if time < settled + wait.settle)
        return Waiting("passed", len(times)) if now >= settled else Waiting("input-missing", len(times), settled)
    deadline = None if wait.deadline is None else began + wait.deadline
    reminder = _next_reminder(wait, began, deadline, max(reminders, default=None))
    end = deadline
    if wait.remind and deadline is not None:
        # The grace runs from when people were told, which after a long sleep is later than the deadline.
        # If no reminder gets through it runs from the first try, so that the wait still ends.
        end = next((time + wait.grace for time in (*reminders, *failed) if time >= deadline), None)
    overdue = end is not None and now >= end
    until = min((time for time in (reminder, end) if time is not None and time > now), default=None)
    remind = reminder is not None and now >= reminder
    return Waiting("overdue" if overdue else "input-missing", len(times), until, remind)


def _next_reminder(wait: Wait, began: float, deadline: float | None, last: float | None) -> float | None:
    """Reminders that were missed collapse into one."""
    times = [(began if last is None else last) + wait.remind_every] if wait.remind_every else []
    if wait.remind and deadline is not None and (last is None or last < deadline):
        times.append(deadline)
    return min(times, default=None)
