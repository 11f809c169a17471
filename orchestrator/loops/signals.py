"""Read and append to `signals.jsonl`, and work out which signals have yet to act."""

import json
import os
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import IO

from pydantic import ValidationError

from nextleg.orchestrator.contract.fields import Text
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.text import clip, digest, one_line
from nextleg.orchestrator.ledger.activity import Notice
from nextleg.orchestrator.ledger.ledger import Record
from nextleg.orchestrator.ledger.loops import ReadTo, Signal, Taken

from .files import open_for_writing
from .loop import Loop

SIGNALS = "signals.jsonl"
_BATCH = 2000
_TAIL_BYTES = 200


class SignalLine(Model):
    name: Text
    text: str = ""
    id: Text | None = None
    """Lines with the same id are one signal."""
    path: str = ""


def append(loop: Loop, lines: Iterable[SignalLine]) -> None:
    text = "".join(f"{json.dumps(line.model_dump(exclude_defaults=True))}\n" for line in lines)
    with (loop.folder / SIGNALS).open("a+b", buffering=0) as file:
        # A writer that died in mid-line must not take the next line with it.
        file.seek(max(0, file.seek(0, os.SEEK_END) - 1))
        file.write((b"" if file.read(1) in (b"", b"\n") else b"\n") + loop.ledger.secrets.mask(text).encode())
        os.fsync(file.fileno())


def read_new(loop: Loop) -> None:
    """Take what was appended into the ledger. A signal's time is when it is read here."""
    mark = loop.ledger.last(ReadTo) or ReadTo()
    with (loop.folder / SIGNALS).open("a+b") as file:
        if mark.offset and _tail(file, mark.offset) != mark.tail:
            # Emptied or rewritten. The ids keep what is read again from acting again.
            mark = ReadTo(emptied=mark.emptied)
            if not file.seek(0, os.SEEK_END):
                loop.ledger.add(mark := ReadTo(emptied=mark.emptied + 1))
        while (further := _read_batch(loop, file, mark)).offset != mark.offset:
            mark = further


def _read_batch(loop: Loop, file: IO[bytes], mark: ReadTo) -> ReadTo:
    offset, number = file.seek(mark.offset), mark.line
    records: dict[str, Record] = {}
    while len(records) < _BATCH and (raw := file.readline()):
        found = _parse(raw, (offset, mark.emptied) if mark.emptied else offset, loop.now())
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
    further = mark.but(offset=offset, line=number, tail=_tail(file, offset))
    loop.ledger.add(*records.values(), further)
    return further


def _parse(raw: bytes, place: object, now: float) -> Signal | str:
    """The signal, or what is wrong with the line. An empty line gives nothing."""
    if not (text := raw.decode(errors="replace").strip("\ufeff \t\r\n")):
        return ""
    try:
        line = SignalLine.model_validate_json(text)
    except ValidationError:
        return f'{one_line(ascii(text), 80)} is not like {{"name": "mention", "text": "..."}}'
    name = line.id or digest(text, place)
    return Signal(id=name, name=line.name, text=clip(line.text, 8000), path=line.path, time=now)


def _tail(file: IO[bytes], offset: int) -> str:
    start = file.seek(max(0, offset - _TAIL_BYTES))
    return digest(file.read(offset - start))


def unused(loop: Loop, name: str) -> list[Signal]:
    """The signals that have not acted. Of a file's, only the latest counts."""
    taken = loop.ledger.last(Taken, name)
    signals = loop.ledger.all(Signal, name, after=taken.upto if taken else 0)
    return sorted({signal.path or signal.seq: signal for signal in signals}.values(), key=lambda signal: signal.seq)


def pending(loop: Loop, name: str) -> list[Signal]:
    """The unused signals, without those of files that are gone or plainly half written."""
    return [s for s in unused(loop, name) if not s.path or (s.path not in loop.unfinished and _is_there(loop, s))]


def _is_there(loop: Loop, signal: Signal) -> bool:
    return bool(signal.path) and loop.path(signal.path).is_file()


def still_since(loop: Loop, signal: Signal) -> float:
    """When the signal came, or when its file last changed if that is earlier, as it is when ticks are rare."""
    if signal.path:
        with suppress(OSError):
            # A writer can set a file's time of modification, but not this one.
            return min(signal.time, loop.now() - (time.time() - loop.path(signal.path).stat().st_ctime))
    return signal.time


def settled(loop: Loop, signals: Sequence[Signal], settle: float) -> list[Signal]:
    """These signals, without those of files that may still be being written."""
    quiet = [s for s in signals if not (s.path and settle) or still_since(loop, s) + settle <= loop.now()]
    # Looking through every process is slow, so it is done last.
    written = open_for_writing() if settle and any(signal.path for signal in quiet) else set()
    return [s for s in quiet if not (s.path and os.path.realpath(loop.path(s.path)) in written)]


def records_to_consume(loop: Loop, name: str, by: str, used: Sequence[Signal]) -> list[Record]:
    """The records that use up the signals of this name. Files that were not `used` are signalled again, for later."""
    newest, ids = loop.ledger.last(Signal, name), {signal.id for signal in used}
    left = [s.but(id=digest(s.id, by)) for s in unused(loop, name) if s.id not in ids and _is_there(loop, s)]
    return [Taken(by=by, name=name, upto=newest.seq if newest else 0), *left]
