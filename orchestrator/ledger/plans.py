"""Records of what a run is for: its contract, its plan, and every change to either."""

import math
from typing import Literal

from nextleg.orchestrator.contract.checks import Check, distinct
from nextleg.orchestrator.contract.evidence import CheckResult
from nextleg.orchestrator.contract.findings import Finding
from nextleg.orchestrator.contract.goal import Checkpoint, Goal
from nextleg.orchestrator.contract.guesses import Guess

from .activity import Call
from .ledger import Ledger, Record

Trigger = Literal["unlisted-change", "unlisted-file", "plan-cannot-work", "wrong-assumption", "failed-check"]
RemedyKind = Literal["clarified", "reverted", "rewritten", "reviewed-again", "repaired"]


class Contract(Record, kind="contract"):
    verbatim = True
    goal: Goal
    file: str | None = None
    """Where it was read from. No agent may see that file."""
    version: int = 1
    """Raised when the user amends or rewinds, which withdraws the open questions."""
    why: str = ""
    derived: bool = False
    """Whether nextleg made it from an earlier run's contract, so that it may hold a model's commands."""
    author: Literal["user", "initializer"] = "user"
    """Who settles questions about it. A draft that the user has approved is theirs."""
    foreseen_tests: list[str] = []
    """The initializer's `may_change_checks`, until the base has shown which of those tests it may unlock."""
    one_checkpoint: bool = False
    """Whether the initializer found that one call can do all the work, so that the first plan needs no planner."""
    guesses: list[Guess] = []
    """The initializer's. The plan takes them over."""


class Inherited(Record, kind="inherited"):
    """The goal of the run that this one follows up, with just the checks that have passed."""

    verbatim = True
    goal: Goal

    def added_to(self, goal: Goal) -> Contract:
        """Make a contract that also has those checks, and all that they need in order to run."""
        lists = {
            key: list(dict.fromkeys([*getattr(self.goal, key), *getattr(goal, key)]))
            for key in ("setup", "carry", "large_files", "env", "read")
        }
        checks, network = distinct([*goal.verify, *self.goal.verify]), goal.network or self.goal.network
        return Contract(goal=goal.but(verify=checks, network=network, **lists), derived=True)


class Briefing(Record, kind="briefing"):
    """What agents are told of where the run comes from: its loop, the run that it follows up, or its folder."""

    text: str


class Plan(Record, kind="plan", key="{version}"):
    verbatim = True
    version: int
    author: Literal["user", "initializer", "planner"]
    design: str = ""
    guesses: list[Guess] = []
    checkpoints: list[Checkpoint]
    why: str = ""
    """What changed since the version before."""
    gates: list[Literal["review", "approval"]] = []
    """What this version must pass before work goes on. A clarification in place passes none."""
    revisions: int = 0
    """How often it has been sent back in a row with no person involved."""
    clarifies: int | None = None
    """Set on a change in place: the last version that was written as a whole."""

    def clarified(self, why: str, **changes: object) -> "Plan":
        """Make the next version by a change in place, which needs no review or approval."""
        return self.but(
            version=self.version + 1, why=why, gates=[], clarifies=self.clarifies or self.version, **changes
        )


class PlanRequest(Record, kind="plan-request"):
    """The planner must revise the plan. The request is open until a later plan is written as a whole."""

    reason: str
    findings: list[Finding] = []
    restatement: str = ""
    review: bool = False
    revisions: int = 0
    may_reopen: bool = False
    """Whether checkpoints that have passed may be rewritten."""
    call: str = ""
    """The name of the call in which the planner has already written the revision."""


class PlanReview(Record, kind="plan-review", key="{version}"):
    version: int
    documents: dict[str, str]
    restatement: str
    findings: list[Finding]

    @property
    def blocking(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "blocking"]


class Baseline(Record, kind="baseline", key="{name}"):
    """The results of checks before any work on them."""

    name: str
    results: list[CheckResult]


class Drift(Record, kind="drift", key="{name}"):
    """The work and the plan disagree."""

    name: str
    checkpoint: str
    round: int
    trigger: Trigger
    text: str
    recommendation: str = ""
    paths: list[str] = []


class Remedy(Record, kind="remedy", key="{drift}", topic="{round}"):
    drift: str
    round: int
    how: RemedyKind


class Adoption(Record, kind="adoption"):
    """What an adopted branch claims. None of it counts until it has been checked again."""

    tree: str
    passed: list[str]
    hidden_checks: int


def users_goal(ledger: Ledger) -> Goal | None:
    """Return the last goal that the user gave, in a file or before any call. An adopted one may be a model's."""
    first_call = min((call.seq for call in ledger.all(Call, first=1)), default=math.inf)
    users_until = 0 if ledger.last(Adoption) else first_call
    goals = [c.goal for c in ledger.all(Contract) if c.file or (c.seq < users_until and not c.derived)]
    return goals[-1] if goals else None


class PlanImport(Record, kind="plan-import"):
    """The run was started from another tool's plan."""

    verbatim = True
    goal: Goal
    """The plan as `import` gives it. Its `human` checks mark where a model must write real ones."""
    ticked: list[str] = []
    documents: dict[str, str] = {}
    """The plan's files that are not in the repository, by name."""


def is_ticked(ledger: Ledger, checkpoint: str) -> bool:
    """Tell whether an imported plan marks this checkpoint as done."""
    return any(checkpoint in imported.ticked for imported in ledger.all(PlanImport))


class UntrustedRequest(Record, kind="untrusted-request"):
    """The request is text that anyone may have written, so the user must approve the contract drafted from it."""

    verbatim = True
    url: str
    checks: list[Check] = []
    """What the user gave with `--verify`."""

    @property
    def is_review(self) -> bool:
        return self.url.split("/")[-2] == "pull"
