"""The planner writes the design and the checkpoints. It never sees a hidden check."""

from pydantic import Field

from nextleg.orchestrator.contract.checks import distinct, visible
from nextleg.orchestrator.contract.evidence import CheckResult
from nextleg.orchestrator.contract.fields import Many
from nextleg.orchestrator.contract.findings import Finding
from nextleg.orchestrator.contract.goal import Checkpoint, OrderError, orderable
from nextleg.orchestrator.contract.guesses import Guess
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.paths import matching

from .role import Role, RoleInput


class PlannerReply(Model):
    design: str = ""
    checkpoints: Many[Checkpoint] = Field(min_length=1)
    guesses: Many[Guess] | None = None
    """None keeps the earlier ones, and a list replaces them."""


class PlannerInput(RoleInput):
    proposal: str
    """The contract, as the reviewers read it."""
    request: str = ""
    """The user's own words, where a model wrote the contract from them."""
    files: str
    failing: list[str]
    """The goal's checks that fail before any work."""
    baseline: list[CheckResult] = []
    """Why they fail, and which pass."""
    setup: list[str] = []
    max_diff_lines: int | None
    protected: list[str]
    guidance: dict[str, str]
    briefing: str = ""
    steps: list[Checkpoint] = []
    """The steps of an imported plan, each with the commands that the plan gives it."""
    ticked: list[str] = []
    documents: dict[str, str] = {}
    """The files of that plan which are not in the repository."""
    design: str = ""
    checkpoints: list[Checkpoint] = []
    """The plan to revise, if there is one."""
    guesses: list[Guess] = []
    """Those of that plan, or else the initializer's."""
    passed: list[str] = []
    reason: str = ""
    findings: list[Finding] = []
    restatement: str = ""
    decisions: list[str] = []
    earlier_decisions: list[str] = []
    abandoned: list[str] = []

    def fault_in(self, reply: PlannerReply) -> str | None:
        wanted = [step.id for step in self.steps if step.id not in self.passed]
        kept = [checkpoint for checkpoint in reply.checkpoints if checkpoint.id in wanted]
        if [checkpoint.id for checkpoint in kept] != wanted:
            return f"every step of the user's plan needs a checkpoint, in this order: {', '.join(wanted)}"
        if asking := [checkpoint.id for checkpoint in kept if any(check.human for check in checkpoint.verify)]:
            return f"nobody is there to ask, so replace the `human` checks of {', '.join(asking)} with commands"
        try:
            orderable(self.completed(reply.checkpoints))
        except OrderError as error:
            return str(error)
        for checkpoint in reply.checkpoints:
            if not any(not check.known_gap for check in visible(checkpoint.verify)):
                return f"checkpoint {checkpoint.id} needs a check that is neither hidden nor a known gap"
            if checkpoint.files and matching(self.protected, checkpoint.files) == checkpoint.files:
                return f"checkpoint {checkpoint.id} lists only protected files, which never change"
        return None

    def completed(self, planned: list[Checkpoint]) -> list[Checkpoint]:
        """Put back what a planner cannot drop: each checkpoint that has passed, and all that an imported step says."""
        steps = {step.id: step for step in self.steps}
        planned = [_as_step(c, steps[c.id]) if c.id in steps else c for c in planned]
        ids = {checkpoint.id for checkpoint in planned}
        kept = [c for c in self.checkpoints if c.id in self.passed and c.id not in ids]
        return [*(checkpoint.but(after=[]) for checkpoint in kept), *planned]


def _as_step(planned: Checkpoint, step: Checkpoint) -> Checkpoint:
    after = planned.after if step.after is None else list(dict.fromkeys([*step.after, *(planned.after or [])]))
    return planned.but(goal=step.goal, after=after, verify=distinct([*step.verify, *planned.verify]))


PLANNER = Role("planner", "planner", PlannerInput, PlannerReply, tools="inspect")
