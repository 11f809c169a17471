"""The steps that call no model. Each says what it found, and the router says what follows."""

import math
import shutil
from itertools import pairwise

from nextleg.orchestrator.contract.text import plural
from nextleg.orchestrator.ledger.activity import Notice
from nextleg.orchestrator.ledger.loops import Acted, Began, Failed, Intent, Signal, Taken
from nextleg.orchestrator.loops.content import content_of, fingerprint
from nextleg.orchestrator.loops.due import RECHECK_SECONDS
from nextleg.orchestrator.loops.files import gather
from nextleg.orchestrator.loops.history import why_maybe_done
from nextleg.orchestrator.loops.loop import Loop
from nextleg.orchestrator.loops.polling import look
from nextleg.orchestrator.loops.signals import pending, settled, still_since
from nextleg.orchestrator.loops.spec import Step, Wait
from nextleg.orchestrator.loops.waits import Waiting, judge_wait

from .checks import can_prove, verify
from .context import CycleContext, StepResult


def verify_step(drive: CycleContext, step: Step) -> StepResult:
    found = verify(drive, step)
    return found if found.situation == "passed" else _failure(drive, step, found.detail)


def _failure(drive: CycleContext, step: Step, text: str) -> StepResult:
    drive.ledger.add(Failed(step=step.id, text=text))
    if drive.loop.spec.route(step, "failed") != "repair":
        return StepResult("failed", text)
    # Checks alone would only fail again.
    can_repair = step.back_to or step.kind != "verify"
    return StepResult("failed" if can_repair and drive.cycle.failures(step) < step.tries else "stuck", text)


def run_step(drive: CycleContext, step: Step) -> StepResult:
    ran = drive.cycle.current(Acted, step)
    if ran is None or drive.ledger.all(Failed, step.id, after=ran.seq, first=1):
        shutil.rmtree(drive.cycle.outputs_of(step), ignore_errors=True)
        if fault := drive.execute(step, step.run or "", step.timeout).fault:
            return _failure(drive, step, fault)
        drive.ledger.add(Acted(step=step.id))
    return verify_step(drive, step)


def action_step(drive: CycleContext, step: Step) -> StepResult:
    """Never runs the action. That is `act`, which only the router or a person's yes leads to."""
    if (intent := drive.ledger.last(Intent, step.id)) is None:
        doubt = why_maybe_done(drive.cycle, step)
        is_lifted = drive.cycle.unblocked_at > drive.ledger.latest(Began, step.id).seq
        is_unasked = drive.loop.spec.route(step, "outward") == "act" and not is_lifted
        return StepResult("unknown" if doubt and is_unasked else "outward", doubt)
    acted = next(iter(drive.ledger.all(Acted, step.id, after=intent.seq)), None)
    went_well = acted is not None and not acted.fault
    found = verify(drive, step)
    if found.situation == "passed" and (went_well or intent.provable):
        weaker = "its checks passed before it too" if step.verify else "it has no check"
        return found._replace(evidence=found.evidence + (f"exited with 0; {weaker}",) * (not intent.provable))
    fault = acted.fault or f"it ran, but a check fails: {found.detail}" if acted else "it was cut off"
    if drive.cycle.unblocked_at > intent.seq:
        return StepResult("outward", f"It was tried before, and {fault}")
    if acted:
        return StepResult("unverified", fault)
    return StepResult("unknown", f"{fault}, and {found.detail or 'no check can show whether it took place'}")


def act(drive: CycleContext, step: Step, found: StepResult) -> StepResult:
    provable = can_prove(drive, step)
    approved = drive.approved.pop(step.id, None)
    if approved and approved != fingerprint(step, content_of(drive.cycle, step)):
        return found  # It changed while the checks ran.
    drive.intend(step, provable=provable)
    ran = drive.execute(step, step.action or "", step.timeout)
    # A command that was cut off may have done its work, so it gets no outcome.
    drive.ledger.add(Notice(text=ran.fault) if ran.cut_off else Acted(step=step.id, fault=ran.fault))
    return action_step(drive, step)


def wait_step(drive: CycleContext, step: Step) -> StepResult:
    loop, wait = drive.loop, step.wait or Wait(time=0)
    if loop.ledger.get(Taken, f"{drive.cycle.run}/{step.id}/{wait.name}"):
        return StepResult("passed")
    look(loop)  # The steps before may have taken hours.
    arrived, settle = pending(loop, wait.name), loop.spec.settle_of(wait.name, wait)
    whole = settled(loop, arrived, settle)
    gather(loop, whole, drive.cycle.outputs_of(step))
    began = drive.ledger.latest(Began, step.id).time
    ready = [_ready_at(loop, s, settle, s in whole) for s in arrived if s.time > began or not wait.fresh]

    def judge() -> Waiting:
        sent, failed = _reminders(drive, step)
        return judge_wait(wait, began, loop.now(), ready, [i.time for i in sent], [i.time for i in failed])

    if (waiting := judge()).remind:
        _remind(drive, step, wait.remind or "")
        if (waiting := judge()).remind:  # It failed. The next tick tries again, and so does a watcher in time.
            waiting = waiting._replace(until=min(waiting.until or math.inf, loop.now() + RECHECK_SECONDS))
    so_far = f"{waiting.arrived} of {plural(wait.count, 'file' if wait.files else 'signal')} of {wait.name} arrived"
    if waiting.situation == "input-missing" and (wait.time is not None or waiting.arrived >= wait.count):
        so_far = f"{'it goes' if wait.time is not None else f'{so_far}; it goes'} on {loop.when(waiting.until or 0)}"
    elif waiting.situation == "overdue":
        so_far = f"the deadline has passed, and {so_far}"
    return StepResult(waiting.situation, so_far, (so_far,) if wait.name else (), waiting.until, tuple(whole))


def _ready_at(loop: Loop, signal: Signal, settle: float, is_whole: bool) -> float:
    """When the signal has settled. For a file that is still held open, that is at least one more `settle` away."""
    moment = still_since(loop, signal) + settle
    if is_whole or moment > loop.now():
        return moment
    loop.warnings.append(f"{signal.path} does not count yet: it is open for writing.")
    return loop.now() + settle


def _reminders(drive: CycleContext, step: Step) -> tuple[list[Intent], list[Intent]]:
    """The step's reminders that were sent, and those that failed or were cut off."""
    records = sorted([*drive.ledger.all(Intent, step.id), *drive.ledger.all(Acted, step.id)], key=lambda r: r.seq)
    sent = {record.seq for record, end in pairwise(records) if isinstance(end, Acted) and not end.fault}
    intents = [record for record in records if isinstance(record, Intent)]
    return [each for each in intents if each.seq in sent], [each for each in intents if each.seq not in sent]


def _remind(drive: CycleContext, step: Step, command: str) -> None:
    """Every try at one reminder has the same key, so that its receiver can drop a repeat."""
    sent, failed = _reminders(drive, step)
    number = 1 + len(sent) + sum(intent.seq < sent[-1].seq for intent in failed if sent)
    drive.intend(step)
    fault = drive.execute(
        step, command, step.timeout, NEXTLEG_KEY=f"{drive.variables(step)['NEXTLEG_KEY']}-{number}"
    ).fault
    is_news = fault and number > len(sent) + len(failed)
    notices = [Notice(text=f"The reminder of {step.id} failed, and is tried again: {fault}")] if is_news else []
    drive.ledger.add(Acted(step=step.id, fault=fault), *notices)
