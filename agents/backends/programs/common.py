"""Helpers for the backends that run an agent program: prompts, usage, time limits and logs."""

import errno
import json
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nextleg.agents.backends.protocol import CallFailed, Host, Reply, Request
from nextleg.agents.backends.replies import mask_file, reply_in
from nextleg.orchestrator.contract.budget import Budget, Usage
from nextleg.orchestrator.contract.errors import Halt, InputError
from nextleg.orchestrator.contract.options import Options
from nextleg.orchestrator.sandbox.shell import Command

SILENCE_SECONDS = 30 * 60
"""A program that reports nothing for this long is stuck. One that works is ended only by the run's budget."""

_HOW_TO_REPLY = "\n## Your reply\n\nEnd with one JSON object that fits this schema:\n\n```json\n{schema}\n```\n"
_INVALID_REPLY = "That reply cannot be used: {fault}\nGive the whole reply again, corrected. Do no further work."


def find_program(name: str, install: str) -> Path:
    if not (path := shutil.which(name)):
        raise InputError(f"The program {name} is not on PATH. {install}")
    return Path(path).absolute()


def with_schema(request: Request) -> str:
    return request.prompt + _HOW_TO_REPLY.format(schema=json.dumps(request.schema))


def correction(request: Request, reply: Reply) -> str | None:
    """Return a prompt that asks to correct an invalid reply, or None. One more turn is cheaper than a new call."""
    try:
        request.parse(reply_in(reply) if isinstance(reply, str) else reply)
    except CallFailed as fault:
        return _INVALID_REPLY.format(fault=fault)
    return None


def at_list_price(usage: Usage, vendor: str, model: str, options: Options) -> Usage:
    """Price usage for a program that reports no cost. The program chooses its model, so none is refused."""
    from nextleg.agents.builtin.prices import Pricing

    return Pricing(vendor, model, None, options.but(budget=Budget())).priced(usage, cache_writes=0) if model else usage


class CallMonitor:
    """Counts what a program's call spends, and ends one that has gone silent or goes on working beyond the budget."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._last_activity = time.monotonic()
        self.used = Usage()

    def count(self, total: Usage) -> None:
        """Turn the program's running total into spending, so that each token counts once and at once."""
        counts = {name: max(0, value - getattr(self.used, name)) for name, value in total if name != "usd"}
        more = Usage(**counts, usd=max(0, (total.usd or 0) - (self.used.usd or 0)) or None)
        self.used += more
        self._host.spend(more)

    def note_activity(self) -> None:
        self._last_activity = time.monotonic()

    def check_silence(self) -> None:
        if time.monotonic() - self._last_activity > SILENCE_SECONDS:
            raise CallFailed(f"it reported nothing for {SILENCE_SECONDS / 60:g} minutes")

    def check_budget(self) -> None:
        """Halt if the budget is spent. Called only at a tool call, so a paid reply is never thrown away."""
        left = self._host.meter.left()
        if left.tokens <= 0 or left.usd <= 0:
            self._host.meter.before_call()


@contextmanager
def running(host: Host, command: Command) -> Iterator[None]:
    """Block the run if the program cannot start, and mask the secrets in its logs when it ends."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.EACCES, errno.ENOEXEC):
            raise
        raise Halt("blocked", f"the agent's command cannot be started: {error}") from None
    finally:
        for log in filter(None, (command.log, command.error_log)):
            mask_file(host, log)
