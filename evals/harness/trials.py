"""Running one trial, and many. What goes in and what comes out is plain JSON, so a trial can run anywhere."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import Any

from pydantic import Field

from nextleg.agents.loading import load_agents
from nextleg.evals.evaluator.trials import AdviceTrial, EvaluatorTrial
from nextleg.evals.goals.auditor import AuditTrial
from nextleg.evals.goals.trials import LongGoalTrial
from nextleg.evals.roles.trials import GoalTrial, JudgeTrial, ReviewTrial
from nextleg.orchestrator.config.home import run_folder, state_home
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.options import Options
from nextleg.orchestrator.contract.secrets import Secrets
from nextleg.orchestrator.git.folders import remove
from nextleg.orchestrator.ledger.activity import Spent, StopRequest
from nextleg.orchestrator.ledger.experiments import TrialOutcome
from nextleg.orchestrator.ledger.ledger import Ledger, Record
from nextleg.orchestrator.ledger.sqlite import SqliteTables
from nextleg.orchestrator.session.driving import sole_driver

from .context import TrialContext

Json = dict[str, Any]
Mapper = Callable[[Iterable[Json], int, Callable[[], None]], Iterator[Json]]
"""Takes trials, how many may run at once, and a function to call often, which raises `Halt` when they must stop.

Yields what `run_trial` returns, in any order. It takes the next trial only when it can start it.
"""

_BULKY = ("checkouts", "scratch", "staging", "store", "repository")
_POLL_SECONDS = 0.2


class Trial(Model):
    name: str
    """The same whenever this trial is run, so that a recording can be replayed. It gives nothing away."""
    job: EvaluatorTrial | GoalTrial | LongGoalTrial | AuditTrial | ReviewTrial | JudgeTrial | AdviceTrial = Field(
        discriminator="what"
    )
    options: Options
    answers: str | None = None
    """The file or folder with the truth, which the sandbox hides."""
    experiment: str = ""


def trial_run(experiment: str, trial: str) -> str:
    """The id of a trial's own run. Its ledger is in its folder, so that no list of runs shows it."""
    return experiment + trial


def run_trial(trial_json: Json, on_record: Callable[[Ledger, Record], None] | None = None) -> Json:
    """From a `Trial` to its `TrialOutcome`. Run again on the same machine, it makes no finished call again."""
    trial, home = Trial.model_validate(trial_json), state_home()
    run = trial_run(trial.experiment, trial.name)
    folder = run_folder(home, run)
    with sole_driver(folder), closing(SqliteTables(folder / "ledger.db")) as tables:
        ledger = Ledger(tables, run, Secrets.of(os.environ))
        if outcome := ledger.last(TrialOutcome):
            return outcome.model_dump()
        ledger.listeners += [lambda record: on_record(ledger, record)] if on_record else []
        context = TrialContext(trial.name, ledger, load_agents(trial.options), home, trial.answers)
        try:
            facts = trial.job.execute(context)
        except Halt as halt:
            spent = ledger.last(Spent) or Spent()
            return TrialOutcome(trial=trial.name, spent=spent, halt=(halt.state, halt.reason)).model_dump()
        lines = [call.model_dump(exclude_defaults=True) for call in context.recording()]
        outcome = TrialOutcome(
            trial=trial.name, spent=ledger.last(Spent) or Spent(), facts=facts.model_dump(), calls=lines
        )
        ledger.add(outcome)
        for name in _BULKY:
            remove(folder / name)
        return outcome.model_dump()


def in_threads(trials: Iterable[Json], jobs: int, watch: Callable[[], None]) -> Iterator[Json]:
    """The `Mapper` for this machine. It also yields what running trials have spent, so that a budget can end them."""
    waiting, live = iter(trials), _RunningTrials()
    running: set[Future[Json]] = set()
    stop: BaseException | None = None
    with ThreadPoolExecutor(jobs) as pool:
        while True:
            try:
                if not stop:
                    running |= {pool.submit(live.run, trial) for trial in islice(waiting, jobs - len(running))}
                if running and not stop:
                    watch()
            except (Halt, KeyboardInterrupt) as halt:
                stop = halt
            if not running:
                break
            if stop:
                live.pause()  # Again and again: a trial that is only starting takes a pause for an old one.
            ended, running = wait(running, _POLL_SECONDS, FIRST_COMPLETED)
            yield from live.spending()
            yield from (future.result() for future in ended if not future.exception())
            stop = stop or next((error for future in ended if (error := future.exception())), None)
    if stop:
        raise stop


class _RunningTrials:
    """The trials that are running in this process."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._folders: dict[str, tuple[Path, str]] = {}
        self._spent: dict[str, Spent] = {}

    def run(self, trial: Json) -> Json:
        name = trial["name"]

        def note_spending(ledger: Ledger, record: Record) -> None:
            with self._lock:
                self._folders[name] = (run_folder(state_home(), ledger.run), ledger.run)
                if isinstance(record, Spent):
                    self._spent[name] = record

        try:
            return run_trial(trial, note_spending)
        finally:
            with self._lock:
                self._folders.pop(name, None)
                self._spent.pop(name, None)

    def spending(self) -> list[Json]:
        with self._lock:
            spent, self._spent = self._spent, {}
        return [TrialOutcome(trial=name, spent=amount).model_dump() for name, amount in spent.items()]

    def pause(self) -> None:
        with self._lock:
            places = list(self._folders.values())
        for folder, run in places:
            with closing(SqliteTables(folder / "ledger.db")) as tables:
                Ledger(tables, run).add(StopRequest(state="paused"))
