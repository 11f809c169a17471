"""The generator works on one checkpoint. It is given the handoff, and never a transcript or a hidden check."""

import posixpath
from typing import Any, Literal

from pydantic import model_validator

from nextleg.orchestrator.contract.evidence import CheckResult, Problem
from nextleg.orchestrator.contract.fields import Many
from nextleg.orchestrator.contract.goal import Constraints
from nextleg.orchestrator.contract.guesses import Guess
from nextleg.orchestrator.contract.model import Model

from .role import Role, RoleInput


class ShownCheck(Model):
    label: str
    fast: str | None = None
    seconds: float | None = None
    about: str = ""


class GeneratorInput(RoleInput):
    outcome: str
    request: str = ""
    """The user's own words, where a model wrote the outcome from them."""
    non_goals: list[str]
    read_first: list[str]
    constraints: Constraints
    design: str
    guesses: list[Guess] = []
    """The plan's."""
    own_guesses: list[Guess] = []
    """Those of earlier rounds on this checkpoint."""
    plan: list[str]
    """A line for each checkpoint near this one."""
    checkpoint: str
    aim: str
    files: list[str]
    checks: list[ShownCheck]
    regression_checks: list[str] = []
    unlocked: list[str]
    round: int
    rounds_left: int
    minutes_left: int
    has_work: bool
    """The checkout holds earlier work on this checkpoint."""
    cut_off: bool
    last_summary: str
    problems: list[Problem]
    failures: list[CheckResult]
    decisions: list[str]
    earlier_decisions: list[str] = []
    """What generators chose where the plan was silent."""
    notes: list[str]
    """The open points of the plan's review, each after its id."""
    open_findings: list[str] = []
    abandoned: list[str]
    rules_learned: list[str]
    guidance: dict[str, str]
    briefing: str = ""

    def brief(self) -> dict[str, Any]:
        return {"checkpoint": self.checkpoint, "round": self.round}


class OutdatedTest(Model):
    path: str
    why: str = ""

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value

    @property
    def file(self) -> str:
        return posixpath.normpath(self.path.partition("::")[0].strip())


class GeneratorReply(Model):
    summary: str = ""
    commit_message: str = ""
    status: Literal["ready", "drift", "blocked", "needs-input"] = "ready"
    drift: Literal["plan-cannot-work", "wrong-assumption"] = "plan-cannot-work"
    reason: str = ""
    recommendation: str = ""
    abandoned: Many[str] = []
    rules: Many[str] = []
    guesses: Many[Guess] | None = None
    """None keeps the earlier ones, and a list replaces them."""
    decisions: Many[str] = []
    settled: Many[str] = []
    """The ids of the review's points that `decisions` settle."""
    next_step: str = ""
    disputed: Many[str] = []
    outdated: Many[OutdatedTest] = []


GENERATOR = Role("generator", "generator", GeneratorInput, GeneratorReply, tools="edit", text_field="summary")
