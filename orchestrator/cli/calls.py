"""Render calls for `log --follow`: when each starts, its tool calls with what it has spent so far, and its end."""

from nextleg.orchestrator.contract.text import one_line
from nextleg.orchestrator.ledger.activity import Activity, Call
from nextleg.orchestrator.ledger.calls import CallStarted, cost_of, running_calls
from nextleg.orchestrator.ledger.ledger import Ledger, Record

from .lines import activity_line


def running_lines(ledger: Ledger) -> list[str]:
    lines = []
    for call in running_calls(ledger):
        lines += [f"{call.started.title}: at work ({call.cost})", *(f"  {activity_line(step)}" for step in call.steps)]
    return lines


def call_lines(ledger: Ledger, record: Record) -> list[str]:
    """Each line names its role and checkpoint, since those of several jobs are mixed."""
    match record:
        case CallStarted():
            return [f"{record.title}: started ({one_line(record.agent, 40)})"]
        case Activity() if record.detail:
            place = (record.role, record.checkpoint)
            costs = [call.cost for call in running_calls(ledger) if (call.started.role, call.started.subject) == place]
            return [f"  {activity_line(record)}" + "".join(f" ({cost})" for cost in costs)]
        case Call():
            place_name = f" on {record.subject}" if record.subject else ""
            return [f"{record.role}{place_name}: replied ({cost_of(record.seconds, record.usage)})"]
    return []
