"""Records of the work: rounds, what they taught, and what was accepted."""

from typing import Literal

from pydantic import ConfigDict, Field

from nextleg.orchestrator.contract.evidence import CheckResult, Judgement, Problem
from nextleg.orchestrator.contract.guesses import Guess
from nextleg.orchestrator.contract.text import digest, listed
from nextleg.orchestrator.contract.verdict import REQUEST, Criterion, Grades, objections

from .ledger import Record

Outcome = Literal["passed", "failed", "rejected", "asked", "gave-up", "replanned", "abandoned", "open"]


class Opened(Record, kind="opened", key="{round}"):
    """A round has begun, and counts against the budget."""

    round: int
    checkpoint: str


class Attempt(Record, kind="attempt"):
    """The current state of a checkpoint's work."""

    model_config = ConfigDict(serialize_by_alias=True)

    checkpoint: str
    round: int
    milestone: int
    """The `seq` of the last milestone that the work builds on."""
    before: str
    tree: str
    stage: Literal["opened", "working", "cut-off", "handed-in"] = "handed-in"
    worker: int = Field(default=0, alias="desk")
    """Which checkout the generator works in."""


class Round(Record, kind="round", key="{number}"):
    """One generator call and the judging of its work. Never merged with another."""

    number: int
    checkpoint: str
    outcome: Outcome
    before: str = ""
    tree: str = ""
    changed: list[str] = []
    summary: str = ""
    """The generator's own account, like `abandoned`, `rules` and `next_step`. It proves nothing."""
    abandoned: list[str] = []
    rules: list[str] = []
    next_step: str = ""
    guesses: list[Guess] = []
    """The generator's, for all the work on the checkpoint so far."""
    judgement: Judgement
    grades: Grades | None = None
    stalls: int = 0
    """Rounds in a row without progress, this one included."""

    @property
    def problems(self) -> list[Problem]:
        return self.judgement.problems

    @property
    def setup_failure(self) -> CheckResult | None:
        return next((result for result in self.failures if result.cause == "setup"), None)

    @property
    def failures(self) -> list[CheckResult]:
        return [
            r for r in self.judgement.results if r.outcome == "failed" and r.exam != "planted" and r.tree != self.before
        ]


class LeftOut(Record, kind="left-out", key="{round}/{why}"):
    """Files that a generator wrote and that no commit can hold. Each is recorded once, in its first round."""

    checkpoint: str
    round: int
    why: Literal["ignored", "submodule"]
    paths: list[str]

    @property
    def text(self) -> str:
        cause = "git ignores them" if self.why == "ignored" else "they are inside a submodule"
        names = listed(self.paths, 20)
        return f"Round {self.round} wrote files that were left out of its work, because {cause}: {names}."


class Evaluation(Record, kind="evaluation"):
    """One role's grades of one tree."""

    checkpoint: str
    round: int
    tree: str
    role: str
    criteria: list[Criterion]
    grades: Grades

    @property
    def objections(self) -> list[Problem]:
        """Why the checkpoint is rejected. What the request lacks beyond it is left to the final evaluation."""
        return objections([criterion for criterion in self.criteria if criterion.id != REQUEST], self.grades)


class Seen(Record, kind="seen", key="{mark}"):
    """A tree or a way of failing that a checkpoint has had before."""

    mark: str


class Lesson(Record, kind="lesson", topic="{sort}"):
    sort: Literal["abandoned", "rule", "decision"]
    text: str
    round: int

    def key(self) -> str:
        return digest(self.sort, self.text.casefold())


class Probe(Record, kind="probe"):
    """An evaluator's command that failed in a clean checkout, and is a check until it is retired."""

    verbatim = True
    checkpoint: str
    command: str
    text: str
    retired: bool = False

    def key(self) -> str:
        return digest(self.checkpoint, self.command, self.retired)


class Milestone(Record, kind="milestone"):
    """A checkpoint passed or was reopened. `tree` is the accepted work from here on."""

    checkpoint: str
    passed: bool
    tree: str
    round: int | None = None
    since: str | None = None
    """Set when a reopened checkpoint keeps its work: the tree before that work."""
    why: str = ""


class Proved(Record, kind="proved", key="{tree}"):
    """The final checks hold on this tree. Nothing else leads to `done`."""

    tree: str
    judgement: Judgement


class Commit(Record, kind="commit", topic="{work}"):
    name: str | None = None
    commit: str
    branch: str
    work: str
    """Its tree without the handoff files."""
    tree: str = ""

    def key(self) -> str | None:
        return self.name


class Applied(Record, kind="applied"):
    """The user merged the finished work, and their branch was then at this commit."""

    commit: str


class PullRequest(Record, kind="pull-request"):
    """The run's work was pushed to `branch`, up to `commit`, to be merged into `base`."""

    url: str
    branch: str
    base: str
    commit: str
