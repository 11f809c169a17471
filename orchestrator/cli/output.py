"""Printing: the result on stdout, everything else on stderr, and no terminal escape from anyone's text."""

import io
import json
import re
import shutil
import sys
import textwrap
from contextlib import suppress
from typing import Annotated, Any

from cyclopts import Parameter

Json = Annotated[bool, Parameter(name="--json", negative="", help="Print one JSON value on stdout.")]

_CONTROLS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def print_any_language() -> None:
    """A locale that cannot show a character must not end a command. ASCII means that none was set."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and stream.encoding.lower() != "utf-8":
            stream.reconfigure(encoding="utf-8" if stream.encoding == "ascii" else None, errors="backslashreplace")


def plain(text: str) -> str:
    return _CONTROLS.sub("", text)


def fitted(text: str) -> str:
    """Wrapped to the terminal, with each line's indent kept. A command to copy, and piped text, stay whole."""
    if not (sys.stdout.isatty() and sys.stderr.isatty()):
        return text
    width, lines = shutil.get_terminal_size().columns, []
    for line in plain(text).split("\n"):
        indent = " " * (len(line) - len(line.lstrip()) + 2)
        wrapped = textwrap.wrap(line, width, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False)
        lines += [line] if not wrapped or line.startswith("Next: ") else wrapped
    return "\n".join(lines)


def show(value: Any, text: str, as_json: bool) -> None:
    """Print a command's result in the form that was asked for."""
    print(json.dumps(value, indent=1) if as_json else plain(text), flush=True)


def note(text: str) -> None:
    # A closed terminal must not end the run.
    with suppress(OSError):
        print(plain(text), file=sys.stderr, flush=True)


def fail(message: str, code: int, as_json: bool) -> int:
    note(f"nextleg: {message}")
    if as_json:
        show({"error": message}, "", as_json)
    return code
