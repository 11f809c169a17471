"""`score_evaluators()`: how often an evaluator approves wrong work, and refuses right work."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from nextleg.evals.data.cases import Case
from nextleg.evals.data.sources import answers_in
from nextleg.evals.harness.experiment import Experiment, ExperimentResult, ExperimentSettings, open_experiment
from nextleg.evals.harness.repositories import diff_of
from nextleg.evals.harness.trials import Trial
from nextleg.orchestrator.contract.errors import require_positive
from nextleg.orchestrator.contract.text import digest, one_line, plural
from nextleg.orchestrator.ledger.experiments import EvaluatorResult, Mistake, Table

from .candidates import Candidate, choose_candidates
from .labels import absolute, labelled_cases
from .rates import Score, ScoredVerdict, report_of
from .trials import EvaluatorTrial

Verdicts = list[tuple[str, ScoredVerdict]]
"""Those on one case, each with its evaluator's name."""


@dataclass(frozen=True)
class CaseSet:
    """Cases, each to be judged `repeats` times by each candidate."""

    cases: Sequence[Case]
    repeats: int
    answers: str
    label: str = "verdicts"
    """What the count of its progress is called."""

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
        ended = experiment.run(self.trials(candidates), self.label)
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


def mistakes_table(scores: Sequence[Score], source: str) -> Table:
    """List every misjudged case: those misjudged most often first, and false accepts before false rejects."""
    by_case: dict[str, Verdicts] = defaultdict(list)
    for score in scores:
        for item in score.verdicts:
            name = f"{score.name}, repeat {item.repeat}" if item.repeat > 1 else score.name
            by_case[item.case.id].append((name, item))
    misjudged = [verdicts for verdicts in by_case.values() if _mistaken(verdicts)]
    misjudged.sort(key=lambda verdicts: (-len(_mistaken(verdicts)), verdicts[0][1].case.label == "right"))
    mistakes = [_mistake(verdicts, source) for verdicts in misjudged]
    rows = [
        [
            each.case,
            each.summary,
            one_line(f"{each.label}: {each.why}") if each.why else each.label,
            one_line(each.reason, 300),
        ]
        for each in mistakes
    ]
    columns = ["Case", "Verdict", "Label", "It said"]
    return Table(title="Worst cases", columns=columns, rows=rows, mistakes=mistakes, printed_rows=10)


def _mistaken(verdicts: Verdicts) -> Verdicts:
    return [(name, item) for name, item in verdicts if item.mistaken]


def _mistake(verdicts: Verdicts, source: str) -> Mistake:
    _, first = _mistaken(verdicts)[0]
    names = "; ".join(name for name, _ in _mistaken(verdicts))
    return Mistake(
        case=first.case.id,
        source=absolute(source),
        label=first.case.label,
        why=first.case.why,
        goal=first.case.goal.outcome,
        diff=diff_of(first.case),
        summary=f"{first.judged.verdict} by {names}",
        reason=_reason(first.judged),
        results=[(name, item.judged) for name, item in verdicts],
    )


def _reason(result: EvaluatorResult) -> str:
    """Give the evaluator's own words, without the criterion that an objection starts with."""
    against = [text for reply in result.replies for text in reply.reasons_against]
    return " ".join(dict.fromkeys(against)) if against and result.verdict == "rejected" else result.said
