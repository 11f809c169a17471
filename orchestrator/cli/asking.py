"""Answer questions at the terminal. `--detach` stays for those that come before any work."""

import os
import sys

from nextleg.orchestrator.api import control
from nextleg.orchestrator.api.control import open_run, status
from nextleg.orchestrator.api.run import resume_in_background
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.rounds import Opened
from nextleg.orchestrator.ledger.status import Status, follow_records

from .lines import question_lines
from .output import fitted, note
from .watching import watching


def answer_in_place(status: Status) -> bool:
    """Ask each open question, and return whether the run can go on. Leaving one open loses nothing."""
    if not (status.question and is_interactive()):
        return False
    while question := status.question:
        note(fitted("\n".join(["", *question_lines(question)])))
        free = question.options == ["answer"]
        note(f"Type {'your answer' if free else 'a choice and any words of your own'}, or press Enter to answer later.")
        try:
            typed = input("> ").strip()
        except (EOFError, KeyboardInterrupt, OSError):
            return False
        if not typed:
            return False
        choice, _, words = ("answer", "", typed) if free else typed.partition(" ")
        try:
            if control.status(status.run).question == question:  # It may have been answered elsewhere meanwhile.
                control.answer(status.run, choice, words.strip())
        except InputError as error:
            note(str(error))
        status = control.status(status.run)
    return status.state == "needs-input"


def is_interactive() -> bool:
    """Whether a person is at the terminal. A background job would be suspended if it read from there."""
    streams = (sys.stdin, sys.stdout, sys.stderr)
    try:
        return all(stream and stream.isatty() for stream in streams) and os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False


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
