"""Telling progress from going in circles."""

import re
from collections.abc import Callable
from typing import NamedTuple

from ..orchestrator.contract.evidence import CheckResult
from ..orchestrator.contract.text import digest
from ..orchestrator.ledger.rounds import Round

# What differs between two runs of the same failure: times, addresses, ids, temporary paths and line numbers.
_NOISE = re.compile(
    r"\S*(?:/tmp|/checkouts)/\S+|\b(?=[\w-]*\d)[\w-]{12,}|0x\w+|(?:line |:)\d+|\d+ ?(?:[mnµ]?s|sec\w*)\b"
    r"|\d+(?:[.:-]\d+)+|\b(?=[a-f]*\d)[0-9a-f]{4,}\b"
)


class Progress(NamedTuple):
    stalls: int
    best: dict[str, float]
    marks: list[str]
    """To be remembered, so that the same tree or failure is known again."""


def measure(round_: Round, previous: Round | None, seen: Callable[[str], bool]) -> Progress:
    """A round makes progress with a new tree that either fails in a new way or comes nearer to passing."""
    best = dict(previous.best) if previous else {}
    scores = {result.check: score for result in round_.failures if (score := _score(result)) is not None}
    nearer = any(score < best.get(check, score) for check, score in scores.items())
    best |= {check: min(score, best.get(check, score)) for check, score in scores.items()}
    new_tree = round_.tree != round_.before and not seen(round_.tree)
    failure = _way_of_failing(round_)
    stalled = not (new_tree and (nearer or not seen(failure)))
    return Progress((previous.stalls if previous else 0) + 1 if stalled else 0, best, [round_.tree, failure])


def is_stuck(round_: Round, patience: int) -> bool:
    """A run that is resumed after being stuck gets the same patience again."""
    return round_.stalls > 0 and round_.stalls % patience == 0


def _score(result: CheckResult) -> float | None:
    return result.distance if result.distance is not None else len(result.failing) or None


def _way_of_failing(round_: Round) -> str:
    # An evaluator words each rejection anew, so only which criteria it finds unmet counts.
    unmet = sorted(grade.id for grade in round_.grades.criteria if not grade.met) if round_.grades else []
    checks = sorted((r.check, sorted(r.failing), _gist(r)) for r in round_.failures)
    return digest(sorted({problem.kind for problem in round_.problems}), unmet, checks)


def _gist(result: CheckResult) -> str:
    """With no report and no figure, what the check printed is all there is to compare."""
    return "" if _score(result) is not None else "".join(_NOISE.sub("", result.output).split())
