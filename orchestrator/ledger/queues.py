"""The record of a goal in a queue. It is stored before the first goal starts, so a killed queue can go on."""

from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.options import Options

from .activity import Started
from .ledger import Ledger, Record


class QueuedGoal(Record, kind="queued-goal"):
    """Stored under the id that the goal's run will have. The last four fields are as in `RunRequest`."""

    verbatim = True
    runs: list[str]
    """The ids of the whole queue, in order."""
    options: Options
    """Their limits are the queue's totals."""
    title: str
    goal: Goal | None = None
    file: str | None = None
    project: str = ""


def not_started(ledger: Ledger) -> list[Ledger]:
    """List the goals that wait behind this run, if it is the last of its queue to have started."""
    runs = queued.runs if (queued := ledger.last(QueuedGoal)) else [ledger.run]
    later = [Ledger(ledger.tables, run, ledger.secrets) for run in runs[runs.index(ledger.run) + 1 :]]
    return [] if later and later[0].last(Started) else later
