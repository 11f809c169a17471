"""One turn of a worker at a run: take it over, drive the same graph as ever, and let go at the next stop."""

import logging
import time
from contextlib import suppress
from pathlib import Path

from nextleg.graphs.goal.context import RunContext
from nextleg.orchestrator.api.start import choose_agents
from nextleg.orchestrator.config.home import run_folder, state_home
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.states import FINAL, LIVE
from nextleg.orchestrator.contract.text import one_line
from nextleg.orchestrator.git.folders import remove
from nextleg.orchestrator.ledger.activity import Configured, Notice, Queued, StateChanged, StopRequest
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.meter import Meter
from nextleg.orchestrator.ledger.rounds import Commit
from nextleg.orchestrator.ledger.snapshot import RunSnapshot
from nextleg.orchestrator.ledger.status import status_of
from nextleg.orchestrator.runtime.driver import drive, recover
from nextleg.orchestrator.session.driving import AlreadyDriven, notify, open_ledger, sole_driver
from nextleg.orchestrator.session.remote import Remote

from .client import wait_out_outages
from .trials import Ordered, execute

_log = logging.getLogger(__name__)
_HELD_SECONDS = 3.0
LEAVING = "its worker is shutting down, and another will go on"


class Turn:
    def __init__(self, run: str, worker: str) -> None:
        self.run, self._worker = run, worker
        self._driven: RunContext | None = None
        self._is_leaving = False

    def take(self) -> float | None:
        """Drive the run to its next stop. Returns the seconds until it needs a worker again, or None for never."""
        home = state_home()
        with open_ledger(self.run, home) as ledger:
            wait_out_outages(ledger)
            try:
                if ledger.last(Ordered):
                    _log.info("%s: taken", self.run)
                    return execute(ledger, lambda: self._is_leaving)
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
        """Drive the run. A fault goes into the ledger, masked, and not to Temporal, which would only try again."""
        checkouts = run_folder(home, self.run) / "checkouts"
        try:
            remove(checkouts)  # Left by an earlier turn here, and other workers have been at the run since.
            self._drive(ledger, home)
            remove(checkouts)
        except InputError as error:
            ledger.add(StateChanged(state="blocked", reason=one_line(f"on worker {self._worker}: {error}", 800)))
        except Exception as error:
            _log.exception("%s: a bug in nextleg", self.run)
            ledger.add(StateChanged(state="interrupted", reason=one_line(f"{type(error).__name__}: {error}", 500)))

    def _drive(self, ledger: Ledger, home: Path) -> None:
        _log.info("%s: taken", self.run)
        snapshot, notice = RunSnapshot(ledger), Notice(text=f"Worker {self._worker} has taken the run.")
        ledger.add(notice)
        agents, _ = choose_agents(
            {}, home, snapshot.goal if snapshot.contract else None, ledger.latest(Configured).options
        )
        began = ledger.latest(StateChanged).seq
        drive(ledger, agents, home, on_start=self._start)
        stop = ledger.latest(StateChanged)
        if self._driven and stop.state not in FINAL:
            recover(self._driven)  # Work that was cut off must travel before its checkout goes.
        if stop.state == "waiting":
            ends = [latest.until or 0 for latest in ledger.all(StateChanged, after=began)]
            if max(ends) > time.time():
                ledger.add(stop.but(until=max(ends)))

    def _start(self, run: RunContext) -> None:
        self._driven = run
        _obey_early_pause(run.meter)
        if commit := run.ledger.last(Commit):  # The last driver may have died between the record and the push.
            with suppress(InputError):
                Remote(run.ledger, run.store).publish(commit)


def _obey_early_pause(meter: Meter) -> None:
    """Obey a pause that was requested while the run was queued, which a new meter would take for an old one."""
    if meter.ledger.all(StopRequest, after=meter.ledger.latest(Queued).seq):
        meter.halt("paused", "paused on request")


def _due_in(ledger: Ledger) -> float | None:
    latest = ledger.last(StateChanged)
    if latest is None or latest.state not in LIVE:
        return None
    is_asked_to_stop = ledger.all(StopRequest, after=ledger.latest(Queued).seq)
    return 0 if is_asked_to_stop else max(0.0, (latest.until or 0) - time.time())
