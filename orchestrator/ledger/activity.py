"""Records that goals, reviews and experiments all keep: state, calls, spending and questions."""

from typing import Any, Literal

from nextleg.orchestrator.contract.budget import Totals, Usage
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.options import Options
from nextleg.orchestrator.contract.questions import Question
from nextleg.orchestrator.contract.states import State

from .ledger import Ledger, Record

BUILT_IN_GRAPH = "nextleg"


class Started(Record, kind="started", key="once"):
    verbatim = True
    what: Literal["goal", "review", "loop", "eval"] = "goal"
    folder: str
    """The repository, or where the work was asked for."""
    title: str
    base: str | None = None
    """The commit that the run starts from. None in an empty repository."""
    base_tree: str = ""
    branch: str = ""
    continues: str | None = None
    """The run whose result is this one's base, in place of the user's HEAD. `apply` brings the commits of both."""
    uncommitted: str | None = None
    """The commit that holds the uncommitted work which `--dirty` took in. It is the base, or comes before it."""


class Configured(Record, kind="configured"):
    verbatim = True
    options: Options


class OwnGraph(Record, kind="own-graph"):
    """The run was given a graph in place of the built-in one, and must go on with it."""

    name: str


class Queued(Record, kind="queued"):
    """The run was handed to workers, at its start or by `resume`."""

    verbatim = True
    queue: str
    remote: str
    """The address of the git remote through which its work travels."""


class StateChanged(Record, kind="standing"):
    """The run's state from here on."""

    state: State
    reason: str = ""
    pid: int = 0
    """The driver, while the run is live."""
    pid_started: float = 0
    until: float | None = None
    """When a wait ends."""
    branch_fault: str = ""
    """Why the run's branch could not be brought up to date at this stop."""


class StopRequest(Record, kind="stop-request"):
    """Asks the driver to stop. `pause` and `cancel` add it."""

    state: Literal["paused", "cancelled"]


class AmendmentRequest(Record, kind="amendment-request"):
    """Left by `amend` for the driver of a live run, which takes it in before its next step."""

    verbatim = True
    goal: Goal
    file: str | None = None


class AmendmentTaken(Record, kind="amendment-taken", key="{request}"):
    request: int
    """The `seq` of the request that was carried out, or overtaken."""


def pending_amendment(ledger: Ledger) -> AmendmentRequest | None:
    request = ledger.last(AmendmentRequest)
    return request if request and not ledger.get(AmendmentTaken, str(request.seq)) else None


class Spent(Record, Totals, kind="spent"):
    """Totals so far. Each replaces the one before."""


class Call(Record, kind="call", key="{name}", topic="{role}/{subject}"):
    """A finished call to an agent. It is never made again."""

    name: str
    role: str
    subject: str = ""
    """The checkpoint or case that it was about."""
    turn: int = 0
    """How many calls this role had finished on this subject."""
    agent: str
    reply: dict[str, Any]
    usage: Usage
    seconds: float
    prompt_bytes: int
    transcript: str
    """The folder with its prompt and output."""
    before: str | None = None
    tree: str | None = None
    """The trees before and after a generator's call."""


class FailedCall(Record, kind="failed-call"):
    name: str
    role: str
    error: str
    usage: Usage
    seconds: float


class Availability(Record, kind="availability", topic="{agent}"):
    """An agent's provider has answered or, with a `pause`, is being waited for."""

    agent: str
    """A digest of its spec."""
    waited: float = 0
    """Seconds that this outage has been waited for, before this pause."""
    pause: float = 0


class Activity(Record, kind="activity"):
    """What is going on right now, for people who watch."""

    role: str
    checkpoint: str = ""
    round: int | None = None
    detail: str = ""


class Notice(Record, kind="notice"):
    text: str


class Asked(Record, kind="asked", key="{question.id}"):
    question: Question


class Answered(Record, kind="answered", key="{question}"):
    question: str
    choice: str
    text: str = ""

    @property
    def words(self) -> str:
        """The answer as a person types it."""
        return self.text if self.choice == "answer" else f"{self.choice} {self.text}".strip()


class Decision(Record, kind="decision"):
    """What the user has said, other than in answer to this run: a hint, or a decision of a run that it follows up."""

    text: str
    choice: str = "answer"
    question: str = ""
    run: str = ""
    """The earlier run in which it was said."""

    @property
    def words(self) -> str:
        """The user's own words, without the question, which may quote a generator."""
        return self.text and self._when + self.text

    @property
    def in_full(self) -> str:
        answer = self.text if self.choice == "answer" else f"{self.choice}. {self.text}".strip()
        return self._when + (f"{self.question} Answer: {answer}" if self.question else answer)

    @property
    def _when(self) -> str:
        return f"In the earlier run {self.run}, and only as far as this request allows: " if self.run else ""
