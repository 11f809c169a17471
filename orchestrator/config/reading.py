"""Reading a text file in UTF-8, UTF-16 or UTF-32, with any line endings."""

import json
import re
import stat
from pathlib import Path

from nextleg.orchestrator.contract.errors import InputError

MAX_BYTES = 1_000_000

_CONTROL = re.compile(r"[\x00-\x06\x0e-\x19]")


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    return decode(read_bytes(path, limit), str(path))


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    try:
        if stat.S_ISDIR(path.stat().st_mode):
            raise InputError(f"{path} is a folder. Name a file in it.")
        with path.open("rb") as file:
            return within(file.read(limit + 1), str(path), limit)
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{path} does not exist. Check the path.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None


def within(content: bytes, name: str, limit: int = MAX_BYTES) -> bytes:
    if len(content) > limit:
        raise InputError(f"{name} is larger than the limit of {limit:,} bytes. Shorten or split it.")
    return content


def decode(content: bytes, name: str) -> str:
    """The text, with no byte-order mark and with every line ending in a line feed."""
    remedy = "Save it as plain text in UTF-8."
    try:
        # Old Windows tools end a file with Ctrl-Z, and some pad it with zeros.
        text = content.decode(json.detect_encoding(content)).rstrip("\x00\x1a")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}:{line}: this is not a text file in UTF-8, UTF-16 or UTF-32. {remedy}") from None
    if _CONTROL.search(text):
        raise InputError(f"{name} is not a text file: it holds control characters. {remedy}")
    return re.sub("^\ufeff+", "", re.sub("\r{1,2}\n|\r", "\n", text), flags=re.M)
