"""Answer a question at the terminal where it came up."""

import os
import sys

from nextleg.orchestrator.api import control
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.ledger.status import Status

from .lines import question_lines
from .output import fitted, note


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
