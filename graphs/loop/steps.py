"""The nodes of the steps that call no model. Each reports a situation, and the router decides what follows."""

import math
import os
import shutil
import time
from itertools import pairwise
from string import Template
from typing import Literal

from nextleg.graphs.wiring import GraphState
from nextleg.orchestrator.contract.checks import Check
from nextleg.orchestrator.contract.text import digest, one_line, plural
from nextleg.orchestrator.ledger.activity import Notice
from nextleg.orchestrator.ledger.loops import Acted, Began, Failed, Intent, Signal, Taken
from nextleg.orchestrator.loops.content import content_of, fingerprint
from nextleg.orchestrator.loops.due import RECHECK_SECONDS, Waiting, judge_wait
from nextleg.orchestrator.loops.files import gather
from nextleg.orchestrator.loops.history import why_maybe_done
from nextleg.orchestrator.loops.loop import Loop
from nextleg.orchestrator.loops.polling import link_fault, poll
from nextleg.orchestrator.loops.signals import pending, settled, still_since
from nextleg.orchestrator.loops.spec import Wait
from nextleg.orchestrator.proof.figures import missed_bound, readings
from nextleg.orchestrator.proof.file_and_url_checks import run_file_check

from .context import CycleContext, StepResult

_LINK_SECONDS = 30


def verify_step(state: GraphState, context: CycleContext) -> Literal["checked"]:
    result = verify(context)
    return context.report(result if result.situation == "passed" else _failure(context, result.detail))


def _failure(context: CycleContext, text: str) -> StepResult:
    step = context.step
    context.ledger.add(Failed(step=step.id, text=text))
    if context.loop.spec.route(step, "failed") != "repair":
        return StepResult("failed", text)
    # Checks alone would only fail again.
    can_repair = step.back_to or step.kind != "verify"
    return StepResult("failed" if can_repair and context.cycle.failures(step) < step.tries else "stuck", text)


def run_step(state: GraphState, context: CycleContext) -> Literal["checked"]:
    """Run the step's command unless it has already succeeded, and then its checks."""
    step = context.step
    executed = context.cycle.current(Acted, step)
    if executed is None or context.ledger.all(Failed, step.id, after=executed.seq, first=1):
        shutil.rmtree(context.cycle.outputs_of(step), ignore_errors=True)
        if fault := context.execute(step.run or "", step.timeout).fault:
            return context.report(_failure(context, fault))
        context.ledger.add(Acted(step=step.id))
    return verify_step(state, context)


def action_step(state: GraphState, context: CycleContext) -> Literal["checked"]:
    """Work out whether the action has taken place. Only `act` runs it, after the router's or a person's yes."""
    step = context.step
    if (intent := context.ledger.last(Intent, step.id)) is None:
        doubt = why_maybe_done(context.cycle, step)
        is_lifted = context.cycle.unblocked_at > context.ledger.latest(Began, step.id).seq
        is_unasked = context.loop.spec.route(step, "outward") == "act" and not is_lifted
        return context.report(StepResult("unknown" if doubt and is_unasked else "outward", doubt))
    acted = next(iter(context.ledger.all(Acted, step.id, after=intent.seq)), None)
    went_well = acted is not None and not acted.fault
    result = verify(context)
    if result.situation == "passed" and (went_well or intent.provable):
        weaker = "its checks passed before it too" if step.verify else "it has no check"
        caveats = () if intent.provable else (f"exited with 0; {weaker}",)
        return context.report(result._replace(evidence=result.evidence + caveats))
    fault = acted.fault or f"it ran, but a check fails: {result.detail}" if acted else "it was cut off"
    if context.cycle.unblocked_at > intent.seq:
        return context.report(StepResult("outward", f"It was tried before, and {fault}"))
    if acted:
        return context.report(StepResult("unverified", fault))
    doubt = result.detail or "no check can show whether it took place"
    return context.report(StepResult("unknown", f"{fault}, and {doubt}"))


def act(state: GraphState, context: CycleContext) -> Literal["checked"]:
    """Run the action, with its intent recorded first so that no crash repeats it unasked."""
    step = context.step
    provable = can_prove(context)
    approved = context.approved.pop(step.id, None)
    if approved and approved != fingerprint(step, content_of(context.cycle, step)):
        return "checked"  # It changed while the checks ran.
    context.intend(provable=provable)
    executed = context.execute(step.action or "", step.timeout)
    # A command that was cut off may have done its work, so it gets no outcome.
    context.ledger.add(Notice(text=executed.fault) if executed.cut_off else Acted(step=step.id, fault=executed.fault))
    return action_step(state, context)


