"""Tells a figure that improves from one that wanders."""

from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

_LEAST_STEP = 0.002
"""As a share of the figure. At a smaller pace it would take many hundreds of rounds."""
_LEAST_ROUGH_STEP = 0.05


class Figure(NamedTuple):
    value: float
    """Smaller is better, so a figure that should rise is negative."""
    kind: Literal["count", "measure", "rough", "unknown"] = "count"
    """A count is exact, a measure jitters, a rough one is mostly noise, and an unknown one may be better either way."""


Figures = dict[str, Figure]


def any_improves(figures: Figures, earlier: Sequence[Figures]) -> bool:
    """`earlier` are those of the tries before, oldest first."""
    return any(_improves(now, [then[name].value for then in earlier if name in then]) for name, now in figures.items())


def _improves(figure: Figure, earlier: list[float]) -> bool:
    if not earlier or figure.value in earlier:
        return False
    values = [value for value, _ in groupby([*earlier, figure.value])]
    if figure.kind == "unknown":
        return _keeps_its_way(values) or _keeps_its_way([-value for value in values])
    if figure.kind == "rough":
        return _falls_in_a_row(values, 3, _LEAST_ROUGH_STEP)
    least = 0 if figure.kind == "count" else _LEAST_STEP
    # After a setback, or one lucky try, it need not beat its best at once.
    return _falls(min(earlier), figure.value, least) or _falls_in_a_row(values, 2, 10 * least)


def _keeps_its_way(values: list[float]) -> bool:
    falls = sum(new < old for old, new in pairwise(values))
    least = 0 if all(value % 1 == 0 for value in values) else _LEAST_STEP
    is_best = _falls(min(values[:-1]), values[-1], least) and 2 * falls >= len(values)
    return is_best or _falls_in_a_row(values, 3, least)


def _falls_in_a_row(values: list[float], times: int, least: float) -> bool:
    return len(values) > times and all(_falls(old, new, least) for old, new in pairwise(values[-times - 1 :]))


def _falls(old: float, new: float, least: float) -> bool:
    # A share that rises is measured by what it lacks: from 99.90% to 99.91% is a tenth of the way.
    scale = min(abs(old), abs(old + 1), abs(old + 100))
    return old - new > least * scale
