"""The arms of a role experiment. Each is the production graph with another goal, other options or a longer prompt."""

from collections.abc import Sequence
from typing import Literal

from nextleg.agents.roles.generator import GENERATOR
from nextleg.evals.prompts import part, with_added_prompt
from nextleg.orchestrator.contract.checks import Check, visible
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.fields import Count, Text
from nextleg.orchestrator.contract.goal import Checkpoint, Goal
from nextleg.orchestrator.contract.model import Strict
from nextleg.orchestrator.contract.options import NOBODY, AgentSlot, Options, StatusBar

Readers = Literal["plain", "one", "series", "isolated"]
_ALWAYS = [Check(run="true")]


class Arm(Strict):
    name: Text
    checks: bool = True
    """Whether the task's checks decide. The generator is told of them either way."""
    evaluator: bool = True
    panel: Count = 1
    planner: bool = False
    """Whether a task without checkpoints is planned, and the plan reviewed. Otherwise it is one checkpoint."""
    self_review: bool = False
    status_bar: StatusBar | None = None
    agents: dict[AgentSlot, Text] = {}
    readers: Readers | None = None
    """Makes this an arm for documents."""

    @property
    def slots(self) -> list[AgentSlot]:
        taken: dict[AgentSlot, bool] = {
            "planner": self.planner,
            "generator": True,
            "evaluator": self.evaluator,
            "reviewer": self.planner,
        }
        return ["reviewer"] if self.readers else [slot for slot, is_used in taken.items() if is_used]

    def calls(self, rounds: int) -> tuple[int, int]:
        """For one trial: if its first round passes, and if it takes every round."""
        if self.readers:
            return (1, 1) if self.readers in ("plain", "one") else (3, 4)
        fewest, each = (1 + self.evaluator * votes for votes in (self.panel // 2 + 1, self.panel))
        return fewest + self.planner, each * (rounds if self.checks or self.evaluator else 1) + 5 * self.planner

    def goal_for(self, goal: Goal) -> Goal:
        whole = Checkpoint(id="work", goal=goal.outcome, verify=goal.verify)
        checkpoints = goal.checkpoints or ([] if self.planner else [whole])
        if self.checks:
            return goal.but(checkpoints=checkpoints)
        told = [c.but(goal=f"{c.goal}{_should_pass(c.verify)}", verify=_ALWAYS) for c in checkpoints]
        return goal.but(checkpoints=told, verify=_ALWAYS)

    def options_for(self, options: Options) -> Options:
        agents = {"evaluator": NOBODY, "reviewer": NOBODY} | {slot: options.agents[slot] for slot in self.slots}
        options = options.but(agents=agents, panel=self.panel, status_bar=self.status_bar or options.status_bar)
        if not (self.checks or self.evaluator):
            options = with_added_prompt(options, GENERATOR.name, part("word"))
        return with_added_prompt(options, GENERATOR.name, part("self")) if self.self_review else options


def _should_pass(checks: list[Check]) -> str:
    return "".join(f"\nThis should pass: {check.label}" for check in visible(checks))


SETS = {
    "roles": [
        Arm(name="word", checks=False, evaluator=False),
        Arm(name="self", checks=False, evaluator=False, self_review=True),
        Arm(name="checks", evaluator=False),
        Arm(name="evaluator", checks=False),
        Arm(name="everything", planner=True),
    ],
    "readers": [
        Arm(name="one-reader", readers="one"),
        Arm(name="in-series", readers="series"),
        Arm(name="isolated", readers="isolated"),
    ],
    "status-bar": [
        Arm(name="whole-bar", status_bar=StatusBar()),
        *(
            Arm(name=f"no-{key.replace('_', '-')}", status_bar=StatusBar(**{key: False}))
            for key in StatusBar.model_fields
        ),
        Arm(name="no-bar", status_bar=StatusBar(**dict.fromkeys(StatusBar.model_fields, False))),
    ],
}
ARMS = {
    arm.name: arm
    for arms in (*SETS.values(), [Arm(name="both"), Arm(name="panel", panel=3), Arm(name="plain", readers="plain")])
    for arm in arms
}


def choose_arms(requested: Sequence[str | Arm], *, documents: bool) -> list[Arm]:
    arms: list[Arm] = []
    for arm in requested or ["readers" if documents else "roles"]:
        if isinstance(arm, str) and arm not in SETS | ARMS:
            raise InputError(f"There is no arm {arm!r}. Name some of: {', '.join([*SETS, *ARMS])}.")
        arms += [arm] if isinstance(arm, Arm) else SETS.get(arm) or [ARMS[arm]]
    for arm in arms:
        if bool(arm.readers) != documents:
            needed = "documents with known holes" if arm.readers else "tasks with an oracle"
            raise InputError(f"The arm {arm.name} needs {needed}. Name other tasks, or other arms.")
        if [other.name for other in arms].count(arm.name) > 1:
            raise InputError(f"The arm {arm.name} is there twice. Remove or rename one.")
    return arms
