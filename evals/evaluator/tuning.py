"""`tune()`: choose an evaluator on one split of the cases, and report it on another."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from nextleg.evals.data.cases import Case
from nextleg.evals.data.sources import answers_in
from nextleg.evals.harness.experiment import Experiment, ExperimentResult, ExperimentSettings, open_experiment
from nextleg.evals.harness.results import ExperimentReport
from nextleg.evals.prompts import part
from nextleg.orchestrator.contract.errors import Halt, InputError
from nextleg.orchestrator.contract.text import digest, plural

from .candidates import CURRENT, PROFILE, Candidate, check_profile, choose_candidates, save_profile
from .labels import labelled_cases
from .learning import need_gepa, optimised, with_examples
from .rates import Score, rates_table, reading, report_of
from .score import CaseSet, mistakes_table

STRICTNESS = ("lenient", "strict")
_LABELS = {"learn": "verdicts to learn from", "choose": "verdicts to choose by", "report": "verdicts on held-out cases"}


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
    panels: Sequence[int] = ()
    """Sizes of panel. The first is the one to beat."""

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
    """Split cases by group. Half of the groups are for the report, and the same half whatever is tried."""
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
    splits = split(labelled_cases(source, limit), search.seed, learning=bool(search.learners))
    case_sets = {name: CaseSet(cases, repeats, answers_in(source), _LABELS[name]) for name, cases in splits.items()}
    candidates, notices = _candidates(search, flags)
    check_profile(profile)
    if search.gepa:
        need_gepa()
    calls = len(case_sets["choose"]) * (len(candidates) + search.learners) + 2 * len(case_sets["report"])
    calls += len(case_sets["learn"]) * bool(search.examples) + search.gepa
    calls *= max(candidate.options.panel for candidate in candidates)
    sizes = ", ".join(f"{len(cases)} to {name}" for name, cases in splits.items() if cases)
    tried = plural(len(candidates) + search.learners, "candidate")
    plan = f"This takes up to about {plural(calls, 'call')}: {tried}, with cases split {sizes}."
    if setup.dry_run:
        return ExperimentResult.of_dry_run(plan, calls)
    trials = [trial for case_set in case_sets.values() for trial in case_set.trials(candidates)]
    title, options = f"Tuning on {source}", candidates[0].options
    with open_experiment(title, options, setup, [*notices, plan], trials, search) as experiment:
        try:
            chosen, report = _search(experiment, case_sets, candidates, search, source)
        except Halt:
            return experiment.conclude(ExperimentReport(warnings=["No profile was saved."]))
        report.figures |= {"chosen": chosen.name, "profile": str(profile.absolute())}
        report.figures["splits"] = {name: [case.id for case in cases] for name, cases in splits.items()}
        report.warnings += save_profile(profile, chosen, use=use)
        return experiment.conclude(report)


def _candidates(search: Search, flags: dict[str, Any]) -> tuple[list[Candidate], list[str]]:
    prompts = list(dict.fromkeys([CURRENT, *search.prompts]))
    named, notices = choose_candidates(flags, search.agents, prompts, search.panels)
    levels = dict.fromkeys(search.strictness or (STRICTNESS if len(named) == 1 and not search.learners else ()))
    return [*named, *(candidate.plus(level, part(level)) for candidate in named for level in levels)], notices


def _search(
    experiment: Experiment, case_sets: dict[str, CaseSet], candidates: list[Candidate], search: Search, source: str
) -> tuple[Candidate, ExperimentReport]:
    def best_of(tried: list[Candidate]) -> tuple[Candidate, list[Score]]:
        scores = case_sets["choose"].score_all(experiment, tried)
        return min(zip(tried, scores, strict=True), key=lambda pair: _loss(pair[1], search.weight))[0], scores

    first, (best, _) = candidates[0], best_of(candidates)
    learned = [
        with_examples(experiment, case_sets["learn"], best, search.examples) if search.examples else None,
        optimised(experiment, case_sets["learn"], best, search.gepa, search.seed) if search.gepa else None,
    ]
    chosen, scores = best_of([*candidates, *filter(None, learned)])
    final = case_sets["report"].score_all(experiment, [first] if chosen is first else [first, chosen])
    misjudged = mistakes_table(scores, source)
    report, choosing = report_of(final, mistakes_table(final, source)), report_of(scores, misjudged)
    tables = [
        rates_table("Cases to choose by: Mistakes (the winner may owe its lead here to luck)", scores),
        *(table.but(title=f"Held-out cases: {table.title}") for table in report.tables if table.title != "Cost"),
        *([misjudged.but(title=f"Cases to choose by: {misjudged.title}")] if misjudged.rows else []),
    ]
    trials = [
        {"split": name, **row}
        for name, found in (("choose", choosing), ("report", report))
        for row in found.data["trials"]
    ]
    verdict = "no candidate beat it" if chosen is first else reading(final[-1].against(final[0]))
    changed = f"Chose {chosen.name}. Against {first.name} on the held-out cases"
    choice = f"Kept {first.name}" if chosen is first else changed
    return chosen, replace(
        report,
        figures={**report.figures, **final[-1].figures(), "reading": verdict},
        tables=[table if table.columns[0] == "Evaluator" else table.but(printed_rows=0) for table in tables],
        data={**report.data, "trials": trials},
        warnings=[*report.warnings, f"{choice}: {verdict}."],
    )


def _loss(score: Score, weight: float) -> float:
    """Weigh the error rates. A failed call counts as a mistake, or an evaluator could win by failing on hard cases."""
    loss = 0.0
    for label, cost in (("wrong", weight), ("right", 1)):
        verdicts = [item for item in score.verdicts if item.case.label == label]
        missed = [item.mistaken or item.judged.verdict == "failed" for item in verdicts]
        loss += cost * fmean(missed or [0])
    return loss
