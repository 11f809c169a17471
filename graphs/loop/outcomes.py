"""What the router can do about a situation, apart from `act`."""

import shutil

from nextleg.graphs.wiring import Stop
from nextleg.orchestrator.contract.states import FINAL
from nextleg.orchestrator.contract.text import one_line
from nextleg.orchestrator.ledger.activity import StateChanged
from nextleg.orchestrator.ledger.loops import CycleProgress, Delegated, Finished, Reopened
from nextleg.orchestrator.ledger.rounds import Lesson
from nextleg.orchestrator.loops.content import content_of, fingerprint, preview
from nextleg.orchestrator.loops.cycle import Cycle
from nextleg.orchestrator.loops.due import RECHECK_SECONDS
from nextleg.orchestrator.loops.files import sync_folder
from nextleg.orchestrator.loops.signals import taking
from nextleg.orchestrator.loops.spec import Step
from nextleg.orchestrator.loops.spending import spent_by

from .context import CycleContext, StepResult
from .goals import cancel_goal_runs

_QUESTIONS = {
    "outward": ("May {id} run `{command}`?", "Read the content first. To reject, say why: later cycles are told."),
    "unknown": (
        "May {id} run `{command}` again?",
        "See whether it took place. If so, reject: the cycle goes on without repeating it.",
    ),
    "passed": ("{id} has passed. Go on with this result?", "Read the content first. To reject, say why."),
    "overdue": ("Go on with what {id} has so far?", "Leave this open to keep waiting."),
}


def write_back(drive: CycleContext, step: Step, found: StepResult) -> None:
    """The step's outputs become the cycle's. Nothing of the user's is touched: only an action does that."""
    sync_folder(drive.cycle.outputs_of(step))
    if step.wait and step.wait.name:
        drive.loop.ledger.add(*taking(drive.loop, step.wait.name, f"{drive.cycle.run}/{step.id}", found.signals))
    delegated = drive.cycle.current(Delegated, step)
    run = delegated.run if delegated else None
    drive.ledger.add(Finished(step=step.id, time=drive.loop.now(), evidence=list(found.evidence), run=run))


def skip(drive: CycleContext, step: Step, found: StepResult) -> None:
    cancel_goal_runs(drive.cycle)
    shutil.rmtree(drive.cycle.outputs_of(step), ignore_errors=True)
    evidence = [f"skipped: {one_line(found.detail, 300)}"]
    drive.ledger.add(Finished(step=step.id, time=drive.loop.now(), skipped=True, evidence=evidence))


def repair(drive: CycleContext, step: Step, found: StepResult) -> None:
    """What was sent stays sent and what arrived stays, so only the steps that make things are done again."""
    steps = drive.loop.spec.steps
    start = [each.id for each in steps].index(step.back_to or step.id)
    again = [each for each in steps[start : steps.index(step)] if each.kind not in ("action", "wait")]
    drive.ledger.add(*(Reopened(step=each.id, why=f"{step.id}: {found.detail}") for each in [*again, step]))


def block(drive: CycleContext, step: Step, found: StepResult) -> None:
    # Checks and commands cost nothing, so they are tried again. A goal run waits for a person.
    recheck = drive.loop.now() + RECHECK_SECONDS if step.run or step.verify else None
    drive.stop("blocked", f"{step.id}: {one_line(found.detail, 600)}", found.until or recheck)


def wait(drive: CycleContext, step: Step, found: StepResult) -> None:
    drive.stop("waiting", f"{step.id}: {found.detail}", found.until)


def end(drive: CycleContext, step: Step, found: StepResult) -> None:
    drive.stop("cancelled", f"ended at {step.id}: {one_line(found.detail, 600)}")


def ask(drive: CycleContext, step: Step, found: StepResult) -> StepResult:
    """Halts until there is an answer. A yes keeps the situation, which the graph then takes as approved."""
    files = content_of(drive.cycle, step)
    content, (question, advice) = fingerprint(step, files), _QUESTIONS[found.situation]
    detail = found.detail[:1].upper() + found.detail[1:]
    opening = f"{question.format(id=step.id, command=step.action)} {detail}".strip()
    text = f"{opening}\n\n{preview(drive.cycle, step, files)}".strip()
    drive.until = found.until
    answer = drive.ask_person(step, "action" if step.action else "human", f"{found.situation}/{content}", text, advice)
    if answer.choice == "approve":
        drive.approved[step.id] = content
        return found
    if found.situation == "unknown":
        return StepResult("left", "it may have taken place, and the user chose not to repeat it")
    if answer.text:
        lesson = f"The user rejected {step.id}: {one_line(answer.text, 400)}"
        drive.loop.ledger.add(Lesson(sort="abandoned", text=lesson, round=drive.cycle.opened.number))
    return StepResult("rejected", f"the user rejected it. {answer.text}".strip())


def finish(stop: Stop, state: object, drive: CycleContext) -> None:
    """Record where the cycle has stopped, and the command that takes it further."""
    cycle, command = drive.cycle, None
    if stop["state"] in FINAL:
        cancel_goal_runs(cycle)
    else:
        command = cycle.loop.command("resume" if stop["state"] == "blocked" or cycle.is_paused else "tick")
    if stop["state"] != "paused":
        drive.withdraw_other_questions()
    drive.meter.spend()
    record_progress(cycle, command)
    drive.ledger.add(StateChanged(**stop, until=drive.until))


def record_progress(cycle: Cycle, next_command: str | None = None) -> None:
    rounds = sum(int(spent_by(cycle.loop.ledger_of(run))["rounds"]) for run in cycle.goal_runs)
    cycle.ledger.add(CycleProgress(file=str(cycle.loop.file), steps=cycle.steps, rounds=rounds, next=next_command))
