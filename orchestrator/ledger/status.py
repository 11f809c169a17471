"""Make the status that `run`, `resume` and `status` print."""

import math
import time
from collections.abc import Callable, Iterator
from typing import Literal, TypeVar

from nextleg.orchestrator.contract.budget import Budget, Limits
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.questions import Question
from nextleg.orchestrator.contract.states import FINAL, LIVE, State, is_alive
from nextleg.orchestrator.contract.text import each_text, legible, one_line

from .activity import Activity, Asked, Configured, Queued, Spent, StateChanged
from .ledger import Ledger, Record
from .loops import CheckpointStatus, CycleProgress
from .plans import UntrustedRequest
from .receipt import Receipt
from .rounds import Applied, Commit, PullRequest, Round
from .runs import workspace_owner
from .snapshot import RunSnapshot
from .tables import SharedTables

M = TypeVar("M", bound=Model)


class Status(Model):
    run: str
    title: str
    state: State
    reason: str
    branch: str
    branch_fault: str = ""
    """Why the branch lacks some of the accepted work, if it does."""
    commit: str | None
    pull_request: str | None = None
    """Its address, once `pr` has opened it."""
    rounds: int
    spent: Spent
    budget: Limits
    checkpoints: list[CheckpointStatus]
    question: Question | None
    open_questions: list[Question] = []
    """Oldest first. They can also be answered while other checkpoints are at work."""
    activity: Activity | None
    """What is going on, while the run is live."""
    until: float | None
    """When a wait ends, in seconds since 1970."""
    receipt: Receipt | None
    """As of the last stop."""
    next: str | None
    """The command that goes on."""

    @property
    def to_answer(self) -> Question | None:
        """The question that the run has stopped for, or that holds up one checkpoint while others are at work."""
        return next(iter(self.open_questions), None) if self.state in LIVE else self.question


def current_state(ledger: Ledger) -> StateChanged:
    """Return the run's recorded state, corrected if its driver has died."""
    current = ledger.last(StateChanged) or StateChanged(state="interrupted", reason="it never got going")
    if current.state in LIVE and current.pid and not is_alive(current.pid, current.pid_started):
        if isinstance(ledger.tables, SharedTables) and ledger.tables.is_held(ledger.run):
            return current
        if ledger.last(Queued):
            return current.but(state="waiting", reason="its worker is gone, and another will go on", until=None)
        return current.but(state="interrupted", reason="its process is gone", until=None)
    return current


def limits_of(snapshot: RunSnapshot) -> Limits:
    budget = snapshot.goal.budget if snapshot.contract else Budget()
    configured = snapshot.ledger.last(Configured)
    return (configured.options.budget_for(budget) if configured else budget).limits()


def status_of(ledger: Ledger) -> Status:
    snapshot, current, commit = RunSnapshot(ledger), current_state(ledger), ledger.last(Commit)
    live, asking = current.state in LIVE, current.state == "needs-input"
    questions = [] if current.state in FINAL else [_legible(question) for question in snapshot.open_questions]
    question = next(iter(questions), None) if asking else None
    reason, published = current.reason, ledger.last(PullRequest)
    if asking:
        reason = one_line(question.text, 300) if question else "its question is settled, and it can be resumed"
    status = Status(
        run=ledger.run,
        title=legible(snapshot.started.title),
        state=current.state,
        reason=legible(reason),
        branch=commit.branch if commit else snapshot.started.branch,
        branch_fault=legible(current.branch_fault),
        commit=commit.commit if commit else snapshot.started.base,
        pull_request=published.url if published else None,
        rounds=snapshot.rounds,
        spent=ledger.last(Spent) or Spent(),
        budget=limits_of(snapshot),
        checkpoints=[
            CheckpointStatus(id=c.id, state=_state_of(snapshot, c.id), goal=c.goal) for c in snapshot.checkpoints
        ],
        question=question,
        open_questions=questions,
        activity=_activity(snapshot) if live else None,
        until=current.until,
        receipt=None if live or not (receipt := ledger.last(Receipt)) else _legible(receipt),
        next=None,
    )
    if cycle := ledger.last(CycleProgress):
        steps = cycle.steps
        status = status.but(checkpoints=steps, rounds=cycle.rounds)
        status = status.but(reason=_after_answer(snapshot)) if asking and not question else status
        return status.but(next=next_command(status) if question else None if status.state in FINAL else cycle.next)
    if applied := ledger.last(Applied):
        how = f"as {applied.commit[:7]}" if applied.commit else "to your files, uncommitted"
        return status.but(reason=f"{reason}; applied {how}")
    if status.state == "done" and workspace_owner(ledger):  # Its cycle takes the work.
        return status
    if status.state == "done" and ledger.last(UntrustedRequest):  # What came from GitHub goes back there.
        return status.but(next=None if published else f"nextleg pr {ledger.run}")
    return status.but(next=next_command(status) if snapshot.started.what == "goal" else None)


