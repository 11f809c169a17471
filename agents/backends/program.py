"""What the backends share that drive someone else's agent program."""

import errno
import json
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from nextleg.orchestrator.contract.budget import Budget, Usage
from nextleg.orchestrator.contract.errors import Halt, InputError
from nextleg.orchestrator.contract.options import Options
from nextleg.orchestrator.sandbox.shell import Command

from .protocol import CallFailed, Host, Reply, Request
from .replies import reply_in

SILENCE_SECONDS = 30 * 60
"""A program that reports nothing for this long is stuck. One that works is ended only by the run's budget."""

Event = dict[str, Any]

_HOW_TO_REPLY = "\n## Your reply\n\nEnd with one JSON object that fits this schema:\n\n```json\n{schema}\n```\n"
_MISFIT = "That reply cannot be used: {fault}\nGive the whole reply again, corrected. Do no further work."


def find_program(name: str, install: str) -> Path:
    if not (found := shutil.which(name)):
        raise InputError(f"The program {name} is not on PATH. {install}")
    return Path(found).absolute()


def with_schema(request: Request) -> str:
    return request.prompt + _HOW_TO_REPLY.format(schema=json.dumps(request.schema))


def correction(request: Request, reply: Reply) -> str | None:
    """What to tell the agent if its reply does not fit. One more turn costs far less than the whole call again."""
    try:
        request.parse(reply_in(reply) if isinstance(reply, str) else reply)
    except CallFailed as fault:
        return _MISFIT.format(fault=fault)
    return None


def at_list_price(usage: Usage, vendor: str, model: str, options: Options) -> Usage:
    """For a program that names no price, or not yet. Its model is the program's choice, so none is refused."""
    from nextleg.agents.builtin.prices import Pricing

    return Pricing(vendor, model, None, options.but(budget=Budget())).priced(usage, cache_writes=0) if model else usage


class UsageTracker:
    """Turns a program's running totals into spending, so that each token counts once and at once."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self.total = Usage()

    def reach(self, total: Usage) -> None:
        counts = {name: max(0, value - getattr(self.total, name)) for name, value in total if name != "usd"}
        more = Usage(**counts, usd=max(0, (total.usd or 0) - (self.total.usd or 0)) or None)
        self.total += more
        self._host.spend(more)


class Watchdog:
    """Ends a call that has gone silent, or that goes on working beyond the budget."""

    def __init__(self, host: Host) -> None:
        self._meter = host.meter
        self._heard = time.monotonic()

    def hear(self) -> None:
        self._heard = time.monotonic()

    def check_silence(self) -> None:
        if time.monotonic() - self._heard > SILENCE_SECONDS:
            raise CallFailed(f"it reported nothing for {SILENCE_SECONDS / 60:g} minutes")

    def check_budget(self) -> None:
        """For when the agent reaches for a tool: a reply that has been paid for is never thrown away."""
        left = self._meter.left()
        if left.tokens <= 0 or left.usd <= 0:
            self._meter.before_call()


class JsonLines:
    """The objects in a file that is still being written."""

    def __init__(self, path: Path) -> None:
        self._path, self._position = path, 0

    def new(self) -> Iterator[Event]:
        if not self._path.is_file():
            return
        with self._path.open("rb") as file:
            file.seek(self._position)
            whole_lines = file.read().rpartition(b"\n")
        self._position += len(whole_lines[0]) + len(whole_lines[1])
        for line in whole_lines[0].split(b"\n"):
            try:
                event = json.loads(line.decode(errors="replace"))
            except ValueError:
                continue  # Programs print warnings among their events.
            if isinstance(event, dict):
                yield event


def follow(host: Host, command: Command, on_event: Callable[[Event], None], on_poll: Callable[[], None]) -> int:
    """Run a program that prints JSON lines, and hand each over as it arrives. Returns the exit code."""
    lines, watchdog = JsonLines(command.log), Watchdog(host)

    def poll() -> None:
        on_poll()
        for event in lines.new():
            watchdog.hear()
            on_event(event)
        watchdog.check_silence()

    with running(host, command):
        finished = host.shell.run(command, poll)
    if finished.cut_off:
        raise CallFailed("it flooded its output")
    return finished.code


@contextmanager
def running(host: Host, command: Command) -> Iterator[None]:
    """Around an agent program's life: one that cannot start blocks the run, and its logs keep no secret."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.EACCES, errno.ENOEXEC):
            raise
        raise Halt("blocked", f"the agent's command cannot be started: {error}") from None
    finally:
        for log in filter(None, (command.log, command.error_log)):
            mask_file(host, log)


def mask_file(host: Host, path: Path) -> None:
    with suppress(OSError):
        text = path.read_bytes().decode(errors="surrogateescape")
        if (masked := host.meter.ledger.secrets.mask(text)) != text:
            path.write_bytes(masked.encode(errors="surrogateescape"))
