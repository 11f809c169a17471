"""`tune()`: choose an evaluator on one split of the cases, and report it on another."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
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
from nextleg.evals.harness.results import ExperimentReport
from nextleg.evals.prompts import part
from nextleg.orchestrator.contract.errors import Halt, InputError
from nextleg.orchestrator.contract.text import digest, plural

from .candidates import CURRENT, Candidate, choose_candidates
from .learning import need_gepa, optimised, with_examples
from .profiles import PROFILE, check_profile, save_profile
from .rates import Score, findings_of, rates_table, reading
from .score import CaseSet

STRICTNESS = ("lenient", "strict")


@dataclass(frozen=True)
class Search:
    """What to try beside the current evaluator. With nothing given, both levels of strictness."""

    agents: Sequence[str] = ()
    prompts: Sequence[str] = ()
    strictness: Sequence[str] = ()
    examples: int = 0
    """How many of its mistakes the best candidate is shown."""
    gepa: int = 0
    """About how many judgements gepa may ask for."""
    weight: float = 1
    """How many false rejects a false accept is worth."""
    seed: int = 0

    def __post_init__(self) -> None:
        if unknown := [level for level in self.strictness if level not in STRICTNESS]:
            raise InputError(f"--strictness cannot be {unknown[0]!r}. Name {' or '.join(STRICTNESS)}.")
        if min(self.examples, self.gepa) < 0 or not 0 < self.weight < float("inf"):
            raise InputError(
                "--examples, --gepa and --weight cannot be negative, nor the weight 0. Give a larger number."
            )

    @property
    def learners(self) -> int:
        return bool(self.examples) + bool(self.gepa)


def split(cases: Sequence[Case], seed: int, *, learning: bool) -> dict[str, list[Case]]:
    """Half of the groups are for the report, and the same half whatever is tried."""
    turns = ["report", "choose", "report", "learn" if learning else "choose"]
    labels: dict[str, set[str]] = {}
    for case in cases:
        labels.setdefault(case.family, set()).add(case.label)
    # Dealt by their labels, so that each split gets its share of right and of wrong work.
    families = sorted(labels, key=lambda family: (sorted(labels[family]), digest(seed, family)))
    if len(families) < (needed := 4 if learning else 2):
        raise InputError(f"Tuning needs {needed} groups of cases or more, and has {len(families)}. Add cases.")
    dealt = {family: turns[number % 4] for number, family in enumerate(families)}
    return {name: [case for case in cases if dealt[case.family] == name] for name in ("learn", "choose", "report")}


def tune(
    source: str,
    search: Search = Search(),
    *,
    limit: int | None = None,
    repeats: int = 1,
    profile: Path = PROFILE,
    use: bool = False,
    setup: ExperimentSettings = ExperimentSettings(),  # noqa: B008
    **flags: Any,
) -> ExperimentResult:
    """Save the chosen evaluator as `profile`. With `use`, also name it in nextleg.toml."""
    splits = split(load_cases(source, limit), search.seed, learning=bool(search.learners))
    exams = {name: CaseSet(cases, repeats, answers_in(source)) for name, cases in splits.items()}
    candidates, notices = _candidates(search, flags)
    check_profile(profile)
    if search.gepa:
        need_gepa()
    calls = len(exams["choose"]) * (len(candidates) + search.learners) + 2 * len(exams["report"])
    calls += len(exams["learn"]) * bool(search.examples) + search.gepa
    sizes = ", ".join(f"{len(cases)} to {name}" for name, cases in splits.items() if cases)
    tried = plural(len(candidates) + search.learners, "candidate")
    plan = f"This takes up to about {plural(calls, 'call')}: {tried}, with cases split {sizes}."
    if setup.dry_run:
        return announced(plan, calls)
    identity = identity_of([trial for exam in exams.values() for trial in exam.trials(candidates)], search)
    with open_experiment(f"Tuning on {source}", identity, candidates[0].options, setup, [*notices, plan]) as experiment:
        try:
            chosen, findings = _search(experiment, exams, candidates, search)
        except Halt:
            return experiment.conclude(ExperimentReport(warnings=["No profile was saved."]))
        findings.figures |= {"chosen": chosen.name, "profile": str(profile.absolute())}
        findings.figures["splits"] = {name: [case.id for case in cases] for name, cases in splits.items()}
        findings.warnings += save_profile(profile, chosen, use=use)
        return experiment.conclude(findings)


def _candidates(search: Search, flags: dict[str, Any]) -> tuple[list[Candidate], list[str]]:
    given, notices = choose_candidates(flags, search.agents, list(dict.fromkeys([CURRENT, *search.prompts])))
    levels = dict.fromkeys(search.strictness or (STRICTNESS if len(given) == 1 and not search.learners else ()))
    return [*given, *(candidate.plus(level, part(level)) for candidate in given for level in levels)], notices


def _search(
    experiment: Experiment, exams: dict[str, CaseSet], candidates: list[Candidate], search: Search
) -> tuple[Candidate, ExperimentReport]:
    def best_of(tried: list[Candidate]) -> tuple[Candidate, list[Score]]:
        scores = exams["choose"].sit_whole(experiment, tried)
        return min(zip(tried, scores, strict=True), key=lambda pair: _loss(pair[1], search.weight))[0], scores

    first, (best, _) = candidates[0], best_of(candidates)
    learned = [
        with_examples(experiment, exams["learn"], best, search.examples) if search.examples else None,
        optimised(experiment, exams["learn"], best, search.gepa, search.seed) if search.gepa else None,
    ]
    chosen, scores = best_of([*candidates, *filter(None, learned)])
    final = exams["report"].sit_whole(experiment, [first] if chosen is first else [first, chosen])
    findings, choosing = findings_of(final), findings_of(scores)
    tables = [table.but(title=f"Held-out cases: {table.title}") for table in findings.tables if table.title != "Cost"]
    trials = [
        {"split": name, **row}
        for name, found in (("choose", choosing), ("report", findings))
        for row in found.data["trials"]
    ]
    verdict = reading(final[-1].against(final[0])) if chosen is not first else "no candidate beat it"
    return chosen, replace(
        findings,
        figures={**findings.figures, **final[-1].figures(), "reading": verdict},
        tables=[rates_table("Choosing (flatters whichever is chosen)", scores), *tables],
        data={**findings.data, "trials": trials},
        warnings=[*findings.warnings, _conclusion(chosen, first, verdict)],
    )


def _conclusion(chosen: Candidate, first: Candidate, verdict: str) -> str:
    if chosen is first:
        return f"Kept {first.name}: {verdict}."
    return f"Chose {chosen.name}. Against {first.name} on the held-out cases: {verdict}."


def _loss(score: Score, weight: float) -> float:
    """Here a failed call counts as a mistake, or an evaluator could win by failing on the hard cases."""
    loss = 0.0
    for label, cost in (("wrong", weight), ("right", 1)):
        missed = [mark.mistaken or mark.judged.verdict == "failed" for mark in score.marks if mark.case.label == label]
        loss += cost * fmean(missed or [0])
    return loss
