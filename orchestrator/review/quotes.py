"""Find a reader's quote in the documents. Readers copy the words well, and the punctuation and markup badly."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

_LINE_BREAK = re.compile(r"\r\n?|\n")
_ELLIPSIS = re.compile(r"\.{3,}|…")
_MARKUP = re.compile(
    r"""^[\s>]*(?:(?:\d+[.)]|[-+*])\s+(?:\[[ xX]\]\s)?)?  # what opens a line: quoting, a list's mark, a task's box
    | (?<=\])(?:\([^()]*\)|\[[^][]*\])                   # a link's target
    | </?[a-zA-Z][^<>]*>                                 # an HTML tag, or a reStructuredText link's target
    | :[a-z:]+:(?=`)                                     # a reStructuredText role
    """,
    re.VERBOSE,
)
_PAGE_NUMBER = re.compile(r"\[Page \d+\]$(?!\s*\f)", re.MULTILINE)
_FOOTER = re.compile(r"^[^\n\f]*\S(?=\s*\f)", re.MULTILINE)
_HEADER = re.compile(r"(\f\s*)\S.*")


class QuoteLocation(NamedTuple):
    document: str
    first: int
    last: int
    """Lines, counted from 1."""

    def touches(self, other: "QuoteLocation") -> bool:
        return self.document == other.document and self.first <= other.last and other.first <= self.last


def locate(quote: str, documents: dict[str, str]) -> QuoteLocation | None:
    """Find the first place that holds the quote. A faithful match anywhere wins over a loose one."""
    for name, text in documents.items():
        if quote.strip() and (match := re.search(rf"(?<!\w){re.escape(quote.strip())}(?!\w)", text)):
            first, last = (len(_LINE_BREAK.findall(text, 0, offset)) + 1 for offset in match.span())
            return QuoteLocation(name, first, last)
    for parts in ([quote], _ELLIPSIS.split(quote)):
        for fold in (letters, _prose):
            pieces = [piece for part in parts if (piece := "".join(map(fold, _LINE_BREAK.split(part))))]
            for name, text in documents.items():
                for version in _unpaginated(text):
                    if pieces and (lines := _lines_with(pieces, *_folded(version, fold))):
                        return QuoteLocation(name, *lines)
    return None


@lru_cache(maxsize=8)
def _unpaginated(text: str) -> list[str]:
    """Return the text, and versions with the line before a page break, the line after it, or both left blank.

    A quote that runs over a page break skips the footer and the header, and a page may have either or neither.
    """
    paged = _PAGE_NUMBER.sub("\\g<0>\f", text)
    headless = _HEADER.sub(r"\1", paged)
    return list(dict.fromkeys([text, _FOOTER.sub("", headless), headless, _FOOTER.sub("", paged)]))


def letters(text: str) -> str:
    """Return the text without spacing, punctuation, emphasis or case, in one Unicode form."""
    decomposed = unicodedata.normalize("NFKD", text).casefold()
    return "".join(char for char in decomposed if unicodedata.category(char)[0] not in "PZC" and char not in "`~|")


def _prose(line: str) -> str:
    return letters(_MARKUP.sub("", line))


@lru_cache(maxsize=32)
def _folded(text: str, fold: Callable[[str], str]) -> tuple[str, list[int]]:
    """Return the folded lines joined, and the offset at which each ends."""
    lines = [fold(line) for line in _LINE_BREAK.split(text)]
    return "".join(lines), list(accumulate(map(len, lines)))


def _lines_with(pieces: list[str], folded: str, line_ends: list[int]) -> tuple[int, int] | None:
    starts, end = [], 0
    for piece in pieces:
        if (start := folded.find(piece, end)) < 0:
            return None
        starts.append(start)
        end = start + len(piece)
    return bisect_right(line_ends, starts[0]) + 1, bisect_right(line_ends, end - 1) + 1
