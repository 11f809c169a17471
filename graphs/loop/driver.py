"""Open a cycle, and drive it from where it is to its next stop."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from nextleg.graphs.wiring import Stop
from nextleg.orchestrator.contract.states import FINAL
from nextleg.orchestrator.contract.text import one_line
from nextleg.orchestrator.ledger.activity import Activity, Configured, Notice, Started, StateChanged
from nextleg.orchestrator.ledger.ledger import Ledger, Listener, Record
from nextleg.orchestrator.ledger.loops import CycleOpened
from nextleg.orchestrator.ledger.status import current_state
from nextleg.orchestrator.loops.cycle import TRIGGER, Cycle, newest_cycle
from nextleg.orchestrator.loops.due import is_over, reason_to_start, starting_signals, triggers
from nextleg.orchestrator.loops.files import gather, sync_folder
from nextleg.orchestrator.loops.history import follow_renamed_steps
from nextleg.orchestrator.loops.loop import Loop
from nextleg.orchestrator.loops.signals import records_to_consume
from nextleg.orchestrator.loops.state import loop_status
from nextleg.orchestrator.session.driving import notify, open_ledger, pausing_on_signals, sole_driver

from .context import CycleContext
from .goals import cancel_goal_runs
from .graph import loop_graph
from .outcomes import record_progress
from .workspaces import options_of


def drive(loop: Loop, on_record: Listener | None, publish: Callable[[], object]) -> None:
    """Drive the newest cycle, or open one. The caller holds the loop's lock, and has found that something is due."""
    options, cycle = options_of(loop, loop.setup), newest_cycle(loop)
    if cycle is None or is_over(cycle):
        # What was due may have been a cycle that has been cancelled since.
        if not (why := reason_to_start(loop)):
            return None
        cycle = _open_cycle(loop, cycle.opened.number + 1 if cycle else 1, why)
    ledger = cycle.ledger
    if on_record:
        ledger.listeners.append(partial(_tell, on_record, ledger))
    with sole_driver(cycle.folder, ledger):
        if current_state(ledger).state in FINAL:
            return cancel_goal_runs(cycle)
        follow_renamed_steps(cycle)
        title = f"cycle {cycle.opened.number} of {one_line(loop.goal)}"
        ledger.add(Started(what="loop", folder=str(loop.file.parent), title=title))
        shown = options.but(budget=options.budget_for(loop.spec.budget))
        if (configured := ledger.last(Configured)) is None or configured.options != shown:
            ledger.add(Configured(options=shown))
        before = next((s for s in reversed(ledger.all(StateChanged, last=4)) if s.state != "running"), None)
        stopped = _take_steps(CycleContext(cycle, options, on_record, partial(_show_progress, cycle, publish)))
    # A block that is checked again and again, or a wait that goes on, is no news.
    is_old = before and (before.state, before.reason) == (stopped["state"], stopped["reason"])
    if stopped["state"] != "waiting" and not is_old:
        notify(ledger, loop_status(loop, just_driven=True))
    return None


def _tell(listener: Listener, ledger: Ledger, record: Record) -> None:
    """Pass on the start of each step. The tick itself prints where the cycle stops, and its warnings."""
    if isinstance(record, Activity):
        listener(ledger, Notice(text=f"step {record.checkpoint}: {record.detail}"))


def _show_progress(cycle: Cycle, publish: Callable[[], object]) -> None:
    record_progress(cycle)
    publish()


def _open_cycle(loop: Loop, number: int, why: str) -> Cycle:
    """One write opens the cycle and uses up its signals, so that no crash can start two or lose one."""
    with open_ledger(home=loop.home) as fresh:
        opened = CycleOpened(number=number, run=fresh.run, why=one_line(why, 300), time=loop.now())
    cycle = Cycle(loop, opened)
    signals = starting_signals(loop)
    if inputs := [signal for signal in signals if signal.name in loop.spec.start_on]:
        gather(loop, inputs, cycle.outputs / TRIGGER)
        sync_folder(cycle.outputs / TRIGGER)
    loop.ledger.add(
        opened, *(record for name in triggers(loop) for record in records_to_consume(loop, name, opened.run, signals))
    )
    return Cycle(loop, loop.ledger.latest(CycleOpened))


def _take_steps(context: CycleContext) -> Stop:
    cycle, ledger = context.cycle, context.ledger
    with pausing_on_signals(context.meter):
        context.meter.announce("running")
        if cycle.is_paused:
            context.meter.halt("paused", "paused on request")
        try:
            stop: Stop = loop_graph().invoke({}, {"recursion_limit": 10**6}, context=context)["stops"][0]
        except Exception as error:
            with suppress(Exception):  # A full disk may be the cause.
                ledger.add(StateChanged(state="interrupted", reason=f"{type(error).__name__}: {error}"))
            raise
    return stop
