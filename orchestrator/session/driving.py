"""Open a run's ledger, hold its lock, turn signals into an orderly pause, and tell the user of a stop."""

import fcntl
import os
import secrets
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from nextleg.orchestrator.config.home import state_home
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.secrets import Secrets
from nextleg.orchestrator.contract.states import CTRL_C, LIVE
from nextleg.orchestrator.contract.text import one_line
from nextleg.orchestrator.ledger.activity import Configured, Notice, Started
from nextleg.orchestrator.ledger.ledger import Ledger, open_tables
from nextleg.orchestrator.ledger.meter import Meter
from nextleg.orchestrator.ledger.status import Status, current_state
from nextleg.orchestrator.ledger.tables import Fenced, Held, SharedTables
from nextleg.orchestrator.sandbox.processes import end_leftovers

SIGNAL_REASONS = {
    signal.SIGINT: CTRL_C,
    signal.SIGTERM: "paused by SIGTERM",
    signal.SIGHUP: "paused: its terminal closed",
}
# No vowels, so that an id spells no word and is never read as a command or a number.
_ID_LETTERS = "bcdfghjkmnpqrstvwxz"
_NOTIFY_SECONDS = 30


class AlreadyDriven(InputError):
    pass


@contextmanager
def open_ledger(run: str | None = None, home: Path | None = None) -> Iterator[Ledger]:
    """Open the ledger of a run, or of a new one."""
    with closing(open_tables(home or state_home())) as tables:
        while run is None:
            name = secrets.choice(_ID_LETTERS) + "".join(secrets.choice(_ID_LETTERS + "23456789") for _ in range(5))
            run = None if Ledger(tables, name).last(Started) else name
        yield Ledger(tables, run, Secrets.of(os.environ))


@contextmanager
def sole_driver(folder: Path, ledger: Ledger | None = None) -> Iterator[None]:
    """Hold a run's lock, having ended whatever a dead driver left running. With `ledger`, across machines too."""
    refusal = AlreadyDriven(
        f"Another process drives {folder.name}. Watch it with `nextleg log {folder.name} --follow`."
    )
    mark = folder / "driver.lock"
    if ledger and not mark.exists() and _has_another_driver(ledger):
        raise refusal
    folder.mkdir(parents=True, exist_ok=True)
    # The lock is on the folder itself, since people delete lock files. The file only shows that it is the same folder.
    lock = os.open(folder, os.O_RDONLY)
    try:
        if not _acquire(lock):
            raise refusal
        mark.touch()
        end_leftovers(folder / "jobs")
        with ledger.tables.hold(ledger.run) if ledger and isinstance(ledger.tables, SharedTables) else nullcontext():
            yield
    except (Held, Fenced):
        raise refusal from None
    finally:
        os.close(lock)


def _acquire(lock: int) -> bool:
    """Try to lock for half a second, since `gc` and `cancel` hold a lock briefly."""
    for _ in range(10):
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        time.sleep(0.05)
    return False


def _has_another_driver(ledger: Ledger) -> bool:
    """Ask the ledger whether another process drives the run. A lock whose folder was deleted keeps nobody out."""
    if isinstance(ledger.tables, SharedTables):
        return False  # `hold` decides.
    state = current_state(ledger)
    return state.state in LIVE and state.pid not in (0, os.getpid())


@contextmanager
def pausing_on_signals(meter: Meter) -> Iterator[None]:
    """Turn Ctrl-C, SIGTERM and a closed terminal into an orderly pause."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    # Under nohup, SIGHUP is ignored and must stay so.
    caught = [
        n for n in SIGNAL_REASONS if in_main_thread and (n != signal.SIGHUP or signal.getsignal(n) != signal.SIG_IGN)
    ]
    previous = {
        n: signal.signal(n, lambda n, _: meter.halt("paused", SIGNAL_REASONS[signal.Signals(n)])) for n in caught
    }
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def as_options(flags: Mapping[str, Any]) -> list[str]:
    """Spell keywords of the Python API as options of the command."""
    return [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, given in flags.items()
        for value in (given if isinstance(given, list) else [given])
    ]


def start_nextleg(words: list[str], home: Path, **streams: Any) -> subprocess.Popen[bytes]:
    """Start a `nextleg` command in a session of its own, which Ctrl-C does not reach."""
    # -P keeps a module of the user's working directory from being imported in place of ours.
    command, env = [sys.executable, "-P", "-m", "nextleg", *words], {**os.environ, "NEXTLEG_HOME": str(home)}
    return subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, start_new_session=True, **streams)


def notify(ledger: Ledger, status: Status) -> None:
    """Tell `--notify` of a stop, in the user's own environment. Its failure is reported, and changes nothing."""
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
            fault = f"exited with {code}" if (code := process.wait(_NOTIFY_SECONDS)) else None
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            fault = f"was ended after {_NOTIFY_SECONDS} seconds"
        if fault:
            output.seek(0)
            printed = one_line(output.read(1000).decode(errors="replace"))
            ledger.add(Notice(text=f"The notify command {fault}. {printed}".strip()))
