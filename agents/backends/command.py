"""`cmd:COMMAND`: any program that reads a prompt on stdin and prints a reply."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

import psutil

from nextleg.agents.transcript import Transcript
from nextleg.orchestrator.contract.errors import Halt, InputError
from nextleg.orchestrator.contract.options import Options
from nextleg.orchestrator.contract.text import clip, without_escapes
from nextleg.orchestrator.sandbox.sandbox import Access
from nextleg.orchestrator.sandbox.shell import Command, read_log

from .programs.common import running
from .programs.events import GrowingLog
from .programs.faults import is_outage
from .protocol import CallFailed, Host, Reply, Request, Unavailable
from .registry import files_named_in, split_command
from .replies import ReplyFile, reply_in, without_marks

IDLE_MINUTES = (5.0, 30.0)
"""A command may be idle for a fifth of the time budget, within these bounds. Three tries then leave some of it."""
_REPORT_SECONDS = 2
_BUSY_SHARE = 0.01
"""Of one processor. A program that only polls, or keeps its timers going, uses less."""


class CommandAgent:
    def __init__(self, argument: str, options: Options) -> None:
        self._words = split_command(argument)
        if not self._words or not shutil.which(self._words[0]):
            raise InputError(f"cmd:{argument} names no program that can be run. Install it, or give its path.")
        self._options = options

    def answer(self, request: Request, host: Host) -> Reply:
        if not (program := shutil.which(self._words[0])):
            raise Halt("blocked", f"the agent's command cannot be started: {self._words[0]} is gone")
        output, errors = ReplyFile(request, host), request.folder / "stderr.txt"
        access = Access(
            network=True,
            readable=[request.folder, *request.images, *files_named_in([program, *self._words])],
            writable=[Path(name) for name in self._options.agent_paths],
            secrets=self._options.agent_env,
        )
        command = Command(
            output.finishing(self._words),
            cwd=request.cwd,
            log=output.path,
            error_log=errors,
            stdin=request.folder / "prompt.md",
            timeout=float("inf"),  # One that works is ended only by the run's time budget.
            env={
                "NEXTLEG_ROLE": request.role,
                "NEXTLEG_SCHEMA": str(request.folder / "schema.json"),
                "NEXTLEG_BRIEF": str(request.folder / "brief.json"),
            },
            access=access,
        )
        idle, printed = _IdleWatch(request, command, host.meter.limits.minutes), _Printed(request, host, output, errors)

        def poll() -> None:
            printed.report_if_due()
            idle.check()

        with running(host, command):
            try:
                finished = host.shell.run(command, poll)
            finally:
                with suppress(OSError):  # A full disk must not cost a finished reply.
                    printed.copy()
            reply = output.text()
        output.count(reply_in(reply))
        if finished.cut_off:
            raise CallFailed("it flooded its output")
        if finished.code:
            message = read_log(errors, 900).strip() or clip(output.text().strip(), 900)
            last_line = message.rpartition("\n")[2]
            if finished.code == os.EX_TEMPFAIL or is_outage(last_line):
                raise Unavailable(f"the {request.role}'s command", last_line or f"it exited with {finished.code}")
            raise CallFailed(f"it exited with {finished.code}" + (f": {message}" if message else ""))
        return reply


class _Printed:
    """Copies what a command prints into the call's transcript, and reports its newest line as what it is doing."""

    def __init__(self, request: Request, host: Host, output: ReplyFile, errors: Path) -> None:
        self._host, self._logs = host, [GrowingLog(errors), GrowingLog(output.path)]
        self._transcript = Transcript(request.folder, host.meter.ledger.secrets.mask)
        self._reported = time.monotonic()

    def copy(self) -> str:
        texts = [without_marks(log.new_text()) for log in self._logs]
        for text in texts:
            self._transcript.said(text)
        return texts[0].strip() or texts[1].strip()

    def report_if_due(self) -> None:
        if time.monotonic() - self._reported > _REPORT_SECONDS:
            self._reported = time.monotonic()
            # JSON is its reply, or events in a form that is not known here.
            if (line := self.copy().rpartition("\n")[2].rpartition("\r")[2]) and not line.endswith("}"):
                self._host.progress(without_escapes(line))


class _IdleWatch:
    """Fails a command that prints nothing, changes no file and hardly uses the processor, for too long."""

    def __init__(self, request: Request, command: Command, budget_minutes: float) -> None:
        self._folders, self._log = (request.folder, request.cwd), str(command.log)
        self._limit = 60 * min(max(budget_minutes / 5, IDLE_MINUTES[0]), IDLE_MINUTES[1])
        self._active = self._checked = time.monotonic()
        self._cpu_seconds = self._changed = 0.0

    def check(self) -> None:
        now = time.monotonic()
        if now - self._checked < self._limit / 10:
            return
        processor, changed = self._processor_seconds(), self._last_change()
        if changed != self._changed or abs(processor - self._cpu_seconds) > _BUSY_SHARE * (now - self._checked):
            self._active = now
        self._checked, self._cpu_seconds, self._changed = now, processor, changed
        if now - self._active > self._limit:
            raise CallFailed(f"it hung: no output, changed file or processor use in {self._limit / 60:g} minutes")

    def _processor_seconds(self) -> float:
        """Add up the CPU time of the command and its descendants. Its wrapper has the log among its arguments."""
        seconds = 0.0
        for child in psutil.Process().children():
            with suppress(psutil.Error):
                for process in [child, *child.children(recursive=True)] if self._log in child.cmdline() else ():
                    seconds += sum(process.cpu_times()[:4])
        return seconds

    def _last_change(self) -> float:
        newest = 0.0
        for folder, _, names in (entry for top in self._folders for entry in os.walk(top)):
            for name in (".", *names):
                with suppress(OSError):
                    newest = max(newest, Path(folder, name).lstat().st_ctime)
        return newest
