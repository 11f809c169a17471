"""The contract of a run: outcome, constraints with budgets, and verification."""

from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from .budget import Budget
from .checks import Check
from .fields import Count, Many, Section, Text
from .model import Strict
from .rubric import Rubric
from .text import one_line


class Constraints(Strict):
    may_change: Many[Text] = []
    """Gitignore-style patterns that bound every checkpoint's files."""
    protected: Many[Text] = []
    """Files that never change."""
    may_change_checks: Many[Text] = []
    """Existing tests that may be rewritten, moved or, if they pass, removed."""
    rules: Many[Text] = []
    """Rules in plain words. The evaluator grades each."""
    max_diff_lines: Count | None = None
    """Lines added plus lines removed, for one checkpoint."""


class Checkpoint(Strict):
    id: Text
    """A name or a number."""
    goal: Text
    """What is true once this checkpoint has passed."""
    files: Many[Text] = []
    """Gitignore-style patterns of what it may change or add. Default: `may_change`, else anything unprotected."""
    after: Annotated[Many[Text] | None, BeforeValidator(lambda ids: None if ids == "" else ids)] = None
    """Ids that must pass first. Default: the checkpoint before it."""
    verify: Many[Check] = Field(min_length=1)
    """Its own checks. They must keep passing afterwards."""


def dependencies(checkpoints: Iterable[Checkpoint]) -> dict[str, list[str]]:
    """What each checkpoint waits for, with the default filled in."""
    needs: dict[str, list[str]] = {}
    previous: list[str] = []
    for checkpoint in checkpoints:
        needs[checkpoint.id] = previous if checkpoint.after is None else checkpoint.after
        previous = [checkpoint.id]
    return needs


class OrderError(ValueError):
    """The checkpoints cannot be put in order. `index` is the one at fault, and `key` what to mend in it."""

    def __init__(self, index: int, text: str, key: str = "id") -> None:
        super().__init__(text)
        self.index, self.key = index, key


def orderable(checkpoints: list[Checkpoint]) -> list[Checkpoint]:
    ids = [checkpoint.id for checkpoint in checkpoints]
    needs = dependencies(checkpoints)
    seen = set()
    for index, name in enumerate(ids):
        if name in seen:
            raise OrderError(index, f"two checkpoints have the id {name!r}; rename one")
        seen.add(name)
    for index, name in enumerate(ids):
        if unknown := [other for other in needs[name] if other not in needs]:
            remedy = f"use a list of ids from: {one_line(', '.join(ids))}"
            raise OrderError(index, f"{name!r} comes after {unknown[0]!r}, which is no checkpoint; {remedy}", "after")
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        cycle = error.args[1]
        text = f"the checkpoints form a cycle ({' -> '.join(cycle)}); take one of them out of `after`"
        # Point at a checkpoint that has an `after` to mend, rather than at one that only follows its neighbour.
        at_fault = min(index for index in map(ids.index, cycle) if checkpoints[index].after)
        raise OrderError(at_fault, text, "after") from None
    return checkpoints


Checkpoints = Annotated[Many[Checkpoint], AfterValidator(orderable)]


class Goal(Strict):
    outcome: Text
    """What can be observed once the goal is reached."""
    why: Text | None = None
    """Background for the agents."""
    non_goals: Many[Text] = []
    """What to leave alone. The evaluator grades each."""
    read_first: Many[Text] = []
    """Paths that agents read before they start."""
    setup: Many[Text] = []
    """Commands that make a fresh checkout runnable. They run again when manifests change."""
    carry: Many[Text] = []
    """Ignored files that each checkout needs. They are never committed."""
    large_files: Many[Text] = []
    """Gitignore-style patterns of the files that may be larger than 50 MB."""
    env: Many[Text] = []
    """Secret-looking variables that commands may see."""
    read: Many[Text] = []
    """Your files and folders that commands may read in the sandbox. A relative path starts at your clone's top."""
    network: bool = False
    """Whether checks and the built-in agent's commands may reach the network."""
    constraints: Section[Constraints] = Field(default_factory=Constraints)
    """What the work may change, and the rules that it keeps."""
    budget: Section[Budget] = Field(default_factory=Budget)
    """What the run may spend in all."""
    verify: Many[Check] = Field(min_length=1)
    """The checks that must hold on the final commit."""
    rubrics: Many[Rubric] = []
    """What the evaluator scores on the finished work, each with the score that passes."""
    checkpoints: Checkpoints = []
    """The steps of the work. Without them, the planner writes them."""

    @property
    def graded_rules(self) -> list[str]:
        """The rules, and each rubric in the words of one."""
        return [*self.constraints.rules, *(rubric.as_rule for rubric in self.rubrics)]

    @property
    def all_checks(self) -> list[Check]:
        return [*self.verify, *(check for checkpoint in self.checkpoints for check in checkpoint.verify)]

    @property
    def hidden_checks(self) -> list[Check]:
        return [check for check in self.all_checks if check.hidden]
