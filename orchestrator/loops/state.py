"""Work out a loop's status from its ledgers, and render it as `state.md`."""

from pathlib import Path

from nextleg.orchestrator.contract.states import FINAL
from nextleg.orchestrator.contract.text import one_line
from nextleg.orchestrator.handoff.markdown import code, inline
from nextleg.orchestrator.ledger.activity import Notice, Spent, Started, StateChanged
from nextleg.orchestrator.ledger.loops import CheckpointStatus, Failed, LoopState, Signal
from nextleg.orchestrator.ledger.status import Status, current_state, status_of

from .cycle import Cycle, newest_cycle
from .due import reason_to_start
from .files import files_in
from .loop import Loop
from .routes import ROUTER, route_for
from .schedule import times_after
from .spec import START, Step

_SHOWN = 10


class LoopStatus(Status):
    """The status of the newest cycle. Before the first, `run` is empty."""

    step: str | None = None
    cycle: int = 0
    next_trigger: str
    folder: str
    """Holds `state.md`, `state.json` and `signals.jsonl`."""
    warnings: list[str]


def loop_status(loop: Loop, *, just_driven: bool = False) -> LoopStatus:
    """Return the newest cycle's status. Between cycles it is `waiting`, except in the tick that ended one."""
    cycle = _recorded_cycle(loop)
    status = status_of(cycle.ledger) if cycle else _before_any_cycle(loop)
    if cycle is None or (status.state in FINAL and (loop.spec.schedule or loop.spec.start_on) and not just_driven):
        status = status.but(state="waiting", reason="no cycle is under way", until=_next_time(loop))
    if status.question:
        status = status.but(reason=one_line(status.question.text.partition("\n\n")[0], 300))
    step = cycle.step if cycle and current_state(cycle.ledger).state not in FINAL else None
    return LoopStatus(
        **dict(status),
        step=step.id if step else None,
        cycle=cycle.opened.number if cycle else 0,
        next_trigger=_next_trigger(loop, status) if step else _next_cycle(loop),
        folder=str(loop.folder),
        warnings=_warnings(loop, cycle),
    )


def _recorded_cycle(loop: Loop) -> Cycle | None:
    cycle = newest_cycle(loop)
    return cycle if cycle is None or cycle.ledger.last(Started) else cycle.previous


def _before_any_cycle(loop: Loop) -> Status:
    nothing = dict.fromkeys(("commit", "question", "activity", "until", "receipt", "next"))
    known = {"run": "", "title": loop.goal, "state": "waiting", "reason": "", "branch": "", "rounds": 0}
    limits = loop.spec.budget.limits()
    return Status.model_validate({**known, **nothing, "spent": Spent(), "budget": limits, "checkpoints": []})


def _next_time(loop: Loop) -> float | None:
    return next(times_after(loop.spec.schedule, loop.zone, loop.now()), None) if loop.spec.schedule else None


def _next_cycle(loop: Loop) -> str:
    if reason := reason_to_start(loop):
        return f"due now ({one_line(reason)})"
    moment = _next_time(loop)
    ways = [*([loop.when(moment)] if moment else []), *(f"on the signal {name}" for name in loop.spec.start_on)]
    return " or ".join(ways) or f"on the signal {START}"


def _warnings(loop: Loop, cycle: Cycle | None) -> list[str]:
    """List the last poll's warnings and recent notices, each of which is shown until a whole cycle has passed."""
    before = cycle.previous if cycle else None
    notices = loop.ledger.all(Notice, after=before.opened.seq if before else 0, last=_SHOWN)
    notices += cycle.ledger.all(Notice, last=_SHOWN) if cycle else []
    rest = [f"and {len(loop.warnings) - _SHOWN} more like these"] if loop.warnings[_SHOWN:] else []
    return [*loop.warnings[:_SHOWN], *rest, *(notice.text for notice in notices)]