def wait_step(state: GraphState, context: CycleContext) -> Literal["checked"]:
    """Gather what has arrived, send a reminder that is due, and report whether the wait is over."""
    loop, step, wait = context.loop, context.step, context.step.wait or Wait(time=0)
    if loop.ledger.get(Taken, f"{context.cycle.run}/{step.id}/{wait.name}"):
        return context.report(StepResult("passed"))
    poll(loop)  # The steps before may have taken hours.
    arrived, settle = pending(loop, wait.name), loop.spec.settle_of(wait.name, wait)
    whole = settled(loop, arrived, settle)
    gather(loop, whole, context.cycle.outputs_of(step))
    began = context.ledger.latest(Began, step.id).time
    ready = [_ready_at(loop, s, settle, s in whole) for s in arrived if s.time > began or not wait.fresh]

    def judge() -> Waiting:
        sent, failed = _reminders(context)
        return judge_wait(wait, began, loop.now(), ready, [i.time for i in sent], [i.time for i in failed])

    if (waiting := judge()).remind:
        _remind(context, wait.remind or "")
        if (waiting := judge()).remind:  # It failed. The next tick tries again, and so does a watcher in time.
            waiting = waiting._replace(until=min(waiting.until or math.inf, loop.now() + RECHECK_SECONDS))
    so_far = f"{waiting.arrived} of {plural(wait.count, 'file' if wait.files else 'signal')} of {wait.name} arrived"
    if waiting.situation == "input-missing" and (wait.time is not None or waiting.arrived >= wait.count):
        so_far = f"{'it goes' if wait.time is not None else f'{so_far}; it goes'} on {loop.when(waiting.until or 0)}"
    elif waiting.situation == "overdue":
        so_far = f"the deadline has passed, and {so_far}"
    evidence = (so_far,) if wait.name else ()
    return context.report(StepResult(waiting.situation, so_far, evidence, waiting.until, tuple(whole)))


def _ready_at(loop: Loop, signal: Signal, settle: float, is_whole: bool) -> float:
    """When the signal has settled. For a file that is still held open, that is at least one more `settle` away."""
    moment = still_since(loop, signal) + settle
    if is_whole or moment > loop.now():
        return moment
    loop.warnings.append(f"{signal.path} does not count yet: it is open for writing.")
    return loop.now() + settle


def _reminders(context: CycleContext) -> tuple[list[Intent], list[Intent]]:
    """The step's reminders that were sent, and those that failed or were cut off."""
    ledger, step = context.ledger, context.step
    records = sorted([*ledger.all(Intent, step.id), *ledger.all(Acted, step.id)], key=lambda r: r.seq)
    sent = {record.seq for record, end in pairwise(records) if isinstance(end, Acted) and not end.fault}
    intents = [record for record in records if isinstance(record, Intent)]
    return [each for each in intents if each.seq in sent], [each for each in intents if each.seq not in sent]


def _remind(context: CycleContext, command: str) -> None:
    """Send a reminder. Every try at it has the same key, so that its receiver can drop a repeat."""
    step = context.step
    sent, failed = _reminders(context)
    number = 1 + len(sent) + sum(intent.seq < sent[-1].seq for intent in failed if sent)
    context.intend()
    key = f"{context.variables()['NEXTLEG_KEY']}-{number}"
    fault = context.execute(command, step.timeout, NEXTLEG_KEY=key).fault
    is_news = fault and number > len(sent) + len(failed)
    notices = [Notice(text=f"The reminder of {step.id} failed, and is tried again: {fault}")] if is_news else []
    context.ledger.add(Acted(step=step.id, fault=fault), *notices)


def verify(context: CycleContext) -> StepResult:
    """Test the outside world as it is now, up to the first failure. A person is asked last, if the rest passes."""
    checks = sorted(context.step.verify, key=lambda check: bool(check.human))
    for check in checks:
        fault = _fault(context, check)
        for _ in range(check.retries):
            if fault:
                time.sleep(1)
                fault = _fault(context, check)
        if fault:
            return StepResult("failed", fault)
    return StepResult("passed", evidence=tuple(f"passed: {one_line(check.label)}" for check in checks))


def can_prove(context: CycleContext) -> bool:
    """Say whether a check fails before the action. One that already passes cannot show that it took place."""
    return any(check.human or _fault(context, check) for check in context.step.verify)


def _fault(context: CycleContext, check: Check) -> str:
    if check.run:
        executed = context.execute(check.run, check.timeout, is_check=True)
        return executed.fault or _out_of_bounds(check, executed.output)
    if check.human:
        return _refusal(context, check)
    subject = Template(check.file or check.url or "").safe_substitute({**os.environ, **context.variables()})
    if check.file:
        fault = run_file_check(check.but(file=str(context.loop.path(subject))), context.loop.file.parent).fault
    else:
        fault = link_fault(subject, min(check.timeout, _LINK_SECONDS), check.contains)
    return fault and f"{subject}: {fault}"


def _out_of_bounds(check: Check, output: str) -> str:
    if check.at_most is None and check.at_least is None:
        return ""
    miss = missed_bound(check, readings(output))
    return miss and f"{check.label}: {miss}"


def _refusal(context: CycleContext, check: Check) -> str:
    step, files = context.step, content_of(context.cycle, context.step)
    about = digest(check.id, fingerprint(step, files))
    answer = context.ask_person("human", about, check.label, "Look first. To reject, say what is wrong.", files)
    if answer.choice == "approve":
        return ""
    return f"the user said no to: {check.label} {answer.text}".strip()
