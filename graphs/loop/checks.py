"""Run a step's checks. They test the outside world as it is now, where a goal's checks test a commit."""

import os
import time
from string import Template

from nextleg.orchestrator.contract.checks import Check
from nextleg.orchestrator.contract.text import digest, one_line
from nextleg.orchestrator.loops.content import content_of, fingerprint
from nextleg.orchestrator.loops.polling import link_fault
from nextleg.orchestrator.proof.figures import missed_bound, readings
from nextleg.orchestrator.proof.file_and_url_checks import run_file_check

from .context import CycleContext, StepResult

_LINK_SECONDS = 30


def verify(context: CycleContext) -> StepResult:
    """Run the checks up to the first failure. A person is asked last, about work that has passed the rest."""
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