def _activity(snapshot: RunSnapshot) -> Activity | None:
    """Return the newest activity or, if its round has ended or stopped for a question, that of another open round."""
    ledger = snapshot.ledger
    latest, ends = ledger.last(Activity), [ledger.last(Round), ledger.last(Asked)]
    if latest is None or all(latest.seq > end.seq for end in ends if end):
        return latest
    held_up = {question.checkpoint for question in snapshot.open_questions}
    at_work = [c.id for c in snapshot.to_do if c.id not in held_up and snapshot.open_round(c.id)]
    return max(filter(None, (ledger.last(Activity, name) for name in at_work)), key=lambda a: a.seq, default=None)


def _after_answer(snapshot: RunSnapshot) -> str:
    """Say what becomes of a cycle whose question is settled."""
    for question, answer in snapshot.exchanges[-1:]:
        if answer and question.kind == "action" and answer.choice == "approve":
            return f"the action of {question.checkpoint} is approved, and goes out at the loop's next tick"
    return "the loop takes your answer in at its next tick"


def _legible(value: M) -> M:
    """Make every text valid UTF-8, which a file's name need not be."""
    fields = each_text(value.model_dump(), legible)
    return value.model_validate(dict(value) | fields)


def _state_of(snapshot: RunSnapshot, checkpoint: str) -> Literal["pending", "active", "passed"]:
    if checkpoint in snapshot.passed:
        return "passed"
    return "active" if snapshot.attempt(checkpoint) else "pending"


def next_command(status: Status) -> str | None:
    run = status.run
    if status.state == "done":
        return f"nextleg apply {run}"
    if status.state == "cancelled":
        return None
    if status.state in LIVE:
        return _answering(run, status.to_answer) if status.to_answer else f"nextleg log {run} --follow"
    if status.question:
        return f"{_answering(run, status.question)} && nextleg resume {run}"
    return f"nextleg resume {run}" + "".join(f" --{name} {limit}" for name, limit in larger_budget(status).items())


def _answering(run: str, question: Question) -> str:
    choice = '"YOUR ANSWER"' if question.options == ["answer"] else question.options[0]
    # A tick may replace the question about an action while it is being read.
    return f"nextleg answer {run} {choice}" + f" --question {question.short_id}" * question.traits.may_be_replaced


def used_of(status: Status) -> dict[str, float]:
    """Return what a run has used of each limit."""
    spent = status.spent
    return {"rounds": status.rounds, "minutes": spent.seconds / 60, "usd": spent.usd or 0, "tokens": spent.tokens}


def larger_budget(status: Status) -> dict[str, int]:
    """Suggest a new total for each limit that has run out: as much again as was used, so at least a round's worth."""
    used = used_of(status)
    counted = used | {"tokens": status.spent.limited_tokens(status.budget)}
    over = [name for name, limit in status.budget if counted[name] >= limit and status.state == "budget-exhausted"]
    return {name: math.ceil(2 * used[name]) or 1 for name in over}


def follow_records(
    ledger: Ledger, after: int, until: Callable[[], object] = lambda: False, seconds: float = 0.2
) -> Iterator[Record]:
    """Yield the records after this `seq` as they come, up to the moment when the run stops or `until` holds."""
    while True:
        is_over = until() or current_state(ledger).state not in LIVE
        for record in ledger.since(after):
            after = record.seq
            yield record
        if is_over:
            return
        time.sleep(seconds)
