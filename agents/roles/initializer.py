"""The initializer turns a sentence into a contract, or says what it cannot settle."""

from nextleg.orchestrator.contract.checks import Check
from nextleg.orchestrator.contract.fields import Many, Text
from nextleg.orchestrator.contract.goal import Constraints, Goal
from nextleg.orchestrator.contract.guesses import Guess
from nextleg.orchestrator.contract.model import Model

from .role import Role, RoleInput


class InitializerReply(Model):
    """The keys of a goal that a model may write. Secrets, the network and budgets are for the user to grant."""

    outcome: Text | None = None
    why: Text | None = None
    non_goals: Many[Text] = []
    read_first: Many[Text] = []
    setup: Many[Text] = []
    constraints: Constraints | None = None
    verify: Many[Check] = []
    one_checkpoint: bool = False
    """Whether one call can do all the work, so that it needs no planner."""
    guesses: Many[Guess] = []
    questions: Many[Text] = []

    @property
    def unlocks(self) -> list[str]:
        return self.constraints.may_change_checks if self.constraints else []

    def as_goal(self, request: str) -> Goal:
        """Make a goal of the reply. A model cannot hide a check, and its `unlocks` are first held against the base."""
        constraints = (self.constraints or Constraints()).but(may_change_checks=[])
        shared = self.model_dump(include={"why", "non_goals", "read_first", "setup"})
        verify = [check.but(hidden=False) for check in self.verify]
        return Goal(outcome=self.outcome or request, constraints=constraints, verify=verify, **shared)


class InitializerInput(RoleInput):
    request: str
    files: str
    """An outline of the repository."""
    tried_setup: list[str] = []
    """The install commands that were guessed from its manifests, and run in the copy."""
    is_plan: bool = False
    """Whether the request is an imported plan, which lacks only its commands."""
    untrusted: bool = False
    """Whether a stranger wrote the request. The initializer then has no tools."""
    guesses: list[str] = []
    """For an initializer without tools: the install and test commands that the manifests suggest."""
    briefing: str = ""
    """The run that this one follows up, and the folder that the request is about."""
    decisions: list[str] = []
    """The user's hints, and what they decided in that run."""
    answers: list[str] = []
    """Earlier questions, each with the user's answer."""
    contract: str = ""
    """The contract to revise, as JSON, if there is one."""
    problem: str = ""
    """Why it is asked again. It holds facts, and none of the generator's words."""

    def fault_in(self, reply: InitializerReply) -> str | None:
        return (
            None
            if reply.verify or reply.questions or self.problem
            else "its reply needs checks in `verify`, or `questions`"
        )


INITIALIZER = Role("initializer", "planner", InitializerInput, InitializerReply, tools="inspect")
