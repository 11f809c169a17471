"""`cmd:COMMAND`: any program that reads a prompt on stdin and prints a reply."""

import shutil
from pathlib import Path

from ...orchestrator.contract.errors import InputError
from ...orchestrator.contract.options import Options
from ...orchestrator.workspace.sandbox import Access
from ...orchestrator.workspace.shell import Command, read_log
from .program import correction, running
from .protocol import CallFailed, Host, Reply, Request
from .registry import files_named_in, split_command
from .replies import reply_in, usage_in

_REPLY_BYTES = 6 * 2**20


class CommandAgent:
    def __init__(self, argument: str, options: Options) -> None:
        self._words = split_command(argument)
        if not self._words or not shutil.which(self._words[0]):
            raise InputError(f"cmd:{argument} names no program that can be run. Install it, or give its path.")
        self._options = options

    def answer(self, request: Request, host: Host) -> Reply:
        access = Access(
            network=True,
            readable=[request.folder, *request.images, *files_named_in(self._words)],
            writable=[Path(name) for name in self._options.agent_paths],
            secrets=self._options.agent_env,
        )
        command = Command(
            self._words,
            cwd=request.cwd,
            log=request.folder / "stdout.txt",
            error_log=request.folder / "stderr.txt",
            stdin=request.folder / "prompt.md",
            timeout=float("inf"),  # The run's time budget ends it.
            env={
                "NEXTLEG_ROLE": request.role,
                "NEXTLEG_SCHEMA": str(request.folder / "schema.json"),
                "NEXTLEG_BRIEF": str(request.folder / "brief.json"),
            },
            access=access,
        )
        # Empty files, which even a full disk takes, tell a later driver how far this call got.
        uncounted, answered = request.folder / "uncounted", request.folder / "answered"
        if command.log.exists():
            earlier = reply_in(read_log(command.log, _REPLY_BYTES))
            _count(earlier, uncounted, host)
            if answered.exists() and request.tools == "edit":  # Its work is still in the checkout.
                return earlier
            command.log.unlink()
        uncounted.touch()
        with running(host, command):
            finished = host.shell.run(command)
            reply = reply_in(read_log(command.log, _REPLY_BYTES))
        if not finished.code and request.tools == "edit" and not correction(request, reply):
            answered.touch()
        _count(reply, uncounted, host)
        if finished.cut_off:
            raise CallFailed("it flooded its output")
        if finished.code:
            said = read_log(request.folder / "stderr.txt", 900).strip() or read_log(command.log, 900).strip()
            raise CallFailed(f"it exited with {finished.code}" + (f": {said}" if said else ""))
        return reply


def _count(reply: Reply, uncounted: Path, host: Host) -> None:
    """Also for a try that outlived its driver: it has been paid for."""
    if uncounted.exists():
        host.spend(usage_in(reply))
        uncounted.unlink()
