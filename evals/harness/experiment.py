"""An experiment: trials under one budget, in a run of the ledger that the same command goes on with."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from nextleg.agents.recording import RecordedCall, save_recording
from nextleg.orchestrator.config.home import run_folder, state_home
from nextleg.orchestrator.contract.budget import Budget
from nextleg.orchestrator.contract.errors import Halt, require_positive
from nextleg.orchestrator.contract.options import Options
from nextleg.orchestrator.contract.states import FINAL, exit_code_of
from nextleg.orchestrator.contract.text import digest
from nextleg.orchestrator.ledger.activity import Activity, Configured, Notice, Spent, Started, StateChanged
from nextleg.orchestrator.ledger.experiments import Designed, Overruled, Summary, TrialOutcome
from nextleg.orchestrator.ledger.ledger import Ledger, Record
from nextleg.orchestrator.ledger.meter import Meter
from nextleg.orchestrator.session.driving import open_ledger, pausing_on_signals, sole_driver

from .results import ExperimentReport, check_folder, write_results
from .trials import Json, Mapper, Trial, in_threads


@dataclass(frozen=True)
class ExperimentSettings:
    """How to carry an experiment out. Nothing here changes what it finds."""

    jobs: int = 1
    out: Path | None = None
    """Gets the results. Default: the experiment's folder in the state directory."""
    dry_run: bool = False
    mapper: Mapper = in_threads
    on_record: Callable[[Record], None] | None = None


@dataclass(frozen=True)
class ExperimentResult:
    value: dict[str, Any]
    """What `--json` prints."""
    summary: Summary
    exit_code: int = 0

    @classmethod
    def of_dry_run(cls, plan: str, calls: int) -> Self:
        return cls({"plan": plan, "calls": calls}, Summary(tables=[], warnings=[plan]))


class Experiment:
    def __init__(self, ledger: Ledger, title: str, options: Options, setup: ExperimentSettings) -> None:
        self.ledger, self.title, self.options, self.setup = ledger, title, options, setup
        self.meter = Meter(ledger, options.budget_for(Budget()).limits())
        self.outcomes = {outcome.trial: outcome for outcome in ledger.all(TrialOutcome)}
        self.halt: Halt | None = None
        self.folder = setup.out or run_folder(state_home(), ledger.run) / "results"

    def run(self, trials: Sequence[Trial], label: str = "trials") -> dict[str, TrialOutcome]:
        """Run the trials that have not ended, and return all that have, by name. If some are left, `halt` says why."""
        # Names are hashes, so this order mixes cases and arms: a stop or a slow hour favours none.
        to_do = sorted({trial.name: trial for trial in trials if not self._ended(trial)}.values(), key=lambda t: t.name)
        try:
            for value in self.setup.mapper(self._admitted(to_do), self.setup.jobs, self._watch):
                if self._keep(TrialOutcome.model_validate(value)):
                    ended = sum(map(self._ended, trials))
                    self.ledger.add(Activity(role=label, detail=f"{ended} of {len(trials)}"))
        except Halt as halt:
            self.halt = None if all(map(self._ended, trials)) else self.halt or halt
        return {trial.name: self.outcomes[trial.name] for trial in trials if self._ended(trial)}

    def _ended(self, trial: Trial) -> bool:
        return trial.name in self.outcomes and self.outcomes[trial.name].facts is not None

    def _admitted(self, trials: list[Trial]) -> Iterator[Json]:
        for trial in trials:
            self._watch()
            yield trial.but(experiment=trial.experiment or self.ledger.run).model_dump(mode="json")

    def raise_if_halted(self) -> None:
        if self.halt:
            raise self.halt

    def _watch(self) -> None:
        self.raise_if_halted()
        self.meter.before_call()

    def _keep(self, outcome: TrialOutcome) -> bool:
        """Count what the trial has spent since it was last heard of, and say whether it has ended."""
        more = outcome.spent - self.outcomes.get(outcome.trial, TrialOutcome(trial="")).spent
        if outcome.facts is not None or more.calls or more.tokens or more.usd:
            self.meter.count(more, outcome)
            self.outcomes[outcome.trial] = outcome
        if outcome.halt and outcome.halt[0] != "paused":
            self.halt = self.halt or Halt(*outcome.halt)
        return outcome.facts is not None

    def conclude(self, report: ExperimentReport) -> ExperimentResult:
        state, reason = (self.halt.state, self.halt.reason) if self.halt else ("done", "every trial has ended")
        if self.halt:
            way_on = "" if state in FINAL else " The same command goes on from here."
            report.warnings.insert(0, f"Not every trial has ended ({state}): {reason}.{way_on}")
        write_results(self.folder, report)
        summary = report.summary(self.title, self.folder)
        self.meter.spend(None, summary, StateChanged(state=state, reason=reason))
        value = {
            **report.figures,
            "run": self.ledger.run,
            "state": state,
            "reason": reason,
            "spent": (self.ledger.last(Spent) or Spent()).model_dump(),
            **summary.model_dump(),
        }
        return ExperimentResult(value, summary, exit_code_of(state, reason))


@contextmanager
def open_experiment(
    title: str, options: Options, setup: ExperimentSettings, notices: Sequence[str], trials: Iterable[Trial], *more: Any
) -> Iterator[Experiment]:
    """Start an experiment, or go on with an unfinished one that has the same `trials` and `more`."""
    # Without what a user may change between two tries, such as the budget.
    deciding: Any = {"name": True, "job": True, "options": {"agents", "prompts", "status_bar", "panel"}}
    identity = digest(sorted(digest(trial.model_dump_json(include=deciding)) for trial in trials), more)
    require_positive(jobs=setup.jobs)
    check_folder(setup.out)
    home = state_home()
    with open_ledger(home=home) as fresh:
        ledger = _unfinished(fresh, identity) or fresh
        ledger.listeners += [setup.on_record] if setup.on_record else []
        with sole_driver(run_folder(home, ledger.run), ledger):
            if ledger is fresh:
                ledger.add(Started(what="eval", folder=str(Path.cwd()), title=title), Designed(identity=identity))
            else:
                notices = [*notices, f"Going on with experiment {ledger.run}. No finished call is made again."]
            ledger.add(Configured(options=options), *(Notice(text=notice) for notice in notices))
            experiment = Experiment(ledger, title, options, setup)
            with pausing_on_signals(experiment.meter):
                experiment.meter.announce("running")
                try:
                    yield experiment
                finally:
                    lines = (line for _, outcome in sorted(experiment.outcomes.items()) for line in outcome.calls)
                    calls = map(RecordedCall.model_validate, lines)
                    save_recording(options.record, calls, lambda text: ledger.add(Notice(text=text)))


def _unfinished(fresh: Ledger, identity: str) -> Ledger | None:
    rows = fresh.tables.select({"kind": Designed.stored_as, "topic": identity}, newest_first=True, limit=1)
    ledger = Ledger(fresh.tables, rows[0].run, fresh.secrets) if rows else None
    latest = ledger and ledger.last(StateChanged)
    # A label that was overruled on its page leaves the figures to be counted again.
    is_over = ledger and latest and latest.state in FINAL and not ledger.all(Overruled, after=latest.seq)
    return None if is_over else ledger
