"""The steps that call no model. Each says what it found, and the router says what follows."""

import shutil

from ...orchestrator.contract.text import plural
from ...orchestrator.ledger.activity import Notice
from ...orchestrator.ledger.loops import Acted, Began, Failed, Intent, Taken
from ...orchestrator.loops.content import content_of, fingerprint
from ...orchestrator.loops.files import gather
from ...orchestrator.loops.senses import look
from ...orchestrator.loops.signals import pending
from ...orchestrator.loops.spec import Step, Wait
from ...orchestrator.loops.waits import Waiting, judge_wait
from .checks import can_prove, verify
from .context import Drive, Found


def verify_step(drive: Drive, step: Step) -> Found:
    found = verify(drive, step)
    return found if found.situation == "passed" else _failure(drive, step, found.detail)


def _failure(drive: Drive, step: Step, text: str) -> Found:
    drive.ledger.add(Failed(step=step.id, text=text))
    if drive.loop.spec.route(step, "failed") != "repair":
        return Found("failed", text)
    # Checks alone would only fail again.
    can_repair = step.back_to or step.kind != "verify"
    return Found("failed" if can_repair and drive.cycle.failures(step) < step.tries else "stuck", text)


def run_step(drive: Drive, step: Step) -> Found:
    ran = drive.cycle.current(Acted, step)
    if ran is None or drive.ledger.all(Failed, step.id, after=ran.seq, first=1):
        shutil.rmtree(drive.cycle.outputs_of(step), ignore_errors=True)
        if fault := drive.execute(step, step.run or "", step.timeout).fault:
            return _failure(drive, step, fault)
        drive.ledger.add(Acted(step=step.id))
    return verify_step(drive, step)


def action_step(drive: Drive, step: Step) -> Found:
    """Never runs the action. That is `act`, which only the router or a person's yes leads to."""
    if (intent := drive.ledger.last(Intent, step.id)) is None:
        return Found("outward")
    acted = next(iter(drive.ledger.all(Acted, step.id, after=intent.seq)), None)
    went_well = acted is not None and not acted.fault
    found = verify(drive, step)
    if found.situation == "passed" and (went_well or intent.provable):
        weaker = "its checks passed before it too" if step.verify else "it has no check"
        return found._replace(evidence=found.evidence + (f"exited with 0; {weaker}",) * (not intent.provable))
    fault = acted.fault or f"it ran, but a check fails: {found.detail}" if acted else "it was cut off"
    if drive.cycle.unblocked_at > intent.seq:
        return Found("outward", f"It was tried before, and {fault}")
    if acted:
        return Found("unverified", fault)
    return Found("unknown", f"{fault}, and {found.detail or 'no check can show whether it took place'}")


def act(drive: Drive, step: Step, found: Found) -> Found:
    provable = can_prove(drive, step)
    approved = drive.approved.pop(step.id, None)
    if approved and approved != fingerprint(step, content_of(drive.cycle, step)):
        return found  # It changed while the checks ran.
    drive.ledger.add(Intent(step=step.id, time=drive.loop.now(), provable=provable))
    drive.ledger.add(Acted(step=step.id, fault=drive.execute(step, step.action or "", step.timeout).fault))
    return action_step(drive, step)


def wait_step(drive: Drive, step: Step) -> Found:
    loop, wait = drive.loop, step.wait or Wait(time=0)
    if loop.ledger.get(Taken, f"{drive.cycle.run}/{step.id}/{wait.name}"):
        return Found("passed")
    look(loop)  # The steps before may have taken hours.
    arrived = pending(loop, wait.name)
    gather(loop, arrived, drive.cycle.outputs_of(step))
    _own_up_to_lost_reminder(drive, step)

    def judge() -> Waiting:
        reminders = [intent.time for intent in drive.ledger.all(Intent, step.id)]
        began = drive.ledger.latest(Began, step.id).time
        return judge_wait(wait, began, loop.now(), [signal.time for signal in arrived], reminders)

    if (waiting := judge()).remind:
        _remind(drive, step, wait.remind or "")
        waiting = judge()
    so_far = f"{waiting.arrived} of {plural(wait.count, 'file' if wait.files else 'signal')} of {wait.name} arrived"
    if waiting.situation == "input-missing" and (wait.time is not None or waiting.arrived >= wait.count):
        so_far = f"{'it goes' if wait.time is not None else f'{so_far}; it goes'} on {loop.when(waiting.until or 0)}"
    elif waiting.situation == "overdue":
        so_far = f"the deadline has passed, and {so_far}"
    return Found(waiting.situation, so_far, (so_far,) if wait.name else (), waiting.until)


def _remind(drive: Drive, step: Step, command: str) -> None:
    key = f"{drive.variables(step)['NEXTLEG_KEY']}-{len(drive.ledger.all(Intent, step.id)) + 1}"
    drive.ledger.add(Intent(step=step.id, time=drive.loop.now()))
    fault = drive.execute(step, command, step.timeout, NEXTLEG_KEY=key).fault
    notices = [Notice(text=f"The reminder of {step.id} failed: {fault}")] if fault else []
    drive.ledger.add(Acted(step=step.id, fault=fault), *notices)


def _own_up_to_lost_reminder(drive: Drive, step: Step) -> None:
    if (intent := drive.ledger.last(Intent, step.id)) and not drive.ledger.all(Acted, step.id, after=intent.seq):
        notice = Notice(text=f"The reminder of {step.id} was cut off. It may have been sent, so it is not sent again.")
        drive.ledger.add(Acted(step=step.id, fault="cut off"), notice)
