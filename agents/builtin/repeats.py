"""Noticing a model that goes round in circles."""

import re
from collections import Counter
from collections.abc import Sequence

from ...orchestrator.contract.text import digest, one_line
from ..tools.outcome import Outcome
from .wires.wire import AskedCall

SAME_RESULT = 4
"""Times that one step may give one result, with no new step in between."""
SAME_CALL = 12
"""The same for a step whose results differ, as when a log is watched."""
SAME_ERROR = 5
"""Steps in a row that end in one error, whatever their arguments."""
_DURATION = re.compile(r"\d+\.\d+|\d+ ?ms\b")


class Stuck(Exception):
    """Going on in this context is of no use."""


class Repeats:
    def __init__(self) -> None:
        self._known: set[str] = set()
        self._since_new: Counter[str] = Counter()
        self._error, self._errors = "", 0
        self._verdict = ""

    def warning(self, calls: Sequence[AskedCall], outcomes: Sequence[Outcome]) -> str:
        """Take note of a step. Returns what to tell a model that has one more chance."""
        step = digest([(call.name, call.parsed()) for call in calls])
        result = digest(step, [_DURATION.sub("", outcome.text) for outcome in outcomes])
        if step not in self._known:
            self._known.add(step)
            self._since_new.clear()
        self._since_new.update([step, result])
        error = _DURATION.sub("", outcomes[-1].error) if all(outcome.error for outcome in outcomes) else ""
        self._error, self._errors = error, (self._errors + 1 if error == self._error else 1) if error else 0
        call = one_line(f"{calls[-1].name} {calls[-1].arguments}")
        chances, what = min(
            (SAME_RESULT - self._since_new[result], f"one call: {call}"),
            (SAME_CALL - self._since_new[step], f"one call: {call}"),
            (SAME_ERROR - self._errors, f"one error: {one_line(outcomes[-1].error)}"),
        )
        self._verdict = f"the model kept repeating {what}" if chances <= 0 else ""
        return "You are repeating yourself, and once more ends your work. Try another way." if chances == 1 else ""

    def end_if_stuck(self) -> None:
        if self._verdict:
            raise Stuck(self._verdict)
