"""What differs between two runs of the same failure, and says nothing about it."""

import re
from collections.abc import Collection

_CLIP_MARK = re.compile(r"^.*\n\[\.\.\. [\d,]+ \w+ left out \.\.\.\]\n.*$", re.M)
_PYTEST_ERROR = re.compile(r"^E   ", re.M)
_LONGEST_LINE = 1000
_NOISE = re.compile(
    r"""(?:/tmp|/checkouts|/var/folders)/[^\s/'"]+(?:/[^\s/'"]+(?=/))* | tmp[._-]?\w{6,}
      | \b0x[0-9a-f]+ | \b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12} | (?<![\d.])\b(?=[a-f]*\d)[0-9a-f]{10,}(?:\.\d+)?
      | \b(?:(?:mon|tue|wed|thu|fri|sat|sun),?\ +)?(?:\d+\ )?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\ +\d+
      | \b\d{4}[-/]\d\d[-/]\d\d(?:t[\d:.]+z?)? | \b\d+:\d\d:\d\d(?:[.,]\d+)?
      | \b(?:localhost|\d+(?:\.\d+){3})(?::\d+)? | \]?:\d{5}\b | (?<=[\w=])\[\d{4,}\] | ==\d+== | \(node:\d+\)
      | (?:\b|_)(?:p?pid|t?id|port|seed|process|thread|worker|session|request|job|run|build|attempt|try|retry)
        ['"]?(?:[-:=]\ ?|\ \#?)\d+\b(?![.,]\d|%|\ (?:of|passed|failed,|errors))
      | (?<!\S)(?-i:[.FEsxX]+)(?!\S) | [-=_.*\#]{3,}""",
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


def quiet_lines(text: str, edited: Collection[str] = ()) -> list[str]:
    """The lines of `text` without times, ids, random names, line numbers and what clipping cut in half."""
    lines = _CLIP_MARK.sub("", text).splitlines()
    if _PYTEST_ERROR.search(text):
        # pytest quotes the code around a failure, which changes with any edit.
        lines = [line for line in lines if not line.startswith("    ")]
    names = {path.rpartition("/")[2] for path in edited}
    quiet = {line: _quiet(line[:_LONGEST_LINE], names) for line in set(lines)}
    return [quiet[line] for line in lines if quiet[line]]


def _quiet(line: str, edited: set[str]) -> str:
    line = _POSITION.sub(lambda found: _place(found, edited), _NOISE.sub(" ", line))
    line = _FOLDER.sub(lambda found: "" if _ODD_PAIR.search(found[0]) else found[0], line)
    return _WORD.sub(lambda found: "" if _is_random(found[0]) else found[0], line).strip()


def _place(position: re.Match[str], edited: set[str]) -> str:
    """An edit shifts line numbers. In a test that was not edited, they tell how far it got."""
    file = position["file"] or ""
    return re.sub(r"\W+", "_", position[0]) if _TEST_FILE.search(file) and file not in edited else file


def _is_random(word: str) -> bool:
    is_hash = re.fullmatch("[0-9a-f]+", word) and not (word.isdigit() or word.isalpha())
    return bool(is_hash) or (not word[:-2].isdigit() and len(_ODD_PAIR.findall(word)) >= 2)
