"""`score_evaluators()`: how often an evaluator approves wrong work, and refuses right work."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from nextleg.evals.data.cases import Case
from nextleg.evals.data.sources import answers_in, load_cases
from nextleg.evals.harness.experiment import (
    Experiment,
    ExperimentResult,
    ExperimentSettings,
    announced,
    identity_of,
    open_experiment,
)
from nextleg.evals.harness.trials import Trial
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.text import digest, plural

from .candidates import Candidate, choose_candidates
from .rates import Mark, Score, findings_of
from .trial import EvaluatorResult, EvaluatorTrial


@dataclass(frozen=True)
class CaseSet:
    """Cases, each to be judged `repeats` times by whoever sits it."""

    cases: Sequence[Case]
    repeats: int
    answers: str

    def __post_init__(self) -> None:
        if self.repeats < 1:
            raise InputError(f"--repeats cannot be {self.repeats}. Give a whole number, 1 or more.")

    def __len__(self) -> int:
        return len(self.cases) * self.repeats

    def trials(self, candidates: Sequence[Candidate]) -> list[Trial]:
        return [
            Trial(name=name, job=EvaluatorTrial(work=case.work), options=candidate.options, answers=self.answers)
            for candidate in candidates
            for case, _, name in self._sittings(candidate)
        ]

    def sit(self, experiment: Experiment, candidates: Sequence[Candidate]) -> list[Score]:
        ended = experiment.run(self.trials(candidates))
        scores = []
        for candidate in candidates:
            sat = [(case, repeat, ended[name]) for case, repeat, name in self._sittings(candidate) if name in ended]
            marks = [
                Mark(case, n, end.trial, EvaluatorResult.model_validate(end.facts), end.spent) for case, n, end in sat
            ]
            scores.append(Score(candidate.name, marks))
        return scores

    def sit_whole(self, experiment: Experiment, candidates: Sequence[Candidate]) -> list[Score]:
        """For a choice, which must not rest on some of the cases."""
        scores = self.sit(experiment, candidates)
        experiment.raise_if_halted()
        return scores

    def _sittings(self, candidate: Candidate) -> list[tuple[Case, int, str]]:
        # With the work in its name, a changed case is never answered from an old recording.
        return [
            (case, repeat, digest(candidate.name, case.id, case.goal.outcome, sorted(case.after.items()), repeat))
            for case in self.cases
            for repeat in range(1, self.repeats + 1)
        ]


def score_evaluators(
    source: str,
    *,
    limit: int | None = None,
    repeats: int = 1,
    agents: Sequence[str] = (),
    prompts: Sequence[str] = (),
    setup: ExperimentSettings = ExperimentSettings(),  # noqa: B008
    **flags: Any,
) -> ExperimentResult:
    """Score each agent with each prompt. `flags` are those of the command, such as `usd=5`."""
    exam = CaseSet(load_cases(source, limit), repeats, answers_in(source))
    candidates, notices = choose_candidates(flags, agents, prompts)
    trials = exam.trials(candidates)
    sizes = f"{plural(len(exam.cases), 'case')} x {plural(len(candidates), 'evaluator')} x {plural(repeats, 'repeat')}"
    plan = f"This takes {plural(len(trials), 'call')}: {sizes}. A call that fails is tried again."
    if setup.dry_run:
        return announced(plan, len(trials))
    title, options = f"Evaluator on {source}", candidates[0].options
    with open_experiment(title, identity_of(trials), options, setup, [*notices, plan]) as experiment:
        findings = findings_of(exam.sit(experiment, candidates))
        findings.figures["cases"] = len(exam.cases)
        return experiment.conclude(findings)
