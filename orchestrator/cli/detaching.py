"""`--detach`: go on in the background, but first stay for the questions that come before any work."""

from nextleg.orchestrator.api.control import open_run, status
from nextleg.orchestrator.api.run import resume_in_background
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.rounds import Opened
from nextleg.orchestrator.ledger.status import Status, follow_records

from .asking import answer_in_place, is_interactive
from .output import note
from .watching import watching


def detach_when_planned(run: str) -> Status:
    """Start a background driver. At a terminal, follow it to its first round and ask its questions in place."""
    with open_run(run) as ledger:
        seen = max((record.seq for record in ledger.since(0)), default=0)
        now = resume_in_background(run)
        if not is_interactive():
            return now
        note("Staying until the plan is settled, in case of a question. Ctrl-C leaves the run going.")
        try:
            seen = _follow_to_first_round(ledger, seen)
            while answer_in_place(status(run)):
                resume_in_background(run)
                seen = _follow_to_first_round(ledger, seen)
        except KeyboardInterrupt:
            pass  # The driver has a session of its own, and never hears it.
        return status(run)


def _follow_to_first_round(ledger: Ledger, seen: int) -> int:
    """Show the records after `seen` until work starts or the run stops. Return the last one's `seq`."""
    with watching() as listener:
        for record in follow_records(ledger, seen, until=lambda: ledger.last(Opened)):
            seen = record.seq
            listener(ledger, record)
    return seen
