"""The evaluator grades criteria. Code, not the evaluator, turns its grades into a verdict."""

from typing import Any

from nextleg.orchestrator.contract.evidence import CheckResult
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.guesses import Guess
from nextleg.orchestrator.contract.verdict import REQUEST, Criterion, Grades, Requirement

from .role import Role, RoleInput

DIFF_CHARACTERS = 80_000
"""Enough for the source of a large checkpoint. The rest of a longer diff is in the evaluator's copy."""


class EvaluatorInput(RoleInput):
    """Holds nothing that the generator said."""

    outcome: str
    request: str = ""
    """The user's own words, where a model wrote the outcome from them."""
    checkpoint: str
    round: int
    later: list[str] = []
    """The goals of checkpoints still to come, whose absence is no fault."""
    read_first: list[str] = []
    design: str = ""
    guesses: list[Guess] = []
    """The plan's, and never a generator's."""
    decisions: list[str] = []
    """What the user has settled since the goal was written."""
    criteria: list[Criterion]
    diff: str
    rejected_for: list[str] = []
    """Why the last evaluator rejected this checkpoint."""
    diff_since: str = ""
    """What has changed since then."""
    earlier_requirements: list[Requirement] = []
    """What that evaluator listed."""
    evidence: list[CheckResult]
    caveats: list[str] = []
    baseline: list[CheckResult] = []
    """The goal's final checks, among them the project's tests, before any work."""
    open_findings: dict[str, str] = {}
    """Earlier evaluators' minor findings, by id."""
    request_criterion: str = ""
    """The id of the criterion that holds the whole request, if one does."""
    is_final: bool = False
    """The call is about the finished work, and about no checkpoint."""
    missed_before: list[str] = []
    """What the last such call found missing."""

    def brief(self) -> dict[str, Any]:
        criteria = [
            criterion.model_dump(include={"id", "text", "scale"}, exclude_none=True) for criterion in self.criteria
        ]
        return {"checkpoint": self.checkpoint, "round": self.round, "criteria": criteria}

    def fault_in(self, reply: Grades) -> str | None:
        missing = [
            criterion.id + (f" (with a `score` from 0 to {criterion.scale})" if criterion.scale else "")
            for criterion in self.criteria
            if criterion.id != REQUEST  # If it is left out, the final evaluation grades it in a call of its own.
            and not any(grade.id == criterion.id and criterion.is_graded_by(grade) for grade in reply.criteria)
        ]
        if missing:
            return f"its reply must grade every criterion by its id, with evidence; missing: {', '.join(missing)}"
        return None


EVALUATOR = Role("evaluator", "evaluator", EvaluatorInput, Grades, tools="inspect")


def criteria_for(goal: Goal, aim: str, rewritten_tests: list[str] | None = None) -> list[Criterion]:
    """List what is graded: the checkpoint's aim, each rule, each non-goal, and any baseline test that was rewritten."""
    criteria = [Criterion(id="goal", text=aim)]
    criteria += [Criterion(id=f"rule-{n}", text=rule) for n, rule in enumerate(goal.constraints.rules, 1)]
    for number, non_goal in enumerate(goal.non_goals, 1):
        criteria.append(Criterion(id=f"non-goal-{number}", text=f"The change stays out of this non-goal: {non_goal}"))
    if rewritten_tests:
        text = f"No test was weakened, beyond what the goal asks for, in: {', '.join(rewritten_tests[:50])}"
        criteria.append(Criterion(id="exam", text=text))
    return criteria


def rubrics_of(goal: Goal) -> list[Criterion]:
    """List what is scored. Only finished work is, since no early checkpoint could reach a threshold."""
    return [rubric.as_criterion(f"rubric-{number}") for number, rubric in enumerate(goal.rubrics, 1)]
