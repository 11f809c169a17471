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

from .client import Queue, be_patient

Json = dict[str, Any]
_LOOK_SECONDS = 0.5
_PARTING_SECONDS = 10


class Ordered(Record, kind="trial-ordered"):
    trial: Json


class OnQueue:
    """The `Mapper` whose trials run on workers."""

    def __init__(self, queue: str) -> None:
        self._queue = Queue(queue)

    def __call__(self, trials: Iterable[Json], jobs: int, watch: Callable[[], None]) -> Iterator[Json]:
        waiting, out = iter(trials), _Out()
        with open_ledger() as any_run:
            be_patient(any_run)
            try:
                while True:
                    for trial in islice(waiting, jobs - len(out.heard_to)):
                        ledger = Ledger(
                            any_run.tables, f"{trial['experiment']}/orders/{trial['name']}", any_run.secrets
                        )
                        out.order(ledger, trial)
                        self._wake(ledger.run, watch)
                    if not out.heard_to:
                        return
                    watch()
                    yield from out.news()
            except (Halt, KeyboardInterrupt):
                yield from out.call_back()
                raise

    def _wake(self, run: str, watch: Callable[[], None]) -> None:
        """The server was there when the experiment began, so wait for it."""
        while True:
            try:
                return self._queue.wake(run)
            except InputError:
                watch()
                time.sleep(_LOOK_SECONDS)


class _Out:
    """The trials that are with workers, each with the last record that was read of it."""

    def __init__(self) -> None:
        self.heard_to: dict[Ledger, int] = {}

    def order(self, ledger: Ledger, trial: Json) -> None:
        """A trial that ended while nobody was listening is not run again."""
        if ended := _ended(ledger):
            self.heard_to[ledger] = ended.seq - 1
        else:
            ledger.add(Ordered(trial=trial))
            self.heard_to[ledger] = ledger.latest(Ordered).seq

    def news(self, *, are_called_back: bool = False) -> Iterator[Json]:
        time.sleep(_LOOK_SECONDS)
        for ledger, seq in list(self.heard_to.items()):
            for outcome in ledger.all(TrialOutcome, after=seq, last=1):
                self.heard_to[ledger] = outcome.seq
                # Any other pause is an echo of an earlier call back, and the trial has been ordered again since.
                is_halted = outcome.halt and (are_called_back or outcome.halt[0] != "paused")
                if outcome.facts is not None or is_halted:
                    del self.heard_to[ledger]
                yield outcome.model_dump()

    def call_back(self) -> Iterator[Json]:
        """Stop them, and hear what they spent. One that no worker has taken will find the request first."""
        for ledger in self.heard_to:
            ledger.add(StopRequest(state="paused"))
        deadline = time.monotonic() + _PARTING_SECONDS
        while self.heard_to and time.monotonic() < deadline:
            yield from self.news(are_called_back=True)


def _ended(ledger: Ledger) -> TrialOutcome | None:
    outcome = ledger.last(TrialOutcome)
    return outcome if outcome and outcome.facts is not None else None


def carry_out(ledger: Ledger, is_leaving: Callable[[], bool]) -> float | None:
    """A worker's turn at a trial."""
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
    """A trial that starts again on another worker counts from nothing, and a total must not fall."""
    if _ended(ledger):
        return
    was = last.spent if (last := ledger.last(TrialOutcome)) else Spent()
    ledger.add(outcome.but(spent=max(outcome.spent, was, key=lambda spent: (spent.calls, spent.tokens))))
