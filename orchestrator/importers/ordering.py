"""Give a plan's steps distinct ids, and an order that their dependencies allow."""

import heapq
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter

from nextleg.orchestrator.config.parsing import LineError


@dataclass(frozen=True)
class ImportedStep:
    id: str
    line: int
    title: str
    text: str = ""
    tasks: list[str] = field(default_factory=list)
    criteria: list[str] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)
    after: list[str] | None = None
    """None when the plan does not say."""
    ticked: bool = False
    dropped: bool = False
    """Whether the plan marks it as cancelled or deferred."""


def normalise_id(name: str) -> str:
    """Normalise an id, so that US-001, us1 and #US 1 are the same."""
    return re.sub(r"[^\w.]|_", "", re.sub(r"(?<![\d.])0+(?=\d)", "", name.casefold()))


def in_order(steps: list[ImportedStep]) -> tuple[list[ImportedStep], list[str]]:
    """Return the steps, moved only where a dependency demands it, and notes on what was changed."""
    notes: list[str] = []
    named = _renamed(steps, notes)
    exact: defaultdict[str, list[str]] = defaultdict(list)
    loose: defaultdict[str, list[str]] = defaultdict(list)
    for written, step in zip(steps, named, strict=True):
        exact[written.id].append(step.id)
        for name in (written.id, written.title):
            loose[normalise_id(name)].append(step.id)
    linked = []
    for step in named:
        found = {name: exact.get(name) or loose.get(normalise_id(name), []) for name in step.after or []}
        # 3.2 may be a subtask of 3.
        found |= {name: exact.get(name.partition(".")[0], []) for name, ids in found.items() if not ids}
        if unknown := [name for name, ids in found.items() if not ids]:
            text = f"Also depends on: {', '.join(unknown)}"
            notes.append(f"{step.id} depends on {', '.join(unknown)}, which is not in the plan. See to that first.")
            step = replace(step, text=f"{step.text}\n\n{text}")
        after = list(dict.fromkeys(other for ids in found.values() for other in ids))
        linked.append(replace(step, after=None if step.after is None or (unknown and not after) else after))
    ordered = _sorted(linked)
    if [step.id for step in ordered] != [step.id for step in linked]:
        notes.append("Some steps were moved, so that each comes after those that it depends on.")
    return ordered, notes


def _renamed(steps: list[ImportedStep], notes: list[str]) -> list[ImportedStep]:
    taken, seen, named = {step.id for step in steps}, Counter[str](), []
    for step in steps:
        name = step.id
        while seen[step.id] and name in taken:
            seen[step.id] += 1
            name = f"{step.id}-{seen[step.id]}"
        seen[step.id] = seen[step.id] or 1
        if name != step.id:
            notes.append(f"The id {step.id} is used again on line {step.line}. That step is now {name}.")
        taken.add(name)
        named.append(replace(step, id=name))
    return named


def _sorted(steps: list[ImportedStep]) -> list[ImportedStep]:
    position = {step.id: index for index, step in enumerate(steps)}
    sorter = TopologicalSorter({step.id: step.after or [] for step in steps})
    try:
        sorter.prepare()
    except CycleError as error:
        cycle = error.args[1]
        cause = f"the dependencies form a cycle ({' -> '.join(cycle)}); remove one of them"
        raise LineError(steps[position[cycle[0]]].line, cause) from None
    ready: list[int] = []
    ordered = []
    while sorter.is_active():
        for name in sorter.get_ready():
            heapq.heappush(ready, position[name])
        ordered.append(steps[heapq.heappop(ready)])
        sorter.done(ordered[-1].id)
    return ordered
