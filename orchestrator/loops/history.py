"""Recognises work that was done under another name: by a step since renamed, or by the loop that this one copies.

Records name a step by its id, which an edit can change. Its label says what it does, so labels are compared.
"""

import os
from collections.abc import Iterator
from contextlib import suppress

from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.loops import (
    Began,
    CycleOpened,
    CycleProgress,
    Intent,
    StepFinished,
    StepRecord,
    loop_files,
)

from .cycle import Cycle
from .spec import Step

Labels = dict[str, str]
"""The labels of a loop's steps, by their ids."""


def follow_renamed_steps(cycle: Cycle) -> None:
    """Give each step that has only changed its id the records and outputs of the old id."""
    if (progress := cycle.ledger.last(CycleProgress)) is None:
        return
    before, now = _labels(progress), cycle.loop.labels
    gone = [name for name, label in before.items() if now.get(name) != label]
    renamed = {}
    for new, label in now.items():
        if before.get(new) != label and (old := next((name for name in gone if before[name] == label), None)):
            gone.remove(old)
            renamed[old] = new
    for name in (*renamed, *renamed.values()):
        if name in before and name in now and cycle.ledger.get(Began, name):
            raise InputError(
                f"{cycle.loop.file}: the cycle under way knows the id {name!r} as `{before[name]}`, and another step "
                f"has it now. Give that step a new id, or end the cycle: nextleg cancel {cycle.run}"
            )
    if not renamed:
        return
    for old, new in renamed.items():
        with suppress(OSError):  # It has no outputs, or a tick that then died has moved them.
            (cycle.outputs / old).rename(cycle.outputs / new)
    records = [record for record in cycle.ledger.since(0) if isinstance(record, StepRecord) and record.step in renamed]
    copies = [record.but(step=renamed[record.step]) for record in records]
    new_ones = [copy for copy in copies if not (isinstance(copy, Began) and cycle.ledger.get(Began, copy.step))]
    cycle.ledger.add(progress.but(steps=cycle.steps), *new_ones)


def why_maybe_done(cycle: Cycle, step: Step) -> str:
    """Why an action that this cycle has not started may have been done all the same, or nothing."""
    loop, now = cycle.loop, cycle.loop.labels
    label = now[step.id]
    for name, then in _started_actions(cycle.ledger):
        has_its_command = label == then[name] != now.get(name) and then.get(step.id) != label
        has_its_place = name not in now and step.id not in then and label not in then.values()
        if has_its_command or has_its_place:
            return f"this cycle ran `{then[name]}` as the step {name}, before the loop file was edited."
    if any(_has_met(ledger, step.id, label) for ledger in _cycles(loop.ledger)):
        return ""
    for other, file in loop_files(loop.ledger.tables, loop.ledger.secrets).items():
        is_gone = not os.path.exists(file)  # noqa: PTH110
        for ledger in _cycles(loop.ledger_of(other)) if other != loop.ledger.run else ():
            if any(then[name] == label or (is_gone and name == step.id) for name, then in _started_actions(ledger)):
                return f"the loop at {file} ran this action in {ledger.run}, and this one may be a copy of it."
    return ""


def _has_met(cycle: Ledger, name: str, label: str) -> bool:
    """Whether the cycle has run this action, or has gone on without it."""
    if any(then[started] == label for started, then in _started_actions(cycle)):
        return True
    return cycle.last(StepFinished, name) is not None and _labels(cycle.latest(CycleProgress)).get(name) == label


def _started_actions(cycle: Ledger) -> Iterator[tuple[str, Labels]]:
    """The id of each action that the cycle started, with the loop's steps as they were then."""
    intents = cycle.all(Intent)
    versions = cycle.all(CycleProgress) if intents else []
    for intent in intents:
        then = _labels(next(version for version in reversed(versions) if version.seq < intent.seq))
        if then.get(intent.step, "").startswith("action "):  # The others are reminders.
            yield intent.step, then


def _cycles(loop: Ledger) -> Iterator[Ledger]:
    """A loop's cycles, newest first."""
    return (Ledger(loop.tables, opened.run, loop.secrets) for opened in reversed(loop.all(CycleOpened)))


def _labels(progress: CycleProgress) -> Labels:
    return {step.id: step.goal for step in progress.steps}
