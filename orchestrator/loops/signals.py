"""`signals.jsonl`, to which anything may append, and which of its signals have yet to act."""

import json
import os
from collections.abc import Iterable
from typing import IO

from pydantic import ValidationError

from ..contract.fields import Text
from ..contract.model import Model
from ..contract.text import clip, digest, one_line
from ..ledger.activity import Notice
from ..ledger.ledger import Record
from ..ledger.loops import ReadTo, Signal, Taken
from .loop import Loop

SIGNALS = "signals.jsonl"
_BATCH = 2000
_TAIL_BYTES = 200


class Line(Model):
    name: Text
    text: str = ""
    id: Text | None = None
    """Lines with the same id are one signal."""
    path: str = ""


def append(loop: Loop, lines: Iterable[Line]) -> None:
    text = "".join(f"{json.dumps(line.model_dump(exclude_defaults=True))}\n" for line in lines)
    with (loop.folder / SIGNALS).open("a+b", buffering=0) as file:
        # A writer that died in mid-line must not take the next line with it.
        file.seek(max(0, file.seek(0, os.SEEK_END) - 1))
        file.write((b"" if file.read(1) in (b"", b"\n") else b"\n") + loop.ledger.secrets.mask(text).encode())


def read_new(loop: Loop) -> None:
    """Take what was appended into the ledger. A signal's time is when it is read here."""
    mark = loop.ledger.last(ReadTo) or ReadTo()
    with (loop.folder / SIGNALS).open("a+b") as file:
        if mark.offset and _tail(file, mark.offset) != mark.tail:
            mark = ReadTo()  # Emptied or rewritten. The ids keep what is read again from acting again.
        while (further := _read_batch(loop, file, mark)).offset != mark.offset:
            mark = further


def _read_batch(loop: Loop, file: IO[bytes], mark: ReadTo) -> ReadTo:
    offset, number = file.seek(mark.offset), mark.line
    records: dict[str, Record] = {}
    while len(records) < _BATCH and (raw := file.readline()):
        found = _parse(raw, offset, loop.now())
        if isinstance(found, Signal):
            if not loop.ledger.get(Signal, found.id):
                records.setdefault(found.id, found)
        elif found and not raw.endswith(b"\n"):
            loop.warnings.append(f"{SIGNALS}:{number + 1} is half written. It is read once it is whole.")
            break
        elif found:
            records[f"\n{offset}"] = Notice(text=f"{SIGNALS}:{number + 1} is damaged, and was skipped: {found}.")
        offset, number = offset + len(raw), number + raw.endswith(b"\n")
    if offset == mark.offset:
        return mark
    further = ReadTo(offset=offset, line=number, tail=_tail(file, offset))
    loop.ledger.add(*records.values(), further)
    return further


def _parse(raw: bytes, offset: int, now: float) -> Signal | str:
    """The signal, or what is wrong with the line. An empty line gives nothing."""
    if not (text := raw.decode(errors="replace").strip("\ufeff \t\r\n")):
        return ""
    try:
        line = Line.model_validate_json(text)
    except ValidationError:
        return f'{one_line(ascii(text), 80)} is not like {{"name": "mention", "text": "..."}}'
    name = line.id or digest(text, offset)
    return Signal(id=name, name=line.name, text=clip(line.text, 8000), path=line.path, time=now)


def _tail(file: IO[bytes], offset: int) -> str:
    start = file.seek(max(0, offset - _TAIL_BYTES))
    return digest(file.read(offset - start))


def pending(loop: Loop, name: str) -> list[Signal]:
    """The signals that have not acted. Of a file, only the latest counts, and only while the file is there."""
    taken = loop.ledger.last(Taken, name)
    signals = loop.ledger.all(Signal, name, after=taken.upto if taken else 0)
    latest = {signal.path or signal.seq: signal for signal in signals}.values()
    return sorted((s for s in latest if _still_holds(loop, s)), key=lambda signal: signal.seq)


def _still_holds(loop: Loop, signal: Signal) -> bool:
    return not signal.path or (signal.path not in loop.unfinished and loop.path(signal.path).is_file())


def taking(loop: Loop, name: str, by: str) -> Taken:
    """The record that uses up every signal of this name so far."""
    newest = loop.ledger.last(Signal, name)
    return Taken(by=by, name=name, upto=newest.seq if newest else 0)
