"""Follow a run's calls to agents: which are under way, what each is doing, and which round each belongs to."""

import time
from dataclasses import dataclass, field, replace

from nextleg.orchestrator.contract.budget import Usage
from nextleg.orchestrator.contract.states import LIVE
from nextleg.orchestrator.contract.text import duration, plural

from .activity import Activity, Call, FailedCall
from .ledger import Ledger, Record
from .rounds import Opened
from .status import current_state

LATEST_STEPS = 5
_RECENT_CALLS = 100
"""A call is no longer shown as running once this many newer ones have started beside it."""


class CallStarted(Record, kind="call-started"):
    """One try of a call has begun."""

    name: str
    role: str
    subject: str = ""
    round: int | None = None
    agent: str
    pid: int
    """Its driver. A try whose driver was killed has no `CallEnded`."""

    @property
    def title(self) -> str:
        place = f" on {self.subject}" if self.subject else ""
        return self.role + place + (f", round {self.round}" if self.round else "")


class CallSpent(Record, kind="call-spent", topic="{name}"):
    """What a try has used so far."""

    name: str
    usage: Usage


class CallEnded(Record, kind="call-ended"):
    """A try has replied, failed or been stopped."""

    name: str


def cost_of(seconds: float, usage: Usage) -> str:
    """Word what a call has used, leaving out what its agent does not report."""
    money = [] if usage.usd is None else [f"${usage.usd:,.2f}"]
    return ", ".join([duration(seconds), *money, *([plural(usage.tokens, "token")] if usage.tokens else [])])


@dataclass(frozen=True)
class RunningCall:
    started: CallStarted
    usage: Usage
    steps: list[Activity]
    """Its latest tool calls or other signs of life, oldest first."""

    @property
    def cost(self) -> str:
        return cost_of(time.time() - self.started.at, self.usage)


def running_calls(ledger: Ledger) -> list[RunningCall]:
    """List the calls that are under way, oldest first. Several are with `--jobs`, and in a review."""
    if (state := current_state(ledger)).state not in LIVE:
        return []
    tries = {each.name: each for each in ledger.all(CallStarted, last=_RECENT_CALLS) if each.pid == state.pid}
    ends = {each.name: each.seq for each in ledger.all(CallEnded, last=_RECENT_CALLS)}
    return [_running(ledger, started) for name, started in tries.items() if ends.get(name, 0) < started.seq]


def _running(ledger: Ledger, started: CallStarted) -> RunningCall:
    # The three readers share a subject.
    recent = ledger.all(Activity, started.subject, after=started.seq, last=10 * LATEST_STEPS)
    steps = [step for step in recent if step.role == started.role and step.detail]
    spent = ledger.all(CallSpent, started.name, after=started.seq, last=1)
    return RunningCall(started, spent[0].usage if spent else Usage(), steps[-LATEST_STEPS:])


@dataclass(frozen=True)
class CallSummary:
    """A call with all its tries."""

    name: str
    role: str
    subject: str
    round: int | None
    """The newest round of its checkpoint when it began. None for a call about no checkpoint."""
    at: float
    agent: str = ""
    failures: list[FailedCall] = field(default_factory=list)
    finished: Call | None = None

    @property
    def cost(self) -> str:
        """Of the tries that replied or failed."""
        tries: list[Call | FailedCall] = [*self.failures, *([self.finished] if self.finished else [])]
        return cost_of(sum(t.seconds for t in tries), sum((t.usage for t in tries), Usage())) if tries else ""


def all_calls(ledger: Ledger) -> list[CallSummary]:
    """List every call, oldest first. This reads a few records for each."""
    records: list[Opened | CallStarted | FailedCall | Call] = [*ledger.all(Opened), *ledger.all(CallStarted)]
    records += [*ledger.all(FailedCall), *ledger.all(Call)]
    rounds: dict[str, int] = {}
    calls: dict[str, CallSummary] = {}
    for record in sorted(records, key=lambda record: record.seq):
        if isinstance(record, Opened):
            rounds[record.checkpoint] = record.round
            continue
        subject = "" if isinstance(record, FailedCall) else record.subject
        call = calls.get(record.name) or CallSummary(record.name, record.role, subject, rounds.get(subject), record.at)
        if isinstance(record, FailedCall):
            calls[call.name] = replace(call, failures=[*call.failures, record])
        else:
            calls[call.name] = replace(call, agent=record.agent, finished=record if isinstance(record, Call) else None)
    return list(calls.values())
