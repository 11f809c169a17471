"""Decide whether a loop has anything to do. Until it has, a tick does no more than this, so waiting is free."""

from nextleg.orchestrator.contract.states import FINAL
from nextleg.orchestrator.ledger.activity import Answered, StateChanged, StopRequest
from nextleg.orchestrator.ledger.ledger import Record
from nextleg.orchestrator.ledger.loops import CycleOpened, Resumed, Signal
from nextleg.orchestrator.ledger.snapshot import RunSnapshot
from nextleg.orchestrator.ledger.status import current_state

from .cycle import Cycle, newest_cycle
from .loop import Loop
from .signals import pending, settled
from .spec import SCHEDULE, START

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
