"""The nodes that carry out the router's decisions. `act` is in `steps.py`."""

import shutil
from typing import Literal, NoReturn

from nextleg.graphs.wiring import GraphState, Stop
from nextleg.orchestrator.contract.states import FINAL
from nextleg.orchestrator.contract.text import one_line
from nextleg.orchestrator.ledger.activity import StateChanged
from nextleg.orchestrator.ledger.loops import CycleProgress, Delegated, Reopened, StepFinished
from nextleg.orchestrator.ledger.rounds import Lesson
from nextleg.orchestrator.loops.content import content_of, fingerprint
from nextleg.orchestrator.loops.cycle import Cycle
from nextleg.orchestrator.loops.due import RECHECK_SECONDS
from nextleg.orchestrator.loops.files import sync_folder
from nextleg.orchestrator.loops.routes import APPROVED
from nextleg.orchestrator.loops.signals import records_to_consume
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


def write_back(state: GraphState, context: CycleContext) -> Literal["settled"]:
    """Finish the step and keep its outputs. Nothing of the user's is touched: only an action does that."""
    step, result = context.step, context.result
    sync_folder(context.cycle.outputs_of(step))
    if step.wait and step.wait.name:
        context.loop.ledger.add(
            *records_to_consume(context.loop, step.wait.name, f"{context.cycle.run}/{step.id}", result.signals)
        )
    delegated = context.cycle.current(Delegated, step)
    run = delegated.run if delegated else None
    context.ledger.add(StepFinished(step=step.id, time=context.loop.now(), evidence=list(result.evidence), run=run))
    return "settled"


def skip(state: GraphState, context: CycleContext) -> Literal["settled"]:
    step, result = context.step, context.result
    cancel_goal_runs(context.cycle)
    shutil.rmtree(context.cycle.outputs_of(step), ignore_errors=True)
    evidence = [f"skipped: {one_line(result.detail, 300)}"]
    context.ledger.add(StepFinished(step=step.id, time=context.loop.now(), skipped=True, evidence=evidence))
    return "settled"


def repair(state: GraphState, context: CycleContext) -> Literal["settled"]:
    """Reopen the steps from `back_to` on, except actions and waits: what was sent or has arrived stays."""
    step, steps = context.step, context.loop.spec.steps
    start = [each.id for each in steps].index(step.back_to or step.id)
    again = [each for each in steps[start : steps.index(step)] if each.kind not in ("action", "wait")]
    context.ledger.add(*(Reopened(step=each.id, why=f"{step.id}: {context.result.detail}") for each in [*again, step]))
    return "settled"


def block(state: GraphState, context: CycleContext) -> NoReturn:
    step, result = context.step, context.result
    # Checks and commands cost nothing, so they are tried again. A goal run waits for a person.
    recheck = context.loop.now() + RECHECK_SECONDS if step.run or step.verify else None
    context.stop("blocked", f"{step.id}: {one_line(result.detail, 600)}", result.until or recheck)


def wait(state: GraphState, context: CycleContext) -> NoReturn:
    context.stop("waiting", f"{context.step.id}: {context.result.detail}", context.result.until)


def end(state: GraphState, context: CycleContext) -> NoReturn:
    context.stop("cancelled", f"ended at {context.step.id}: {one_line(context.result.detail, 600)}")


def ask(state: GraphState, context: CycleContext) -> Literal["write-back", "act", "left", "rejected"]:
    """Ask a person about the step's result, and halt until there is an answer."""
    step, result = context.step, context.result
    files = content_of(context.cycle, step)
    content, (question, advice) = fingerprint(step, files), _QUESTIONS[result.situation]
    detail = result.detail[:1].upper() + result.detail[1:]
    text = f"{question.format(id=step.id, command=step.action)} {detail}".strip()
    context.until = result.until
    answer = context.ask_person(
        "action" if step.action else "human", f"{result.situation}/{content}", text, advice, files
    )
    if answer.choice == "approve":
        context.approved[step.id] = content
        return APPROVED[result.situation]
    if result.situation == "unknown":
        context.result = StepResult("left", "it may have taken place, and the user chose not to repeat it")
        return "left"
    if answer.text:
        lesson = f"The user rejected {step.id}: {one_line(answer.text, 400)}"
        context.loop.ledger.add(Lesson(sort="abandoned", text=lesson, round=context.cycle.opened.number))
    context.result = StepResult("rejected", f"the user rejected it. {answer.text}".strip())
    return "rejected"


def finish(stop: Stop, state: object, context: CycleContext) -> None:
    """Record where the cycle has stopped, and the command that takes it further."""
    cycle, command = context.cycle, None
    if stop["state"] in FINAL:
        cancel_goal_runs(cycle)
    else:
        command = cycle.loop.command("resume" if stop["state"] == "blocked" or cycle.is_paused else "tick")
    if stop["state"] != "paused":
        context.withdraw_other_questions()
    context.meter.spend()
    record_progress(cycle, command)
    context.ledger.add(StateChanged(**stop, until=context.until))


def record_progress(cycle: Cycle, next_command: str | None = None) -> None:
    rounds = sum(int(spent_by(cycle.loop.ledger_of(run))["rounds"]) for run in cycle.goal_runs)
    cycle.ledger.add(CycleProgress(file=str(cycle.loop.file), steps=cycle.steps, rounds=rounds, next=next_command))
