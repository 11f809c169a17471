"""Find the reply and its usage in what an agent printed, and keep it through a crash."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from nextleg.orchestrator.config.mistakes import summarise
from nextleg.orchestrator.contract.budget import Usage
from nextleg.orchestrator.sandbox.shell import read_log

from .protocol import CallFailed, Host, Reply, Request

REPLY_FILE = "reply.txt"
_FINISHED = "\n[nextleg: finished]\n"
_COUNTED = "\n[nextleg: usage counted]\n"
_MOST_BYTES = 6 * 2**20
_OBJECT_START = re.compile(r'\{\s*["}]')


def last_json_object(text: str) -> dict[str, Any] | None:
    """Return the last whole JSON object in the text that is not inside another."""
    decoder = json.JSONDecoder(strict=False)
    reply, position = None, 0
    while start := _OBJECT_START.search(text, position):
        try:
            reply, position = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            # What lies inside a broken object is part of it, and must not be taken for the reply.
            if error.msg.startswith("Unterminated string"):
                break
            position = max(error.pos, start.start() + 1)
            if text.endswith('\n{"', 0, position):  # A stray quote in a log line has run on into the next object.
                position = max(position - 2, start.start() + 1)
        except (RecursionError, ValueError):
            return None
    return reply


def reply_in(text: str) -> Reply:
    """Return the JSON object in the text, or the text itself if it has none."""
    reply = last_json_object(text)
    braces_in_prose = reply == {} and not text.rstrip("`\r\n ").endswith("}")
    return text if reply is None or braces_in_prose else reply


def usage_in(reply: Reply) -> Usage:
    """Return the usage that a reply reports about itself."""
    reported = reply.get("usage") if isinstance(reply, dict) else None
    try:
        usage = Usage.model_validate(reported or {})
    except ValidationError as error:
        raise CallFailed(f"its usage does not fit: {summarise(error)}") from None
    if not all(0 <= value < float("inf") for _, value in usage if value is not None):
        raise CallFailed("its usage must be finite and not negative")
    return usage


class ReplyFile:
    """A call's `reply.txt`, which keeps a reply that has been paid for until it is in the ledger.

    Between the two, the driver may be killed or the disk may fill. A line appended to the file records each step: it
    needs no new block, as a rule, and a sandboxed command can write it through its standard output.
    """

    def __init__(self, request: Request, host: Host) -> None:
        self._request, self._host = request, host
        self.path = request.folder / REPLY_FILE

    def finishing(self, words: Sequence[str]) -> list[str]:
        """Wrap a command that prints into this file, so that it notes its success itself, with or without a driver."""
        return ["/bin/sh", "-c", f'"$@" && printf "{_FINISHED}"', str(self.path), *words]

    def keep(self, reply: dict[str, Any], usage: Usage) -> None:
        """Store the reply of an agent that has not printed it here. Its usage has been counted."""
        if self.recover() is None:
            text = json.dumps(reply | {"usage": usage.model_dump()})
            self.path.write_text(self._host.meter.ledger.secrets.mask(text) + _FINISHED + _COUNTED)

    def text(self) -> str:
        return without_marks(self._content())

    def count(self, reply: Reply) -> None:
        """Spend the usage that the reply reports, unless that has been done."""
        if _COUNTED not in self._content():
            self._host.spend(usage_in(reply))
            with self.path.open("a") as file:
                file.write(_COUNTED)

    def recover(self) -> Reply | None:
        """Count what an earlier try used, and return its reply if it finished with one that fits."""
        with suppress(FileNotFoundError, CallFailed):
            reply = self.text()
            mask_file(self._host, self.path)
            self.count(reply_in(reply))
            if _FINISHED in self._content():
                self._request.parse(reply)
                return reply
        return None

    def _content(self) -> str:
        return read_log(self.path, _MOST_BYTES)


def without_marks(text: str) -> str:
    return text.replace(_FINISHED, "").replace(_COUNTED, "")


def mask_file(host: Host, path: Path) -> None:
    with suppress(OSError):
        content = path.read_bytes()
        if (masked := host.meter.ledger.secrets.mask_bytes(content)) != content:
            path.write_bytes(masked)
