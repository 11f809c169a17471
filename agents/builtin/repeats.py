"""Detect a model that repeats the same call, error or failure."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from nextleg.agents.tools.toolbox import ToolResult
from nextleg.orchestrator.contract.text import digest, one_line
from nextleg.orchestrator.progress.fingerprint import Figures, Fingerprint, any_improves, fingerprint_of

from .adapters.base import ToolCall

SAME_RESULT = 4
"""Times that one step may give one result, with no new step in between."""
SAME_CALL = 12
"""The same for a step whose results differ, as when a log is watched."""
SAME_ERROR = 5
"""Steps in a row that end in one error, whatever their arguments."""
SAME_FAILURE = 12
"""Steps that end in one failure that gets no better, whatever is done in between."""
FORGOTTEN_AFTER = 20
"""Steps without a failure, after which it is counted anew."""
_DURATION = re.compile(r"\d+\.\d+|\d+ ?ms\b")
_HIDES_EXIT_CODE = re.compile(r"\| *(?:tail|head|tee)\b|\|\||; *(?:echo|true)\b")
_SAYS_IT_FAILED = re.compile(
    r"\b[1-9]\d* (?i:failed|failing|errors?)\b|^(?:FAIL|ERROR|\w*Error:|error\b)|: .*not found$", re.M
)
_WORD = re.compile(r"\w+")


class Stuck(Exception):
    """The model makes no progress in this context."""


@dataclass
class _Failure:
    text: str
    last_step: int = 0
    times: int = 0
    sources: set[str] = field(default_factory=set)
    figures: list[Figures] = field(default_factory=list)


class Repeats:
    def __init__(self) -> None:
        self._known: set[str] = set()
        self._since_new: Counter[str] = Counter()
        self._error, self._errors = "", 0
        self._steps = 0
        self._failures: dict[str, _Failure] = {}
        self._known_failures: set[str] = set()
        self._stuck_reason = ""

    def warning(self, calls: Sequence[ToolCall], results: Sequence[ToolResult]) -> str:
        """Record a step, and return a warning if one more repeat would end the call."""
        step = digest([(call.name, call.parsed()) for call in calls])
        step_and_result = digest(step, [_DURATION.sub("", result.text) for result in results])
        if step not in self._known:
            self._known.add(step)
            self._since_new.clear()
        self._since_new.update([step, step_and_result])
        error = _normalised(results[-1].error) if all(result.error for result in results) else ""
        self._error, self._errors = error, (self._errors + 1 if error == self._error else 1) if error else 0
        self._steps += 1
        failures = [failure for pair in zip(calls, results, strict=True) if (failure := self._note(*pair))]
        call = one_line(f"{calls[-1].name} {calls[-1].arguments}")
        chances, what = min(
            (SAME_RESULT - self._since_new[step_and_result], f"one call: {call}"),
            (SAME_CALL - self._since_new[step], f"one call: {call}"),
            (SAME_ERROR - self._errors, f"one error: {one_line(results[-1].error)}"),
            *((SAME_FAILURE - failure.times, f"one failure: {failure.text}") for failure in failures),
        )
        self._stuck_reason = f"the model kept repeating {what}" if chances <= 0 else ""
        return "You are repeating yourself, and once more ends your work. Try another way." if chances == 1 else ""

    def end_if_stuck(self) -> None:
        if self._stuck_reason:
            raise Stuck(self._stuck_reason)

    def _note(self, call: ToolCall, result: ToolResult) -> _Failure | None:
        """Count the call's failure, if it has one. A command or tool that works, or fails anew, clears its others."""
        source = _command(call) or call.name
        text, signature = _failure_of(call, result) or ("", None)
        name = digest(call.name, sorted(signature.lines)) if signature else ""
        self._failures = {
            other: failure
            for other, failure in self._failures.items()
            if self._steps - failure.last_step <= FORGOTTEN_AFTER
            and (name in self._known_failures or source not in failure.sources)
        }
        if signature is None:
            return None
        self._known_failures.add(name)
        failure = self._failures.setdefault(name, _Failure(one_line(text)))
        if any_improves(signature.figures, failure.figures):
            failure.times = 0
        # Calls that were asked for together are one try.
        failure.times += failure.last_step != self._steps
        failure.last_step, failure.figures = self._steps, [*failure.figures[-SAME_FAILURE:], signature.figures]
        failure.sources.add(source)
        return failure


def _command(call: ToolCall) -> str:
    return str((call.parsed() or {}).get("command", "")) if call.name == "shell" else ""


def _failure_of(call: ToolCall, result: ToolResult) -> tuple[str, Fingerprint] | None:
    if result.failed:
        # A tool that is down names what it was asked for, which does not make its error a new one.
        asked = set(_WORD.findall(str(call.parsed())))
        text = result.error or result.text
        return text, fingerprint_of(_WORD.sub(lambda word: "" if word[0] in asked else word[0], text))
    if not (command := _command(call)) or result.exit_code is None:
        return None
    output = result.output.strip()
    if result.exit_code == 0 and not (_HIDES_EXIT_CODE.search(command) and _SAYS_IT_FAILED.search(output)):
        return None
    # Searches that find nothing all print the same, so a silent failure is known by its command.
    return (output, fingerprint_of(output)) if output else (command, Fingerprint(frozenset([command]), {}))


def _normalised(error: str) -> str:
    lines, figures = fingerprint_of(error)
    return digest(sorted(lines), sorted(item for item in figures.items() if item[1].kind != "rough"))
