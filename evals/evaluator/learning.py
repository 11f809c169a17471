"""Making a new candidate from an evaluator's mistakes. Only the cases to learn from are ever shown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import unified_diff
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

from nextleg.evals.data.cases import Case
from nextleg.evals.harness.experiment import Experiment
from nextleg.evals.harness.trials import Trial
from nextleg.orchestrator.contract.errors import missing_extra
from nextleg.orchestrator.contract.text import clip, digest, fenced, one_line

from .candidates import Candidate
from .rates import ScoredVerdict
from .score import CaseSet
from .trials import Advice, AdviceTrial, TunerInput

_EXAMPLES = (
    "## Other work, on which an evaluator once went wrong\n\nLearn from these. They say nothing about this work."
)


def with_examples(experiment: Experiment, case_set: CaseSet, candidate: Candidate, count: int) -> Candidate | None:
    (score,) = case_set.score_all(experiment, [candidate])
    mistakes = list({item.case.id: item for item in score.verdicts if item.mistaken}.values())
    examples = [_example(item) for item in sorted(mistakes, key=lambda item: item.trial)[:count]]
    return candidate.plus("examples", "\n\n### Example\n\n".join([_EXAMPLES, *examples])) if examples else None


def _example(item: ScoredVerdict) -> str:
    case = item.case
    diff = [
        line
        for name, text in (case.after or {}).items()
        for line in unified_diff(
            (case.before.get(name) or "").splitlines(), (text or "").splitlines(), name, name, lineterm=""
        )
    ]
    parts = [
        f"Goal: {one_line(' '.join([case.goal.outcome, *case.goal.constraints.rules]), 1000)}",
        fenced(clip(case.patch or "\n".join(diff), 2500), "diff"),
        f"The evaluator {item.judged.verdict} it: {one_line(item.judged.said, 400)}",
        f"In truth the work is {case.label}. {case.why}".strip(),
    ]
    return "\n\n".join(parts)


def need_gepa() -> None:
    if not find_spec("gepa"):
        raise missing_extra("tune", "--gepa")


def optimised(
    experiment: Experiment, case_set: CaseSet, candidate: Candidate, judgements: int, seed: int
) -> Candidate | None:
    """Have gepa evolve advice. It is only added to the prompt, so it cannot break the template or the reply."""
    from gepa.api import optimize

    adapter: Any = _Adapter(experiment, case_set, candidate)
    silent: Any = SimpleNamespace(log=lambda message: None)
    cases: list[Any] = list(case_set.cases)
    found: Any = optimize({"advice": ""}, cases, adapter=adapter, max_metric_calls=judgements, seed=seed, logger=silent)
    best: Any = found.best_candidate
    return adapter.advised(best["advice"]) if best["advice"] else None


@dataclass(frozen=True)
class _Adapter:
    """gepa's `GEPAAdapter`. It is seeded, so after a kill it asks the same questions, which the ledger answers."""

    experiment: Experiment
    case_set: CaseSet
    candidate: Candidate

    def advised(self, advice: str) -> Candidate:
        return self.candidate.plus(f"gepa {digest(advice)[:6]}", f"## Advice\n\n{advice}") if advice else self.candidate

    def evaluate(self, batch: list[Case], candidate: dict[str, str], capture_traces: bool = False) -> Any:
        from gepa.core.adapter import EvaluationBatch

        (score,) = replace(self.case_set, cases=batch, repeats=1).score_all(
            self.experiment, [self.advised(candidate["advice"])]
        )
        verdicts = list(score.verdicts)
        scores = [float(not item.mistaken and item.judged.verdict != "failed") for item in verdicts]
        return EvaluationBatch([item.judged.verdict for item in verdicts], scores, verdicts if capture_traces else None)

    def make_reflective_dataset(self, candidate: dict[str, str], batch: Any, components: list[str]) -> dict[str, Any]:
        return {"advice": [{"example": _example(item)} for item in batch.trajectories]}

    def propose_new_texts(
        self, candidate: dict[str, str], dataset: Mapping[str, Sequence[Mapping[str, str]]], components: list[str]
    ) -> dict[str, str]:
        experience = TunerInput(advice=candidate["advice"], examples=[row["example"] for row in dataset["advice"]])
        name = digest(experience.advice, experience.examples)
        trial = Trial(name=name, job=AdviceTrial(experience=experience), options=self.candidate.options)
        ended = self.experiment.run([trial], "new advice")
        self.experiment.raise_if_halted()
        return {"advice": Advice.model_validate(ended[name].facts).advice.strip()}
