"""Run commands: confined, without secrets, in bounded time and space, and leaving nothing behind."""

import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, Literal

import psutil

from nextleg.orchestrator.contract.secrets import looks_secret
from nextleg.orchestrator.contract.text import digest, legible

from .processes import Job
from .sandbox import Access, Confined, Sandbox
from .scratch import Scratch
from .view import View

OUTPUT_LIMIT = 64 * 2**20
_POLL_SECONDS = 0.05
# Set by a git command that nextleg runs under, these would point an agent's git at the user's repository.
_OUTER_GIT = re.compile(r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|CONFIG_(COUNT|KEY|VALUE|PARAM).*)")


@dataclass(frozen=True)
class Command:
    line: str | Sequence[str]
    """A string is run by `sh`."""
    cwd: Path
    log: Path
    """Gets the output. A file and not a pipe, which a child left behind could hold open."""
    timeout: float = 600
    env: Mapping[str, str] = field(default_factory=dict)
    stdin: Path | None = None
    error_log: Path | None = None
    """Gets stderr, which otherwise goes to `log`."""
    access: Access = field(default_factory=Access)


@dataclass(frozen=True)
class Finished:
    code: int
    seconds: float
    cut_off: Literal["timeout", "flood"] | None = None
    sandbox_hint: str = ""
    """Names a hidden path that the failed command complained of, with the remedy."""


@dataclass(frozen=True)
class Shell:
    registry: Path
    """Where running commands are noted, so that they can be ended after a crash. `scratch` is made beside it."""
    sandbox: Sandbox | None = None
    watch: Callable[[], None] = lambda: None
    """Called while a command runs. It raises `Halt` to end the command with its step."""
    access: Access = field(default_factory=Access)
    """What the goal grants to every command."""
    env: Mapping[str, str] = field(default_factory=dict)

    def run(self, command: Command, on_poll: Callable[[], None] = lambda: None) -> Finished:
        """Run to the end. Raises `OSError` if the program cannot be started."""
        started = time.monotonic()
        logs = [path for path in (command.log, command.error_log) if path]
        prepared = self._prepare(command)
        with self._spawn(command, prepared, pipes=False) as process:
            while True:
                code = _wait(process, _POLL_SECONDS)
                seconds = time.monotonic() - started
                if sum(path.stat().st_size for path in logs if path.exists()) > OUTPUT_LIMIT:
                    return Finished(-1, seconds, "flood")
                on_poll()
                if code is not None:
                    return Finished(
                        code, seconds, sandbox_hint=self._explain_failure(prepared.view, logs) if code else ""
                    )
                if seconds > command.timeout:
                    return Finished(-1, seconds, "timeout")
                self.watch()

    def start(self, command: Command, *, pipes: bool = False) -> AbstractContextManager[psutil.Popen]:
        """Start a command, which is ended with all its descendants on leaving the block.

        With `pipes`, its stdin and stdout are pipes and only stderr goes to the log.
        """
        return self._spawn(command, self._prepare(command), pipes)

    def scratch(self, cwd: Path, cache: Path | None = None) -> Scratch | None:
        """Return the temporary folder and caches of the commands in `cwd`. With no sandbox they use the user's."""
        folder = self.registry.resolve().with_name("scratch") / digest(cwd)
        return self.sandbox.scratch(folder, cache) if self.sandbox else None

    def explain(self, output: str) -> str:
        """Return what to add to the output of a command that failed, if the sandbox hid a path from it."""
        return _as_output(self.sandbox.explain(self.sandbox.view(self.access), output)) if self.sandbox else ""

    def _explain_failure(self, view: View, logs: list[Path]) -> str:
        """Add the sandbox's hints to a failed command's log, and return the first."""
        with suppress(OSError):
            if self.sandbox and (hints := self.sandbox.explain(view, "\n".join(read_log(log, 2**16) for log in logs))):
                with logs[-1].open("ab") as log:
                    log.write(os.fsencode(f"{_as_output(hints)}\n"))
                return legible(hints[0])
        return ""

    @contextmanager
    def _spawn(self, command: Command, prepared: Confined, pipes: bool) -> Iterator[psutil.Popen]:
        command.log.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            log = stack.enter_context(command.log.open("wb"))
            errors = stack.enter_context(command.error_log.open("wb")) if command.error_log else log
            stdin: IO[bytes] = stack.enter_context((command.stdin or Path(os.devnull)).open("rb"))
            # A sandbox dies with the thread that started it, and a caller with pipes may hand them on and end.
            parent = stack.enter_context(ThreadPoolExecutor(1)) if pipes else None
            job = stack.enter_context(Job(self.registry))
            spawn = partial(
                psutil.Popen,
                prepared.argv,
                cwd=command.cwd,
                env={**prepared.env, **job.environment},
                stdin=subprocess.PIPE if pipes else stdin,
                stdout=subprocess.PIPE if pipes else log,
                stderr=errors,
                start_new_session=True,
            )
            process = parent.submit(spawn).result() if parent else spawn()
            job.lead(process)
            yield process

    def _prepare(self, command: Command) -> Confined:
        access = self._granted(command.access)
        words = ["/bin/sh", "-c", command.line] if isinstance(command.line, str) else command.line
        argv = [_encodable(word) for word in words]
        inherited, own = _environment(access), {"PWD": str(command.cwd), **self.env, **command.env}
        # An agent may have deleted the folder, which must not look like a missing program.
        command.cwd.mkdir(parents=True, exist_ok=True)
        if not (self.sandbox and (scratch := self.scratch(command.cwd, access.cache))):
            return Confined(argv, inherited | own, View())
        return self.sandbox.confine(argv, command.cwd, access, scratch, inherited, own)

    def _granted(self, extra: Access) -> Access:
        return Access(
            network=self.access.network or extra.network,
            readable=[*self.access.readable, *extra.readable],
            writable=[*self.access.writable, *extra.writable],
            secrets=[*self.access.secrets, *extra.secrets],
            lent=[*self.access.lent, *extra.lent],
            cache=extra.cache,
        )


def _as_output(hints: list[str]) -> str:
    return "".join(f"\nnextleg: {hint}" for hint in hints)


def _encodable(word: str) -> str:
    """Make an argument that the system takes: without NUL, and as UTF-8 where the locale cannot spell it."""
    try:
        os.fsencode(word)
    except UnicodeEncodeError:
        word = os.fsdecode(word.encode(errors="replace"))
    return word.replace("\0", "")


def _wait(process: psutil.Popen, seconds: float) -> int | None:
    try:
        return process.wait(seconds)
    except psutil.TimeoutExpired:
        return None


def _environment(access: Access) -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if name in access.secrets or not (_OUTER_GIT.fullmatch(name) or looks_secret(name, value))
    }


def read_log(path: Path, limit: int) -> str:
    """Return the head and tail of a log of any size, as text."""
    size = path.stat().st_size
    with path.open("rb") as log:
        if size <= limit:
            content = log.read()
        else:
            head = log.read(limit // 3)
            log.seek(limit // 3 - limit, os.SEEK_END)
            content = head + f"\n[... {size - limit:,} bytes left out ...]\n".encode() + log.read()
    return content.decode(errors="replace").replace("\0", "\ufffd")
