"""The shell tool: commands that share one sandbox, a working directory and their background jobs."""

import json
import os
import re
import select
import sys
import time
from base64 import b64decode
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from nextleg.orchestrator.sandbox.sandbox import Access
from nextleg.orchestrator.sandbox.shell import OUTPUT_LIMIT, Command, Shell, read_log

from .toolbox import ToolError, ToolResult

HERE = Path(__file__).resolve().parent
_QUIET = {"PAGER": "cat", "GIT_PAGER": "cat", "GIT_EDITOR": "true", "TERM": "dumb", "NO_COLOR": "1"}
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_GRACE_SECONDS = 30
_HINTS = {
    "command not found|: not found": "That program is not on PATH. See how the project runs it, or use another.",
    "Read-only file system": "Only your working directory and the temporary folder can be written.",
    "Network is unreachable|failure in name resolution|Could not resolve host|EAI_AGAIN": (
        "Commands have no network here. Work with what is installed, or say in your reply what is missing."
    ),
}
_CUT_OFF_HINTS = {
    "timeout": "Run a smaller part, raise `timeout`, or start a server in the background: `COMMAND >/tmp/log 2>&1 &`.",
    "flood": "It printed without end. Make it quieter, or pipe it through `head`.",
}


@dataclass(frozen=True)
class ShellResult:
    code: int
    output: str
    directory: Path
    cut_off: str | None


class Terminal(ExitStack):
    def __init__(self, shell: Shell, root: Path, outputs: Path, watch: Callable[[], None]) -> None:
        super().__init__()
        self.root = self.directory = root.resolve()
        self.outputs = outputs.resolve()
        self._shell, self._watch, self._log = shell, watch, self.outputs.with_name("shell.log")
        self._driver: psutil.Popen | None = None

    def shell(self, command: str, timeout: float = 600) -> ToolResult:
        """Run a bash command, with no input. The directory and background jobs last between calls; variables do not.

        Args:
            command: The command line.
            timeout: Seconds until it is killed.
        """
        started = time.monotonic()
        finished = self.run(command, timeout)
        self.directory = finished.directory
        lines = _ESCAPES.sub("", finished.output).split("\n")
        # A progress bar redraws its line, and only the last drawing is of use.
        output = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines).rstrip()
        ending = f"killed: {finished.cut_off}" if finished.cut_off else f"exit {finished.code}"
        text = f"{output}\n[{ending}, {time.monotonic() - started:.1f} s]".lstrip("\n")
        if finished.cut_off:
            return ToolResult(text, failed=True, error=ending, hint=_CUT_OFF_HINTS.get(finished.cut_off, ""))
        hints = (hint for pattern, hint in _HINTS.items() if re.search(pattern, output[-2000:]))
        if not finished.code:
            return ToolResult(text, exit_code=0, output=output)
        hint = self._shell.explain(output[-2000:]).strip() or next(hints, "")
        return ToolResult(text, error=output, hint=hint, exit_code=finished.code, output=output)

    def run(self, command: str, timeout: float, directory: Path | None = None) -> ShellResult:
        directory = directory or self.directory
        job = {"command": command, "directory": str(directory), "timeout": timeout, "limit": OUTPUT_LIMIT}
        try:
            driver = self._driver or self._start()
            driver.stdin.write(json.dumps(job).encode() + b"\n")
            driver.stdin.flush()
            result = json.loads(self._line(driver, time.monotonic() + timeout + _GRACE_SECONDS))
            output = b64decode(result["output"]).decode(errors="replace")
            return ShellResult(result["code"], output, Path(result.get("directory", self.root)), result.get("cut_off"))
        except (OSError, ValueError, LookupError, TypeError) as error:
            self.close()
            stderr = read_log(self._log, 600).strip() if self._log.exists() else ""
            hint = "The next command gets a new shell. Background jobs are gone. End processes only by their ids."
            raise ToolError(f"the shell ended: {stderr or error}", hint) from None

    def _start(self) -> psutil.Popen:
        self.outputs.mkdir(parents=True, exist_ok=True)
        access = Access(readable=[self.outputs, HERE, Path(sys.prefix), Path(sys.base_prefix)])
        words = [sys.executable, "-I", "-S", str(HERE / "terminal_driver.py")]
        command = Command(words, cwd=self.root, log=self._log, env=_QUIET, access=access)
        self._driver = driver = self.enter_context(self._shell.start(command, pipes=True))
        self.callback(close_pipes, driver)
        self.callback(setattr, self, "_driver", None)
        return driver

    def _line(self, driver: psutil.Popen, deadline: float) -> bytes:
        line = bytearray()
        while not line.endswith(b"\n"):
            self._watch()
            if time.monotonic() > deadline or len(line) > 2 * OUTPUT_LIMIT:
                raise TimeoutError("it stopped answering")
            if select.select([driver.stdout], [], [], 0.1)[0]:
                if not (more := os.read(driver.stdout.fileno(), 2**20)):
                    raise BrokenPipeError("it was killed")
                line += more
        return bytes(line)


def close_pipes(process: psutil.Popen) -> None:
    for pipe in (process.stdin, process.stdout):
        with suppress(OSError):
            pipe.close()
