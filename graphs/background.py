"""Driving a run in a process that outlives whoever asked for it."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from ..orchestrator.contract.errors import InputError
from ..orchestrator.contract.states import EXIT_BAD_INPUT
from ..orchestrator.ledger.activity import Standing
from ..orchestrator.ledger.status import Status, status_of
from ..orchestrator.workspace.home import run_folder, state_home
from .steering import open_run


def resume_in_background(run: str | None, arguments: Sequence[str] = (), *, home: Path | None = None) -> Status:
    """Returns once the new process drives the run. Its output goes to `driver.log` in the run's folder."""
    home = home or state_home()
    with open_run(run, home=home, what="goal") as ledger:
        log, before = run_folder(home, ledger.run) / "driver.log", ledger.last(Standing)
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("ab") as output:
            written = output.tell()
            process = subprocess.Popen(
                # -P keeps a module of the user's working directory from being imported in place of ours.
                [sys.executable, "-P", "-m", "nextleg", "resume", ledger.run, *arguments],
                env={**os.environ, "NEXTLEG_HOME": str(home)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        while ledger.last(Standing) == before and process.poll() is None:
            time.sleep(0.05)
        if process.poll() == EXIT_BAD_INPUT:
            raise InputError(log.read_bytes()[written:].decode(errors="replace").strip().removeprefix("nextleg: "))
        return status_of(ledger)