def loop_state(loop: Loop) -> LoopState:
    status, cycle, steps = loop_status(loop), _recorded_cycle(loop), loop.spec.steps
    stopped = status.state not in ("running", "waiting", *FINAL) and not _is_answered(status)
    signals = loop.ledger.all(Signal, last=_SHOWN)
    return LoopState(
        name=loop.name,
        file=str(loop.file),
        folder=str(loop.folder),
        goal=loop.goal,
        phase=status.state,
        reason=status.reason,
        cycle=status.cycle,
        run=status.run,
        step=status.step,
        steps=cycle.steps
        if cycle
        else [CheckpointStatus(id=step.id, goal=step.label, state="pending") for step in steps],
        last_run=_last_run(cycle),
        next_trigger=status.next_trigger,
        next=status.next,
        inputs=[one_line(f"{loop.when(s.time)}, {s.name}: {s.text}".removesuffix(": ")) for s in signals],
        outputs=_outputs(cycle) if cycle else [],
        blockers=[f"{status.reason} (see `nextleg status {status.run}`)"] if stopped else [],
        qa=_qa(cycle) if cycle else [],
        automatic=[f"{step.id}: {step.label}" for step in steps if not _asks(loop, step)],
        must_ask=[f"{step.id}: {step.label}" for step in steps if _asks(loop, step)],
        routes={situation: route_for(situation, loop.spec.routes) for situation in ROUTER}
        | {f"{situation} at {step.id}": route for step in steps for situation, route in step.routes.items()},
        warnings=status.warnings,
    )


def _is_answered(status: Status) -> bool:
    return status.state == "needs-input" and not status.question


def _next_trigger(loop: Loop, status: Status) -> str:
    waits_for = {"waiting": "new input", "needs-input": "an answer", "running": "the end of this step"}
    first = waits_for.get(status.state, "a person") + (f", or {loop.when(status.until)}" if status.until else "")
    first = "the next tick" if _is_answered(status) else first
    return f"{first}; then the next cycle: {_next_cycle(loop)}" if loop.spec.schedule or loop.spec.start_on else first


def _last_run(cycle: Cycle | None) -> str:
    ended = cycle if cycle is None or current_state(cycle.ledger).state in FINAL else cycle.previous
    return outcome_of(ended) if ended else "no cycle has ended yet"


def outcome_of(cycle: Cycle) -> str:
    latest, began = cycle.ledger.latest(StateChanged), cycle.loop.when(cycle.opened.time)
    return f"cycle {cycle.opened.number} ({cycle.run}), begun {began}, {latest.state}: {latest.reason}"


def _outputs(cycle: Cycle) -> list[str]:
    paths: list[Path] = files_in(cycle.outputs)
    rest = [f"and {len(paths) - 5 * _SHOWN} more in {cycle.outputs}"] if paths[5 * _SHOWN :] else []
    return [
        *map(str, paths[: 5 * _SHOWN]),
        *rest,
        *(f"{s.id}: the goal run {f.run}" for s, f in cycle.finished if f.run),
    ]


def _qa(cycle: Cycle) -> list[str]:
    lines = [f"{step.id}: {fact}" for step, finished in cycle.finished for fact in finished.evidence]
    if (step := cycle.step) and (failed := cycle.ledger.last(Failed, step.id)):
        lines.append(f"{step.id}: failed: {one_line(failed.text, 300)}")
    return lines


def _asks(loop: Loop, step: Step) -> bool:
    situations = ["passed", *(["outward"] if step.action else [])]
    return any(loop.spec.route(step, each) == "ask" for each in situations) or any(c.human for c in step.verify)


_MARKS = {"passed": "[x]", "active": "[>]", "pending": "[ ]"}


def state_markdown(state: LoopState) -> str:
    place = f" at {state.step} of cycle {state.cycle} ({state.run})" if state.step else ""
    facts = {
        "Goal": state.goal,
        "Phase": f"{state.phase}{place}: {state.reason}".removesuffix(": "),
        "Last run": state.last_run,
        "Next trigger": state.next_trigger,
    }
    lines = [f"# {inline(state.name)}", "", *(f"- **{title}:** {inline(text)}" for title, text in facts.items())]
    lines += [f"- **To go on:** {code(state.next)}"] if state.next else []
    lines += ["", "## Steps", "", *(f"- {_MARKS[s.state]} {inline(s.id)}: {code(s.goal)}" for s in state.steps)]
    sections = {
        "Blockers": state.blockers,
        "Warnings": state.warnings,
        "Inputs": state.inputs,
        "Outputs": state.outputs,
        "QA": state.qa,
        "Automatic": state.automatic,
        "Must be asked": state.must_ask,
        "Routes": [f"{situation}: {route}" for situation, route in state.routes.items()],
    }
    for title, texts in sections.items():
        lines += ["", f"## {title}", "", *([f"- {inline(text)}" for text in texts] or ["None."])]
    return "\n".join([*lines, "", f"Rendered from the ledger. To change the loop, edit {code(state.file)}.", ""])
