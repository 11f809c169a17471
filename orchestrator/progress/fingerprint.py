"""Masks a failure's output: its words tell failures apart, and its numbers show whether it improves or wanders."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

_LEAST_STEP = 0.002
"""As a share of the figure. At a smaller pace it would take many hundreds of rounds."""
_LEAST_ROUGH_STEP = 0.05
# Digits in a name, as in `page_3`, stay with the name unless there are enough of them to be an id.
_NUMBER = re.compile(r"(?:(?<![\w.])(?<!\w-)\d{1,3}(?:,\d{3})+|(?<![\w.])(?<![a-z]-)\d{1,15}|\d{4,15})(?:\.\d{1,20})?")
_UNIT = re.compile(r" ?([kmgt]i?b|bytes|[mnµu]?s|(?:milli)?sec(?:ond)?s?|min(?:ute)?s?|m(?=\d))(?![a-z])(/s)?")
_SCALES = {"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9, "min": 60}
_CLIP_MARK = re.compile(r"^.*\n\[\.\.\. [\d,]+ \w+ left out \.\.\.\]\n.*$", re.M)
_PYTEST_ERROR = re.compile(r"^E   ", re.M)
_LONGEST_LINE = 1000
_VOLATILE = re.compile(
    r"""(?:/tmp|/checkouts|/var/folders)/[^\s/'"]+(?:/[^\s/'"]+(?=/))* | tmp[._-]?\w{6,}
      | \b0x[0-9a-f]+ | \b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12} | (?<![\d.])\b(?=[a-f]*\d)[0-9a-f]{10,}(?:\.\d+)?
      | \b(?:(?:mon|tue|wed|thu|fri|sat|sun),?\ +)?(?:\d+\ )?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\ +\d+
      | \b\d{4}[-/]\d\d[-/]\d\d(?:t[\d:.]+z?)? | \b\d+:\d\d:\d\d(?:[.,]\d+)?
      | \b(?:localhost|\d+(?:\.\d+){3})(?::\d+)? | \]?:\d{5}\b | (?<=[\w=])\[\d{4,}\] | ==\d+== | \(node:\d+\)
      | (?:\b|_)(?:p?pid|t?id|port|seed|process|thread|worker|session|request|job|run|build|attempt|try|retry)
        ['"]?(?:[-:=]\ ?|\ \#?)\d+\b(?![.,]\d|%|\ (?:of|passed|failed,|errors))
      | _m?s['"]?[:=]\ ?[\d.]+ | (?<!\S)(?-i:[.FEsxX]+)(?!\S) | [-=_.*\#]{3,}""",
    re.X | re.I,
)
_POSITION = re.compile(r"""(?P<file>\b[\w-]+\.[a-z]\w*)(?:"?[,:]? line \d+|(?::\d+)+|\(\d+,\d+\))|^\W*\d+ +\|""")
_TEST_FILE = re.compile("test|spec|check", re.I)
_FOLDER = re.compile(r"(?<![\w.-])[\w.-]{6,}(?=/)")
# Python's temporary names are eight characters, of which any may be an underscore.
_WORD = re.compile(r"\b\w{8}\b|[^\W_]{6,}")
# Letters after a digit, a capital alone among small letters, and pairs that words hardly have.
_ODD_PAIR = re.compile(
    r"(?<=\d)[a-z]|(?<=[a-z])[A-Z](?![a-z]{2})|(?<=[A-Z]{2})[a-z](?![a-z])|(?<=[A-Za-z])\d+(?=[a-z]|[A-Z](?![a-z]{2}))"
    r"|(?i:q(?=[^ul_\W])|[jvz](?=[bcdfghjkmnpqtvwx])|[bcdfghjkmpvw](?=[qxz])|[fghkpw](?=[jv])|x(?=[bdgjkqrwz]))"
)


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


class Fingerprint(NamedTuple):
    lines: frozenset[str]
    """Without times, ids, figures, order or repeats."""
    figures: Figures


@lru_cache(maxsize=128)
def fingerprint_of(text: str, edited: tuple[str, ...] = (), *, cut_off: bool = False) -> Fingerprint:
    """`edited` are the files that the work changed. `cut_off` says that the command was killed while it printed."""
    shapes: Counter[str] = Counter()
    figures: Figures = {}
    for line, times in sorted(Counter(normalise(text, edited)).items()):
        shape, numbers = _mask_numbers(line.lower())
        shapes[shape] += times
        for position, figure in enumerate(numbers):
            name = f"{position} {shape}"
            figures[name] = figure._replace(value=figure.value * times + figures.get(name, Figure(0)).value)
    figures |= {f"times {shape}": Figure(times, "unknown") for shape, times in shapes.items()}
    if cut_off:
        # How far it got depends on the machine's load.
        figures = {name: Figure(-abs(figure.value), "rough") for name, figure in figures.items()}
    return Fingerprint(frozenset(shapes), figures)


def _mask_numbers(line: str) -> tuple[str, list[Figure]]:
    """Split a line into its words and its numbers. No word is read for what a number means, in any language."""
    kept, figures, end = [], [], 0
    for number in _NUMBER.finditer(line):
        value, unit = float(number[0].replace(",", "")), _UNIT.match(line, number.end())
        kept.append(line[end : number.start()])
        end = (unit or number).end()
        if unit:
            value *= _SCALES.get(unit[1].replace("ib", "b"), 1)
        figures.append(Figure(-value if unit[2] else value, "rough") if unit else Figure(value, "unknown"))
    # Lists and sets are printed in any order.
    return " ".join(sorted(re.findall(r"\w+|[^\w\s,]", " ".join([*kept, line[end:]])))), figures


def normalise(text: str, edited: Collection[str] = ()) -> list[str]:
    """Split `text` into lines without times, ids, random names, line numbers and what clipping cut in half."""
    lines = _CLIP_MARK.sub("", text).splitlines()
    if _PYTEST_ERROR.search(text):
        # pytest quotes the code around a failure, which changes with any edit.
        lines = [line for line in lines if not line.startswith("    ")]
    names = {path.rpartition("/")[2] for path in edited}
    normalised = {line: _normalise_line(line[:_LONGEST_LINE], names) for line in set(lines)}
    return [normalised[line] for line in lines if normalised[line]]


def _normalise_line(line: str, edited: set[str]) -> str:
    line = _POSITION.sub(lambda found: _place(found, edited), _VOLATILE.sub(" ", line))
    line = _FOLDER.sub(lambda found: "" if _ODD_PAIR.search(found[0]) else found[0], line)
    return _WORD.sub(lambda found: "" if _is_random(found[0]) else found[0], line).strip()


def _place(position: re.Match[str], edited: set[str]) -> str:
    """An edit shifts line numbers. In a test that was not edited, they tell how far it got."""
    file = position["file"] or ""
    return re.sub(r"\W+", "_", position[0]) if _TEST_FILE.search(file) and file not in edited else file


def _is_random(word: str) -> bool:
    is_hash = re.fullmatch("[0-9a-f]+", word) and not (word.isdigit() or word.isalpha())
    return bool(is_hash) or (not word[:-2].isdigit() and len(_ODD_PAIR.findall(word)) >= 2)
