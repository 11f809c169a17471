"""Keeping text from models and commands bounded."""

import hashlib
import re
from collections.abc import Callable, Iterable
from typing import Any

_TERMINAL_CONTROL = re.compile(
    r"""(\x1b\[|\x9b) [0-?]* [ -/]* [@-~]                 # colours and cursor movements
      | \x1b[]PX^_] [^\x07\x1b\n]* (\x07|\x1b\\)          # titles, links and the clipboard
      | \x1b [ -/]* [0-~] | [\x00-\x08\x0b-\x1f\x7f-\x9f]""",
    re.X,
)


def clip(text: str, limit: int) -> str:
    """The head and the tail of a long text, with a mark that says how much is left out."""
    if len(text) <= limit:
        return text
    head = limit // 3
    return f"{text[:head]}\n[... {len(text) - limit:,} characters left out ...]\n{text[head - limit :]}"


def one_line(text: str, limit: int = 200) -> str:
    flat = " ".join(text.split())
    return flat if len(flat) <= limit else flat[: limit - 1] + "…"


def legible(text: str) -> str:
    """Without NULs and lone surrogates, which JSON and file names can hold, and commands and UTF-8 cannot."""
    return re.sub("[\0\ud800-\udfff]", "\ufffd", text)


def without_escapes(text: str) -> str:
    """Remove whatever a terminal would obey and not show. Tabs and line feeds stay."""
    return _TERMINAL_CONTROL.sub("", text)


def each_text(value: Any, change: Callable[[str], str]) -> Any:
    """A JSON value with every string in it changed."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {key: each_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [each_text(item, change) for item in value]
    return value


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:16]


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return (
        f"{minutes // 60}h{minutes % 60:02}m" if minutes >= 60 else f"{minutes}m{rest:02}s" if minutes else f"{rest}s"
    )


def fenced(text: str, language: str = "") -> str:
    """A Markdown code block that nothing in the text can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def listed(names: Iterable[str], limit: int = 5) -> str:
    """Join the first few names, for a message."""
    every = list(names)
    return ", ".join(every[:limit]) + (f" and {len(every) - limit:,} more" if len(every) > limit else "")
