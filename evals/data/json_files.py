"""Read and edit a file of JSON records: one on each line, or in one array, with comments anywhere."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from nextleg.orchestrator.config.reading import read_text
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.git.folders import write_whole

_MOST_BYTES = 2**30
_COMMENT = r"(?:#|//|```)[^\n]*+|/\*(?s:.*?)\*/"
_STRING_OR_FILLER = re.compile(rf'("(?:[^"\\\n]++|\\.)*+")|{_COMMENT}|,(?=(?:\s|{_COMMENT})*+[\]}}])')
_SEPARATOR = re.compile(r"[\s,]*")
_DECODER = json.JSONDecoder(strict=False)


class JsonRecord(NamedTuple):
    value: Any
    line: int
    start: int
    end: int


def read_records(path: Path) -> Iterator[JsonRecord]:
    return _records(path, _without_comments(read_text(path, _MOST_BYTES)))


def save_records(path: Path, by_id: Mapping[str, Any]) -> None:
    """Replace the records that have these ids, and add the others. The file's comments and other records stay."""
    text = read_text(path, _MOST_BYTES) if path.exists() else ""
    data, new = _without_comments(text), {name: json.dumps(value) for name, value in by_id.items()}
    records = list(_records(path, data))
    edits = [(r.start, r.end, new.pop(name)) for r in records if (name := str(r.value.get("id")).strip()) in new]
    if new and data.lstrip().startswith("["):
        end = records[-1].end if records else data.index("[") + 1
        edits.append((end, end, "," * bool(records) + "\n" + ",\n".join(new.values())))
    elif new:
        lines = "".join(f"{line}\n" for line in new.values())
        edits.append((len(text), len(text), lines if text[-1:] in ("", "\n") else f"\n{lines}"))
    for start, end, replacement in reversed(edits):
        text = text[:start] + replacement + text[end:]
    try:
        write_whole(path.resolve(), text)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Name a file that can be written.") from None


def _without_comments(text: str) -> str:
    """Blank out comments, code fences and trailing commas, so that everything else stays where it was."""
    return _STRING_OR_FILLER.sub(lambda found: found[1] or re.sub(".", " ", found[0]), text)


def _records(path: Path, data: str) -> Iterator[JsonRecord]:
    if data.lstrip().startswith("["):
        if not data.rstrip().endswith("]"):
            raise InputError(f"{path} starts a JSON array, and does not end with its ]. Restore the end.")
        data = data.replace("[", " ", 1).rstrip().removesuffix("]")
    line, start, end = 1, 0, 0
    while (gap := _SEPARATOR.match(data, end)) and gap.end() < len(data):
        line, start = line + data.count("\n", start, gap.end()), gap.end()
        try:
            value, end = _DECODER.raw_decode(data, start)
        except (ValueError, RecursionError) as error:
            cause = str(error).partition(" (char")[0] if isinstance(error, ValueError) else "it nests too deeply"
            raise InputError(f"{path}:{line}: not JSON ({cause}). Mend the object that starts here.") from None
        yield JsonRecord(value, line, start, end)
