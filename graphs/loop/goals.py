"""A goal step: an ordinary goal run, within the budgets of the cycle and the day."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nextleg.orchestrator.api import control
from nextleg.orchestrator.api import run as api
from nextleg.orchestrator.config.goal_files import read_goal
from nextleg.orchestrator.contract.budget import Budget
from nextleg.orchestrator.contract.errors import Halt, InputError
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.states import FINAL, LIVE
from nextleg.orchestrator.contract.text import one_line
from nextleg.orchestrator.ledger.activity import Answered, Spent, StopRequest
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.loops import Charged, Delegated
from nextleg.orchestrator.ledger.plans import Briefing, Contract
from nextleg.orchestrator.ledger.rounds import Lesson
from nextleg.orchestrator.ledger.snapshot import RunSnapshot
from nextleg.orchestrator.ledger.status import current_state, status_of
from nextleg.orchestrator.loops.cycle import Cycle
from nextleg.orchestrator.loops.due import RECHECK_SECONDS
from nextleg.orchestrator.loops.spec import Step
from nextleg.orchestrator.loops.spending import allowance, spent_by, today

from .briefing import briefing_for
from .context import WITHDRAWN, CycleContext, StepResult
from .steps import verify_step
from .workspaces import export_work, place_to_work


def goal_step(drive: CycleContext, step: Step) -> StepResult:
    try:
        run = _goal_run(drive, step)
        old_request = run.last(StopRequest)
        if _may_go_on(drive, step, run):
            _resume(drive, step, run)
    except InputError as error:
        # Nothing was spent, so this is tried again.
        drive.stop("blocked", f"{step.id}: {error}", drive.loop.now() + RECHECK_SECONDS)
    _learn_from(drive, run)
    status = status_of(run)
    if status.state == "done":
        export_work(drive.cycle, step, run)
        found = verify_step(drive, step)
        grounds = status.receipt.proved if status.receipt else []
        proved = [f"proved by run {run.run}: {one_line(ground.check)}" for ground in grounds]
        return found._replace(evidence=(*dict.fromkeys(proved), *found.evidence))
    reason = f"its goal run {run.run} is {status.state}: {status.reason}"
    if status.state in ("blocked", "cancelled"):
        drive.meter.between_steps()  # The cancel may be the cycle's own.
        return StepResult("stuck", reason)
    if status.state == "needs-input":
        _pass_on_questions(drive, step, run)
        return goal_step(drive, step)
    if status.state == "budget-exhausted":
        _flags(drive, step, run)  # Halts with the name of the budget, if it is not the goal's own.
    if status.state in LIVE:
        drive.stop("waiting", f"{step.id}: another process drives its goal run {run.run}", drive.loop.now() + 60)
    if status.state == "paused" and run.last(StopRequest) != old_request and not drive.cycle.is_paused:
        drive.ledger.add(StopRequest(state="paused"))
    raise Halt(status.state, status.reason)


def _goal_run(drive: CycleContext, step: Step) -> Ledger:
    """Recorded before it is driven, so that a crash never pays for a second one."""
    cycle, loop = drive.cycle, drive.loop
    if delegated := cycle.current(Delegated, step):
        run = loop.ledger_of(delegated.run)
        standing = current_state(run)
        if standing.state == "done" or cycle.unblocked_at < standing.seq:
            return run
        if standing.state != "cancelled" and _goal(drive, step) == run.all(Contract, first=1)[0].goal:
            return run
        # The person who lifted the block has given up on that run, or has mended its goal file.
        cancel_goal_runs(cycle)
    flags = _flags(drive, step, None)
    repository, base = place_to_work(cycle, step)
    started = api.run(_file(drive, step), repository=repository, base=base, home=loop.home, drive=False, **flags)
    run = loop.ledger_of(started.run)
    run.add(Briefing(text=briefing_for(cycle, step)))
    drive.ledger.add(Delegated(step=step.id, run=run.run))
    return run


def _file(drive: CycleContext, step: Step) -> Path:
    return drive.loop.path(step.goal or "")


def _goal(drive: CycleContext, step: Step) -> Goal:
    return read_goal(_file(drive, step))


def _may_go_on(drive: CycleContext, step: Step, run: Ledger) -> bool:
    """A blocked run is never resumed by the clock: that would pay for the same failure at every tick."""
    standing = current_state(run)
    if standing.state == "blocked":
        return drive.cycle.unblocked_at > standing.seq
    if standing.state == "needs-input":
        _pass_on_questions(drive, step, run)
    return standing.state not in (*FINAL, *LIVE)


def _pass_on_questions(drive: CycleContext, step: Step, run: Ledger) -> None:
    """The cycle asks in the run's place, so that either id takes the answer. Halts until there is one."""
    for question in RunSnapshot(run).open_questions[:1]:
        name = f"step/{step.id}/{run.run}/{question.id}"
        while (old := drive.ledger.get(Answered, name)) and old.choice == WITHDRAWN:
            name += "+"
        run.add(drive.put(question.but(id=name)).but(question=question.id))


def _flags(drive: CycleContext, step: Step, run: Ledger | None) -> dict[str, Any]:
    """Halts if a budget is used up."""
    options = drive.options
    cycle_limits, own = (options.budget_for(each.budget).limits() for each in (drive.loop.spec, _goal(drive, step)))
    limits, used_up, until = allowance(drive.cycle, cycle_limits, own, run)
    if used_up:
        drive.stop("budget-exhausted", f"{step.id}: {used_up}", until or drive.loop.now() + RECHECK_SECONDS)
    # The cycle tells of its own stops.
    return dict(options.but(budget=Budget.model_validate(limits), notify=""))


def _resume(drive: CycleContext, step: Step, run: Ledger) -> None:
    loop, flags = drive.loop, _flags(drive, step, run)
    loop.ledger.add(Charged(day=today(loop), run=run.run, before=spent_by(run)))
    with _passing_on_stops(drive, run):
        api.resume(
            run.run, repository=RunSnapshot(run).started.folder, home=loop.home, on_record=drive.on_record, **flags
        )


@contextmanager
def _passing_on_stops(drive: CycleContext, run: Ledger) -> Iterator[None]:
    """A pause or a cancel of the cycle reaches its goal run."""
    finished, heard = threading.Event(), max((r.seq for r in drive.ledger.all(StopRequest, last=1)), default=0)
    drive.meter.between_steps()

    def listen() -> None:
        while not finished.wait(0.2):
            # Again and again, since a run does not hear a pause from before it was resumed.
            for request in drive.ledger.all(StopRequest, after=heard, last=1):
                if (last := run.last(StopRequest)) is None or last.seq < max(request.seq, current_state(run).seq):
                    run.add(request)

    (listener := threading.Thread(target=listen, daemon=True)).start()
    try:
        yield
    finally:
        finished.set()
        listener.join()


def _learn_from(drive: CycleContext, run: Ledger) -> None:
    """Bring the cycle's spending up to date, and keep the run's lessons for later cycles."""
    spent = [drive.loop.ledger_of(name).last(Spent) or Spent() for name in drive.cycle.goal_runs]
    drive.meter.count(sum(spent, Spent()) - (drive.ledger.last(Spent) or Spent()))
    for lesson in run.all(Lesson):
        drive.loop.ledger.add(lesson)


def cancel_goal_runs(cycle: Cycle) -> None:
    for name in cycle.goal_runs:
        if current_state(cycle.loop.ledger_of(name)).state not in FINAL:
            control.cancel(name, home=cycle.loop.home)
