"""Counts a checkpoint's rounds without progress."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from nextleg.orchestrator.contract.evidence import CheckResult
from nextleg.orchestrator.contract.text import digest
from nextleg.orchestrator.ledger.rounds import Round

from .fingerprint import Figure, Figures, Fingerprint, any_improves, fingerprint_of

LOOK_BACK = 10
"""The rounds whose figures a round is held against. A fixed number, so that its cost does not grow with the run."""
_LONGEST_LOG = 50_000
_PLACE_OR_ERROR = re.compile(
    r"""(?<![\w-])[\w-]+\.[a-z]\w*(?:"?, line |:)\d+|\b(?!Assertion)\w*(?:Error|Exception)\b.*"""
)


class RoundProgress(NamedTuple):
    stalls: int
    marks: list[str]
    """To be remembered, so that the same tree or failure is known again."""


def measure(round_: Round, earlier: Sequence[Round], seen: Callable[[str], bool]) -> RoundProgress:
    """A round makes progress with a new tree that either fails in a new way or comes nearer to passing."""
    now, before = _fingerprint_of_round(round_), [_fingerprint_of_round(past) for past in earlier]
    failure = digest(sorted(now.lines))
    is_new_tree = round_.tree != round_.before and not seen(round_.tree)
    is_new_way = not seen(failure) and not (before and _only_adds_faults(before[-1], now))
    moved_on = is_new_tree and (is_new_way or any_improves(now.figures, [past.figures for past in before]))
    return RoundProgress(0 if moved_on else (earlier[-1].stalls if earlier else 0) + 1, [round_.tree, failure])


def is_stuck(round_: Round, patience: int) -> bool:
    """A run that is resumed after being stuck gets the same patience again."""
    return round_.stalls > 0 and round_.stalls % patience == 0


def _only_adds_faults(then: Fingerprint, now: Fingerprint) -> bool:
    """All that was wrong still is, and a count of faults has risen."""
    counts = {name: figure.value for name, figure in then.figures.items() if figure.kind == "count"}
    rose = any(0 < count < now.figures.get(name, Figure(0)).value for name, count in counts.items())
    return rose and then.lines <= now.lines


def _fingerprint_of_round(round_: Round) -> Fingerprint:
    # An evaluator words each rejection anew, so only which criteria it finds unmet counts, and how much it objects to.
    lines = {f"unmet {grade.id}" for grade in round_.grades.criteria if not grade.met} if round_.grades else set()
    figures: Figures = {}
    for kind in {problem.kind for problem in round_.problems}:
        lines.add(kind)
        figures[kind] = Figure(sum(p.size or len(p.paths) or 1 for p in round_.problems if p.kind == kind))
    for result in round_.failures:
        failure = _fingerprint_of_check(result, tuple(round_.changed))
        lines |= {result.check, *(f"{result.check} {line}" for line in failure.lines)}
        figures |= {f"{result.check} {name}": figure for name, figure in failure.figures.items()}
    return Fingerprint(frozenset(lines), figures)


def _fingerprint_of_check(result: CheckResult, edited: tuple[str, ...]) -> Fingerprint:
    """A hidden check's result holds no output, figure or log, so all its failures look alike."""
    text = "" if result.cause == "figure" else f"{'' if result.failing else result.reason}\n{_printed(result)}"
    lines, figures = fingerprint_of(text, edited, cut_off=result.cause == "cut-off")
    if result.failing:
        # The same tests with another wrong value fail in the same way. A later line or another error is a new one.
        lines = fingerprint_of("\n".join(_PLACE_OR_ERROR.findall(text)), edited).lines
        figures = {"failing tests": Figure(result.failing_count)}
    if result.distance:
        is_whole = (result.figure or result.distance).is_integer()
        figures = {"distance": Figure(result.distance, "count" if is_whole else "measure")}
    return Fingerprint(lines | {*result.failing}, figures)


def _printed(result: CheckResult) -> str:
    """The whole log where that is cheap: lines in a new order would give a new head and tail."""
    with suppress(OSError):
        if result.log and (log := Path(result.log)).stat().st_size <= _LONGEST_LOG:
            return log.read_text(encoding="utf-8", errors="replace")
    return result.output
