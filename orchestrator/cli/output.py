"""Print the result on stdout and all else on stderr, with no terminal escape from anyone's text."""

import io
import json
import os
import re
import select
import shutil
import sys
import textwrap
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from nextleg.orchestrator.contract.errors import InputError

Json = Annotated[bool, Parameter(name="--json", help="Print one JSON value on stdout.")]

_CONTROLS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class _LossyFile(io.FileIO):
    """A file that drops what it cannot write, so that a closed pipe or a full disk never ends a run."""

    fault: OSError | None = None

    def write(self, data: Any, /) -> int:
        try:
            # A parent such as Node may have made the pipe non-blocking. The result waits for room; progress does not.
            while (written := super().write(data)) is None and self.fileno() == 1:
                select.select([], [self], [])
            return len(data) if written is None else written
        except OSError as error:
            self.fault = error
            return len(data)


def ignore_write_errors() -> None:
    """Replace stdout and stderr, so that rich, tracebacks and the flush at exit cannot fail either."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:  # Closed before the start, as by `>&-`.
            setattr(sys, name, io.TextIOWrapper(_LossyFile(os.devnull, "w"), "utf-8", "backslashreplace"))
        elif stream is getattr(sys, f"__{name}__"):
            buffer = io.BufferedWriter(_LossyFile(stream.fileno(), "w", closefd=False))
            setattr(sys, name, io.TextIOWrapper(buffer, stream.encoding, stream.errors, line_buffering=True))


def stdout_fault() -> OSError | None:
    """Return why some of the result was not written."""
    sys.stdout.flush()
    file = getattr(getattr(sys.stdout, "buffer", None), "raw", None)
    return file.fault if isinstance(file, _LossyFile) else None


def escape_unprintable() -> None:
    """Escape the characters that the locale cannot show. ASCII means that none was set, so UTF-8 is used."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and stream.encoding.lower() != "utf-8":
            stream.reconfigure(encoding="utf-8" if stream.encoding == "ascii" else None, errors="backslashreplace")


def plain(text: str) -> str:
    return _CONTROLS.sub("", text)


def fitted(text: str) -> str:
    """Wrap text to the terminal, keeping each line's indent. A command to copy, and piped text, stay whole."""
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
    print(plain(text), file=sys.stderr, flush=True)


def fail(message: str, code: int, as_json: bool) -> int:
    note(f"nextleg: {message}")
    if as_json:
        show({"error": message}, "", as_json)
    return code


def write_file(path: Path, text: str, *, make_folder: bool = False) -> None:
    try:
        if make_folder:
            path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Name a file that can be written.") from None
