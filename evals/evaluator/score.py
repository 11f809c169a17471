"""`score_evaluators()`: how often an evaluator approves wrong work, and refuses right work."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from nextleg.evals.data.cases import Case
from nextleg.evals.data.sources import answers_in
from nextleg.evals.harness.experiment import Experiment, ExperimentResult, ExperimentSettings, open_experiment
from nextleg.evals.harness.trials import Trial
from nextleg.orchestrator.contract.errors import require_positive
from nextleg.orchestrator.contract.text import digest, plural
from nextleg.orchestrator.ledger.experiments import EvaluatorResult

from .candidates import Candidate, choose_candidates
from .labels import labelled_cases
from .mistakes import mistakes_table
from .rates import Score, ScoredVerdict, report_of
from .trials import EvaluatorTrial


@dataclass(frozen=True)
class CaseSet:
    """Cases, each to be judged `repeats` times by each candidate."""

    cases: Sequence[Case]
    repeats: int
    answers: str

    def __post_init__(self) -> None:
        require_positive(repeats=self.repeats)

    def __len__(self) -> int:
        return len(self.cases) * self.repeats

    def trials(self, candidates: Sequence[Candidate]) -> list[Trial]:
        return [
            Trial(name=name, job=EvaluatorTrial(work=case.work), options=candidate.options, answers=self.answers)
            for candidate in candidates
            for case, _, name in self._judgements(candidate)
        ]

    def score(self, experiment: Experiment, candidates: Sequence[Candidate]) -> list[Score]:
        ended = experiment.run(self.trials(candidates))
        scores = []
        for candidate in candidates:
            judged = [
                (case, repeat, ended[name]) for case, repeat, name in self._judgements(candidate) if name in ended
            ]
            verdicts = [
                ScoredVerdict(case, n, end.trial, EvaluatorResult.model_validate(end.facts), end.spent)
                for case, n, end in judged
            ]
            scores.append(Score(candidate.name, verdicts))
        return scores

    def score_all(self, experiment: Experiment, candidates: Sequence[Candidate]) -> list[Score]:
        """Score the candidates on every case, or raise `Halt`: a choice must not rest on some of the cases."""
        scores = self.score(experiment, candidates)
        experiment.raise_if_halted()
        return scores

    def _judgements(self, candidate: Candidate) -> list[tuple[Case, int, str]]:
        # With the work in its name, a changed case is never answered from an old recording.
        return [
            (case, repeat, digest(candidate.name, case.id, case.goal.outcome, work, repeat))
            for case in self.cases
            for work in [case.patch or sorted((case.after or {}).items())]
            for repeat in range(1, self.repeats + 1)
        ]


def score_evaluators(
    source: str,
    *,
    limit: int | None = None,
    repeats: int = 1,
    agents: Sequence[str] = (),
    prompts: Sequence[str] = (),
    panels: Sequence[int] = (),
    setup: ExperimentSettings = ExperimentSettings(),  # noqa: B008
    **flags: Any,
) -> ExperimentResult:
    """Score each agent with each prompt. `flags` are those of the command, such as `usd=5`."""
    case_set = CaseSet(labelled_cases(source, limit), repeats, answers_in(source))
    candidates, notices = choose_candidates(flags, agents, prompts, panels)
    trials = case_set.trials(candidates)
    counts = {"case": len(case_set.cases), "evaluator": len(candidates), "repeat": repeats}
    sizes = " x ".join(plural(count, noun) for noun, count in counts.items())
    calls = sum(trial.options.panel for trial in trials)
    at_most = "up to " if calls > len(trials) else ""
    plan = f"This takes {at_most}{plural(calls, 'call')}: {sizes}. A call that fails is tried again."
    if setup.dry_run:
        return ExperimentResult.of_dry_run(plan, calls)
    title, options = f"Evaluator on {source}", candidates[0].options
    with open_experiment(title, options, setup, [*notices, plan], trials) as experiment:
        scores = case_set.score(experiment, candidates)
        report = report_of(scores, mistakes_table(scores, source))
        report.figures["cases"] = len(case_set.cases)
        return experiment.conclude(report)
