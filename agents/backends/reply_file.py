"""A call's `reply.txt`, which keeps a reply that has been paid for until it is in the ledger.

Between the two, the driver may be killed or the disk may fill. A line appended to the file records each step: it needs
no new block, as a rule, and a sandboxed command can write it through its standard output.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from nextleg.orchestrator.contract.budget import Usage
from nextleg.orchestrator.sandbox.shell import read_log

from .programs.common import mask_file
from .protocol import CallFailed, Host, Reply, Request
from .replies import reply_in, usage_in

REPLY_FILE = "reply.txt"
_FINISHED = "\n[nextleg: finished]\n"
_COUNTED = "\n[nextleg: usage counted]\n"
_MOST_BYTES = 6 * 2**20


class ReplyFile:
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
        return self._content().replace(_FINISHED, "").replace(_COUNTED, "")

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
