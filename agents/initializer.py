"""The initializer turns a sentence into a contract, or says what it cannot settle."""

from ..orchestrator.contract.checks import Check
from ..orchestrator.contract.fields import Many, Text
from ..orchestrator.contract.goal import Constraints, Goal
from ..orchestrator.contract.model import Model
from .role import Given, Role


class Draft(Model):
    """The keys of a goal that a model may write. Secrets, the network and budgets are for the user to grant."""

    outcome: Text | None = None
    why: Text | None = None
    non_goals: Many[Text] = []
    read_first: Many[Text] = []
    setup: Many[Text] = []
    constraints: Constraints | None = None
    verify: Many[Check] = []
    questions: Many[Text] = []

    def as_goal(self, request: str) -> Goal:
        constraints = (self.constraints or Constraints()).but(may_change_checks=[])
        shared = self.model_dump(include={"why", "non_goals", "read_first", "setup"})
        verify = [check.but(hidden=False) for check in self.verify]
        return Goal(outcome=self.outcome or request, constraints=constraints, verify=verify, **shared)


class Wish(Given):
    request: str
    files: str
    """An outline of the repository."""
    answers: list[str] = []
    """Earlier questions, each with the user's answer."""

    def fault_in(self, reply: Draft) -> str | None:
        return None if reply.verify or reply.questions else "its reply needs checks in `verify`, or `questions`"


INITIALIZER = Role("initializer", "planner", Wish, Draft, tools="inspect")
