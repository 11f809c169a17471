"""Turn an `ImportedPlan`, which every format is read into, into a goal."""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from nextleg.orchestrator.config.parsing import LineError
from nextleg.orchestrator.contract.checks import Check, distinct
from nextleg.orchestrator.contract.goal import Checkpoint, Constraints, Goal
from nextleg.orchestrator.contract.text import listed, one_line, plural

from .ordering import ImportedStep, in_order


@dataclass
class ImportedPlan:
    format: str
    outcome: str
    steps: list[ImportedStep]
    why: str = ""
    non_goals: list[str] = field(default_factory=list)
    rules: list[str] = field(default_factory=list)
    criteria: list[str] = field(default_factory=list)
    """What must hold at the end."""
    commands: list[str] = field(default_factory=list)
    """What must pass at the end."""
    gates: list[str] = field(default_factory=list)
    """Commands that must pass after every step."""
    mentioned: list[str] = field(default_factory=list)
    """Commands that the prose names. They are only suggested."""
    read_first: list[str] = field(default_factory=list)
    is_certain: bool = True
    """False for a file that may just as well be something else with a list in it, such as a specification."""
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Imported:
    format: str
    goal: Goal
    warnings: list[str]
    """What the user must know of how the plan was read."""
    to_supply: list[str]
    """What the goal still lacks to run with no person."""
    ticked: list[str]

    @property
    def notes(self) -> list[str]:
        return [*self.warnings, *self.to_supply]


def bullets(title: str, items: Iterable[str]) -> str:
    lines = ["- " + textwrap.indent(item, "  ").lstrip() for item in dict.fromkeys(items)]
    return "\n".join([title, *lines]) if lines else ""


def paragraphs(*texts: str) -> str:
    return "\n\n".join(dict.fromkeys(text.strip() for text in texts if text.strip()))


def as_goal(plan: ImportedPlan, verify: Sequence[str] = (), skip_ticked: bool = False) -> Imported:
    """Build the goal. Where neither the plan nor `verify` gives a command, a person is asked."""
    steps, notes = in_order(plan.steps)
    if dropped := [step.id for step in steps if step.dropped]:
        notes.append(f"Left out, as cancelled or deferred: {listed(dropped, 20)}.")
        waiting = [step.id for step in steps if not step.dropped and set(step.after or []) & set(dropped)]
        notes += [f"Kept, though they depend on one of those: {listed(waiting, 20)}."] * bool(waiting)
        if not (steps := _without(steps, set(dropped))):
            raise LineError(plan.steps[0].line, "every step is cancelled or deferred; reopen one")
    ticked = [step.id for step in steps if step.ticked]
    skipped = [step for step in steps if step.ticked and skip_ticked]
    steps = _without(steps, {step.id for step in skipped})
    criteria = [*plan.criteria, *(f"{step.id}: {text}" for step in skipped for text in step.criteria or [step.title])]
    final = [*verify, *plan.gates, *plan.commands, *(command for step in skipped for command in step.commands)]
    checks = [Check(run=command) for command in final or [c for step in steps for c in step.commands]]
    if not verify and (criteria or not checks):
        headline = plan.outcome.partition("\n\n")[0]
        question = bullets("Does the result meet all of this?", criteria) or f"Is the outcome reached? {headline}"
        checks.append(Check(human=question))
    goal = Goal(
        outcome=paragraphs(plan.outcome, bullets("Acceptance criteria:", criteria)),
        why=plan.why or None,
        non_goals=plan.non_goals,
        read_first=plan.read_first,
        constraints=Constraints(rules=plan.rules),
        verify=distinct(checks),
        checkpoints=[_checkpoint(step, plan.gates, verify) for step in steps],
    )
    to_supply = [*_ticks(ticked, skip_ticked), *_to_supply(plan, goal)]
    return Imported(plan.format, goal, [*plan.notes, *notes], to_supply, ticked)


def _without(steps: list[ImportedStep], gone: set[str]) -> list[ImportedStep]:
    """Leave steps out. A step that waited for one of them now waits for that one's own dependencies."""
    if not gone:
        return steps
    kept: list[ImportedStep] = []
    stands_for: dict[str, list[str]] = {}
    previous: list[str] = []
    for step in steps:
        after = previous if step.after is None else [other for name in step.after for other in stands_for[name]]
        after = list(dict.fromkeys(after))
        previous = stands_for[step.id] = after if step.id in gone else [step.id]
        if step.id not in gone:
            kept.append(replace(step, after=None if after == [last.id for last in kept[-1:]] else after))
    return kept


def _checkpoint(step: ImportedStep, gates: Sequence[str], verify: Sequence[str]) -> Checkpoint:
    checks = [Check(run=command) for command in (*step.commands, *verify, *gates)]
    if not verify and (step.criteria or not step.commands):
        question = f"Is checkpoint {step.id} done? {step.title}"
        checks.append(Check(human=bullets(question, step.criteria or step.tasks) or question))
    return Checkpoint(id=step.id, goal=paragraphs(step.title, step.text), after=step.after, verify=distinct(checks))


def _ticks(ticked: list[str], skipped: bool) -> list[str]:
    fate = "they join the final criteria" if skipped else "they stay checkpoints (--skip-ticked leaves them to the end)"
    return [f"Marked as done: {listed(ticked, 20)}. A tick is a claim, so {fate}."] if ticked else []


def _to_supply(plan: ImportedPlan, goal: Goal) -> list[str]:
    notes = []
    used = {check.run for check in goal.all_checks}
    own = [*plan.gates, *plan.commands, *(command for step in plan.steps for command in step.commands)]
    if own:
        notes.append(f"Read the plan's own commands before you run the goal: {_commands(own)}.")
    asking = [step.id for step in goal.checkpoints if any(check.human for check in step.verify)]
    places = [f"{plural(len(asking), 'checkpoint')} ({listed(asking, 20)})"] * bool(asking)
    places += ["the final `verify`"] * any(check.human for check in goal.verify)
    if places:
        notes.append(
            f"You must still supply checks for {' and '.join(places)}. Until then a person is asked there. Replace "
            "each `human:` with a command that fails until the work is done, or import with --verify COMMAND. "
            "Or have the planner write them: `nextleg run` takes the plan itself."
        )
        if others := [command for command in plan.mentioned if command not in used]:
            notes.append(f"The plan mentions commands that may serve: {_commands(others)}.")
    return notes


def _commands(commands: list[str]) -> str:
    return listed([f"`{one_line(command, 100)}`" for command in dict.fromkeys(commands)], 6)
