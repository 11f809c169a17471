"""Decide whether a loop has anything to do. Until it has, a tick does no more than this, so waiting is free."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from nextleg.orchestrator.contract.states import FINAL
from nextleg.orchestrator.ledger.activity import Answered, StateChanged, StopRequest
from nextleg.orchestrator.ledger.ledger import Record
from nextleg.orchestrator.ledger.loops import CycleOpened, Resumed, Signal
from nextleg.orchestrator.ledger.snapshot import RunSnapshot
from nextleg.orchestrator.ledger.status import current_state

from .cycle import Cycle, newest_cycle
from .loop import Loop
from .signals import pending, settled
from .spec import SCHEDULE, START, Wait

RECHECK_SECONDS = 600
"""How often the watcher tries a blocked step's commands again. No model is called for that."""


def triggers(loop: Loop) -> list[str]:
    return list(dict.fromkeys([SCHEDULE, START, *loop.spec.start_on]))


def starting_signals(loop: Loop) -> list[Signal]:
    return [s for name in triggers(loop) for s in settled(loop, pending(loop, name), loop.spec.settle_of(name))]


def reason_to_start(loop: Loop) -> str:
    """Why a cycle should start, once the one before has ended. All the signals so far start one cycle."""
    if signals := starting_signals(loop):
        first, more = signals[0], f" (and {len(signals) - 1} more)" * (len(signals) > 1)
        return f"{first.name}: {first.text}{more}" if first.text else f"{first.name}{more}"
    is_triggered = loop.spec.schedule or loop.spec.start_on
    return "" if is_triggered or loop.ledger.last(CycleOpened) else "the first tick"


def is_over(cycle: Cycle) -> bool:
    """Say whether the cycle and its goal run have both ended. A cancel leaves the run to the next tick."""
    runs = [cycle.ledger, *map(cycle.loop.ledger_of, cycle.goal_runs[-1:])]
    return all(current_state(ledger).state in FINAL for ledger in runs)


def is_due(loop: Loop, *, eager: bool) -> bool:
    """`eager` retries a step that is blocked, asks or failed to remind, though nothing is known to have changed."""
    cycle = newest_cycle(loop)
    if cycle is None or is_over(cycle):
        return bool(reason_to_start(loop))
    latest = current_state(cycle.ledger)
    if cycle.is_paused and latest.state not in FINAL:
        return latest.state != "paused"
    if latest.pid or latest.state in ("paused", "interrupted", *FINAL):
        return True
    if latest.state == "needs-input" and not RunSnapshot(cycle.ledger).open_questions:
        return True
    if latest.until is not None and loop.now() >= latest.until:
        return True
    has_work = latest.state != "waiting" or (cycle.step is not None and cycle.has_unsent_reminder(cycle.step))
    return (eager and has_work) or _has_news(cycle, latest)


def _has_news(cycle: Cycle, latest: StateChanged) -> bool:
    loop, step = cycle.loop, cycle.step
    news: list[Record | None] = [loop.setup, cycle.ledger.last(Resumed), cycle.ledger.last(StopRequest)]
    if step and step.wait:
        news.append(loop.ledger.last(Signal, step.wait.name))
    for run in map(loop.ledger_of, cycle.goal_runs[-1:]):
        news += [run.last(Answered), run.last(StateChanged)]
    return any(record.seq > latest.seq for record in news if record)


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
    """Decide whether a wait is over, overdue or due a reminder. It reads no clock, so any moment can be asked about.

    `ready` holds when each arrival has settled. `reminders` were sent at these times, and `failed` ones tried.
    """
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
