"""Read the figure that a command printed last, and hold it against a check's bounds."""

import math
import re

from nextleg.orchestrator.contract.checks import Check

_DECIMAL = r"\d+(?:[.,]\d+)?"
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_PART = rf"({_DECIMAL}) ?(ms|d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)(?![a-z])"
_NUMBER = r"[-+]?(?:\d{1,3}(?:[,'’_\xa0\u202f]\d{3})+(?!\d)|\d+|(?=\.\d))(?:\.\d+)?(?:e[-+]?\d+)?"
_FIGURE = re.compile(
    rf"""(?<![\w.])(?:
        (?P<duration>(?:{_PART.replace(" ", "[ ]")},?[ ]?){{2,}})
      | (?P<clock>\d+(?::[0-5]\d){{1,2}}(?:\.\d+)?)(?![\d:])
      | (?<!\d,)(?P<comma>[-+]?(?:0,\d+|\d{{1,3}}(?:\.\d{{3}})+,\d+|\d+,(?!\d{{3}}(?!\d))\d+))(?![.,]?\d)
        (?P<unit>[ ]?[a-z%µ])?
      | (?P<spaced>[1-9]\d{{0,2}}(?:[ ]\d{{3}})+(?:\.\d+)?)(?![.,]?\d)
      | (?P<hex>0x[\da-f]+)
      | (?P<number>{_NUMBER})(?P<thousands>(?-i:k)\b)?
        (?P<more>(?:(?:[./x]|[ ]?[a-zµ%]*[ ]?(?:±|\+/-)[ ]?)\d+(?:\.\d+)?)*)
      | (?:nan|inf|infinity)\b
    )""",
    re.I | re.X,
)
# The shell's `time` prints the elapsed time first.
_AFTER_REAL_TIME = re.compile(r"\nuser\s+\S+\nsys\s+\S+\s*\Z")


def readings(text: str) -> list[float]:
    """List the ways to read the last figure in `text`, the likeliest first. A duration of several parts is in seconds.

    The list is empty if that figure is `nan` or infinite, since an earlier number must not stand in for it.
    """
    figures = list(_FIGURE.finditer(_AFTER_REAL_TIME.sub("", text).replace("−", "-")))
    values = _read(figures[-1]) if figures else []
    return list(dict.fromkeys(values)) if all(map(math.isfinite, values)) else []


def _read(figure: re.Match[str]) -> list[float]:
    if text := figure["duration"]:
        parts = re.findall(_PART, text.lower())
        return [sum(float(count.replace(",", ".")) * _SECONDS.get(unit, _SECONDS[unit[0]]) for count, unit in parts)]
    if text := figure["clock"]:  # Or a line and a column.
        places = [float(place) for place in reversed(text.split(":"))]
        return [sum(value * 60**power for power, value in enumerate(places)), places[0]]
    if text := figure["comma"]:  # A decimal comma, or with no unit the last column of a table.
        decimal = float(text.replace(".", "").replace(",", "."))
        return [decimal] if figure["unit"] else [decimal, float(text.rpartition(",")[2])]
    if text := figure["spaced"]:
        return [float(text.split()[-1]), float(text.replace(" ", ""))]
    if text := figure["hex"]:
        return [float.fromhex(text[:200])]
    if text := figure["number"]:
        value = float(re.sub(r"[^-+.\deE]", "", text))
        others = [float(other) for other in re.findall(r"\d+(?:\.\d+)?", figure["more"])]
        return [value * 1000, value] if figure["thousands"] else [value, *others]
    return []


def distance(check: Check, figure: float) -> float:
    """Return how far a figure is on the wrong side of the bounds. A screenshot's default bound is 0."""
    at_most = 0 if check.screenshot and check.at_most is None else check.at_most
    return max(0, 0 if at_most is None else figure - at_most, 0 if check.at_least is None else check.at_least - figure)


def missed_bound(check: Check, figures: list[float]) -> str:
    """Say why the readings of a figure do not meet the check. The text is empty if every one of them does."""
    if not figures:
        return "printed no number"
    if not (missing := [figure for figure in figures if distance(check, figure)]):
        return ""
    is_low = check.at_least is not None and missing[0] < check.at_least
    miss = f"{missing[0]:g} is {f'below {check.at_least:g}' if is_low else f'above {check.at_most or 0:g}'}"
    if len(missing) == len(figures):
        return miss
    both = " or as ".join(f"{figure:g}" for figure in figures)
    return f"its figure can be read as {both}, and {miss}. Have the check print one plain number last"
