"""Tell the user's `--notify` command that a run has stopped."""

import os
import signal
import subprocess
from pathlib import Path
from tempfile import TemporaryFile

from nextleg.orchestrator.contract.text import one_line
from nextleg.orchestrator.ledger.activity import Configured, Notice, Started
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.status import Status

_TIMEOUT_SECONDS = 30


def notify(ledger: Ledger, status: Status) -> None:
    """Run the command with the user's own environment. Its failure is reported, and changes nothing."""
    if not (command := ledger.latest(Configured).options.notify):
        return
    with TemporaryFile() as stdin, TemporaryFile() as output:
        stdin.write(status.model_dump_json().encode() + b"\n")
        stdin.seek(0)
        folder = ledger.latest(Started).folder
        folder = folder if Path(folder).is_dir() else os.curdir  # A worker has no such folder.
        process = subprocess.Popen(
            command, shell=True, cwd=folder, stdin=stdin, stdout=output, stderr=output, start_new_session=True
        )
        try:
            fault = f"exited with {code}" if (code := process.wait(_TIMEOUT_SECONDS)) else None
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            fault = f"was ended after {_TIMEOUT_SECONDS} seconds"
        if fault:
            output.seek(0)
            printed = one_line(output.read(1000).decode(errors="replace"))
            ledger.add(Notice(text=f"The notify command {fault}. {printed}".strip()))
