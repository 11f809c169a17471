"""Runs inside the sandbox for the length of a call: a line of JSON in for each command, and a line out.

As all commands share one sandbox, a server that one of them leaves running can be reached by the next.
It runs as a script, on the standard library alone.
"""

import json
import os
import select
import shutil
import signal
import subprocess
import sys
import threading
import time
from base64 import b64encode
from contextlib import suppress
from typing import Any

# The shell's stdin arrives as the pipe on which it reports where it ended up.
_WRAPPER = "exec 9>&0 </dev/null; trap 'pwd -P >&9' EXIT; eval \"set --; $1\""
_ROOT = os.path.realpath(".")
_SHELL = shutil.which("bash") or "/bin/sh"


def run(command: str, directory: str, timeout: float, limit: int) -> dict[str, Any]:
    (output, output_end), (report, report_end) = os.pipe(), os.pipe()
    try:
        process = subprocess.Popen(
            [_SHELL, "-c", _WRAPPER, "shell", command],
            cwd=_or_root(directory),
            stdin=report_end,
            stdout=output_end,
            stderr=output_end,
            start_new_session=True,
        )
        printed, cut_off = _follow(process, output, time.monotonic() + timeout, limit)
        ended_in = os.fsdecode(_waiting_in(report)).removesuffix("\n")
    finally:
        for descriptor in (output_end, report_end, report):
            os.close(descriptor)
        threading.Thread(target=_discard, args=[output], daemon=True).start()
    text, directory = b64encode(printed).decode(), _or_root(ended_in or directory)
    return {"code": process.returncode, "output": text, "cut_off": cut_off, "directory": directory}


def _or_root(directory: str) -> str:
    """Fall back to the root if a folder is gone. That shows only in here, as the sandbox has folders of its own."""
    return directory if os.access(directory, os.X_OK) else _ROOT


def _follow(process: "subprocess.Popen[bytes]", output: int, deadline: float, limit: int) -> tuple[bytes, str | None]:
    printed, cut_off = bytearray(), None
    while process.poll() is None:
        ready = select.select([output, sys.stdin], [], [], 0.01)[0]
        printed += _waiting_in(output)
        cut_off = "flood" if len(printed) > limit else "timeout" if time.monotonic() > deadline else None
        if cut_off or sys.stdin in ready:  # Input at this point is its end: nextleg is gone.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
    return bytes(printed + _waiting_in(output)), cut_off


def _waiting_in(pipe: int) -> bytes:
    return os.read(pipe, 2**20) if select.select([pipe], [], [], 0)[0] else b""


def _discard(pipe: int) -> None:
    """Drain a pipe, since a background job would stall or die if nobody read what it prints."""
    while os.read(pipe, 2**16):
        pass
    os.close(pipe)


if __name__ == "__main__":
    for line in sys.stdin:
        try:
            result = run(**json.loads(line))
        except (OSError, ValueError) as error:
            result = {"code": 126, "output": b64encode(f"cannot start the command: {error}".encode()).decode()}
        print(json.dumps(result), flush=True)
