"""One turn of a worker at a run: take it over, drive the same graph as ever, and let go at the next stop."""

import logging
import time
from contextlib import suppress
from pathlib import Path

from ...graphs.context import Run
from ...graphs.driver import drive
from ...graphs.notify import notify
from ...graphs.recovery import recover
from ...graphs.remote import Remote
from ...graphs.session import AlreadyDriven, open_ledger, sole_driver
from ...graphs.starting import choose_cast
from ..contract.errors import InputError
from ..contract.states import FINAL, LIVE
from ..contract.text import one_line
from ..ledger.activity import Configured, Notice, Queued, Standing, StopRequest
from ..ledger.board import Board
from ..ledger.ledger import Ledger
from ..ledger.meter import Meter
from ..ledger.rounds import Commit
from ..ledger.status import status_of
from ..workspace.folders import remove
from ..workspace.home import run_folder, state_home
from .client import be_patient
from .trials import Ordered, carry_out

_log = logging.getLogger(__name__)
_HELD_SECONDS = 3.0
LEAVING = "its worker is shutting down, and another will go on"


class Turn:
    def __init__(self, run: str, worker: str) -> None:
        self.run, self._worker = run, worker
        self._driven: Run | None = None
        self._is_leaving = False

    def take(self) -> float | None:
        """The seconds until the run needs a worker again, or None if it does not."""
        home = state_home()
        with open_ledger(self.run, home) as ledger:
            be_patient(ledger)
            try:
                if ledger.last(Ordered):
                    _log.info("%s: taken", self.run)
                    return carry_out(ledger, lambda: self._is_leaving)
                with sole_driver(run_folder(home, self.run), ledger):
                    if (due := _due_in(ledger)) != 0:
                        return due
                    self._drive_or_say_why_not(ledger, home)
                    due, status = _due_in(ledger), status_of(ledger)
            except AlreadyDriven:
                _log.info("%s: another process holds it", self.run)
                return _HELD_SECONDS
            _log.info("%s: %s: %s", self.run, status.state, status.reason)
            if due is None:
                notify(ledger, status)
            return due

    def leave(self) -> None:
        """Give the run back as soon as it can be. Call it until the turn has ended."""
        self._is_leaving = True
        if self._driven:
            self._driven.meter.halt("waiting", LEAVING)

    def _drive_or_say_why_not(self, ledger: Ledger, home: Path) -> None:
        """A fault goes into the ledger, masked, and never to Temporal, which would only try again."""
        checkouts = run_folder(home, self.run) / "checkouts"
        try:
            remove(checkouts)  # Left by an earlier turn here, and other workers have been at the run since.
            self._drive(ledger, home)
            remove(checkouts)
        except InputError as error:
            ledger.add(Standing(state="blocked", reason=one_line(f"on worker {self._worker}: {error}", 800)))
        except Exception as error:
            _log.exception("%s: a bug in nextleg", self.run)
            ledger.add(Standing(state="interrupted", reason=one_line(f"{type(error).__name__}: {error}", 500)))

    def _drive(self, ledger: Ledger, home: Path) -> None:
        _log.info("%s: taken", self.run)
        board, notice = Board(ledger), Notice(text=f"Worker {self._worker} has taken the run.")
        ledger.add(notice)
        players, _ = choose_cast({}, home, board.goal if board.contract else None, ledger.latest(Configured).options)
        began = ledger.latest(Standing).seq
        drive(ledger, players, home, on_start=self._start)
        stop = ledger.latest(Standing)
        if self._driven and stop.state not in FINAL:
            recover(self._driven)  # Work that was cut off must travel before its checkout goes.
        if stop.state == "waiting":
            ends = [standing.until or 0 for standing in ledger.all(Standing, after=began)]
            if max(ends) > time.time():
                ledger.add(stop.but(until=max(ends)))

    def _start(self, run: Run) -> None:
        self._driven = run
        _hear_early_pause(run.meter)
        if commit := run.ledger.last(Commit):  # The last driver may have died between the record and the push.
            with suppress(InputError):
                Remote(run.ledger, run.store).publish(commit)


def _hear_early_pause(meter: Meter) -> None:
    """A meter takes a pause from before its start for an old one. Here that only holds if the run was resumed since."""
    if meter.ledger.all(StopRequest, after=meter.ledger.latest(Queued).seq):
        meter.halt("paused", "paused on request")


def _due_in(ledger: Ledger) -> float | None:
    standing = ledger.last(Standing)
    if standing is None or standing.state not in LIVE:
        return None
    is_asked_to_stop = ledger.all(StopRequest, after=ledger.latest(Queued).seq)
    return 0 if is_asked_to_stop else max(0.0, (standing.until or 0) - time.time())
