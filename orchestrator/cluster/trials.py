"""An experiment's trials on workers. A trial holds its answers, so it travels through the ledger, and not Temporal."""

import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from nextleg.orchestrator.config.home import run_folder, state_home
from nextleg.orchestrator.contract.errors import Halt, InputError
from nextleg.orchestrator.contract.text import one_line
from nextleg.orchestrator.ledger.activity import Spent, StopRequest
from nextleg.orchestrator.ledger.experiments import TrialOutcome
from nextleg.orchestrator.ledger.ledger import Ledger, Record
from nextleg.orchestrator.session.driving import open_ledger, sole_driver

from .client import Queue, wait_out_outages

Json = dict[str, Any]
_POLL_SECONDS = 0.5
_STOP_SECONDS = 10


class Ordered(Record, kind="trial-ordered"):
    trial: Json


class OnQueue:
    """The `Mapper` whose trials run on workers."""

    def __init__(self, queue: str) -> None:
        self._queue = Queue(queue)

    def __call__(self, trials: Iterable[Json], jobs: int, watch: Callable[[], None]) -> Iterator[Json]:
        waiting, sent = iter(trials), _SentTrials()
        with open_ledger() as any_run:
            wait_out_outages(any_run)
            try:
                while True:
                    for trial in islice(waiting, jobs - len(sent.read_to)):
                        ledger = Ledger(
                            any_run.tables, f"{trial['experiment']}/orders/{trial['name']}", any_run.secrets
                        )
                        sent.order(ledger, trial)
                        self._wake(ledger.run, watch)
                    if not sent.read_to:
                        return
                    watch()
                    yield from sent.new_outcomes()
            except (Halt, KeyboardInterrupt):
                yield from sent.stop()
                raise

    def _wake(self, run: str, watch: Callable[[], None]) -> None:
        """The server was there when the experiment began, so wait for it."""
        while True:
            try:
                return self._queue.wake(run)
            except InputError:
                watch()
                time.sleep(_POLL_SECONDS)


class _SentTrials:
    """The trials that are with workers, each with the last record that was read of it."""

    def __init__(self) -> None:
        self.read_to: dict[Ledger, int] = {}

    def order(self, ledger: Ledger, trial: Json) -> None:
        """Record a trial for a worker to run, unless it has already ended."""
        if ended := _ended(ledger):
            self.read_to[ledger] = ended.seq - 1
        else:
            ledger.add(Ordered(trial=trial))
            self.read_to[ledger] = ledger.latest(Ordered).seq

    def new_outcomes(self, *, are_stopping: bool = False) -> Iterator[Json]:
        time.sleep(_POLL_SECONDS)
        for ledger, seq in list(self.read_to.items()):
            for outcome in ledger.all(TrialOutcome, after=seq, last=1):
                self.read_to[ledger] = outcome.seq
                # Any other pause is an echo of an earlier stop, and the trial has been ordered again since.
                is_halted = outcome.halt and (are_stopping or outcome.halt[0] != "paused")
                if outcome.facts is not None or is_halted:
                    del self.read_to[ledger]
                yield outcome.model_dump()

    def stop(self) -> Iterator[Json]:
        """Stop the trials, and yield what they spent. One that no worker has taken will find the request first."""
        for ledger in self.read_to:
            ledger.add(StopRequest(state="paused"))
        deadline = time.monotonic() + _STOP_SECONDS
        while self.read_to and time.monotonic() < deadline:
            yield from self.new_outcomes(are_stopping=True)


def _ended(ledger: Ledger) -> TrialOutcome | None:
    outcome = ledger.last(TrialOutcome)
    return outcome if outcome and outcome.facts is not None else None


def execute(ledger: Ledger, is_leaving: Callable[[], bool]) -> float | None:
    """Run a trial on this worker. Returns 0 if another worker must take it over, and otherwise None."""
    from nextleg.evals.harness.trials import in_threads

    def watch() -> None:
        if is_leaving() or ledger.all(StopRequest, after=order.seq):
            raise Halt("paused", "paused on request")

    with sole_driver(run_folder(state_home(), ledger.run), ledger):
        order = ledger.latest(Ordered)
        if _ended(ledger):
            return None
        try:
            watch()
            for value in in_threads([order.trial], 1, watch):
                outcome = TrialOutcome.model_validate(value)
                _report(ledger, outcome.but(halt=None) if is_leaving() else outcome)
        except Halt as halt:
            if is_leaving():
                return 0
            _report(ledger, TrialOutcome(trial=order.trial["name"], halt=(halt.state, halt.reason)))
        except Exception as error:
            reason = one_line(f"a worker cannot run a trial: {error}", 800)
            _report(ledger, TrialOutcome(trial=order.trial["name"], halt=("blocked", reason)))
    return None


def _report(ledger: Ledger, outcome: TrialOutcome) -> None:
    """Record an outcome, never with less spent than before: a trial restarted elsewhere counts from nothing."""
    if _ended(ledger):
        return
    was = last.spent if (last := ledger.last(TrialOutcome)) else Spent()
    ledger.add(outcome.but(spent=max(outcome.spent, was, key=lambda spent: (spent.calls, spent.tokens))))
