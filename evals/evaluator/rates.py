"""Compute an evaluator's error rates from its verdicts and the cases' labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from nextleg.evals.data.cases import HARVESTED, OVERRULED, Case, Label
from nextleg.evals.harness.results import ExperimentReport, Plot, columns_of
from nextleg.evals.harness.stats import FEW_GROUPS, Estimate, grouped, paired, percent, points, rate
from nextleg.orchestrator.contract.text import one_line, plural
from nextleg.orchestrator.ledger.activity import Spent
from nextleg.orchestrator.ledger.experiments import EvaluatorResult, Table

_WIDE = 0.3


@dataclass(frozen=True)
class ScoredVerdict:
    """One verdict on one case."""

    case: Case
    repeat: int
    trial: str
    judged: EvaluatorResult
    spent: Spent

    @property
    def mistaken(self) -> bool:
        return self.judged.verdict == ("accepted" if self.case.label == "wrong" else "rejected")


@dataclass(frozen=True)
class Score:
    name: str
    verdicts: Sequence[ScoredVerdict]

    def answered(self, label: Label | None = None, kind: str | None = None) -> list[ScoredVerdict]:
        """List the verdicts without failed calls, which neither approve nor reject and so are in no rate."""
        verdicts = (item for item in self.verdicts if item.judged.verdict != "failed")
        return [item for item in verdicts if label in (None, item.case.label) and kind in (None, item.case.kind)]

    def errors(self, label: Label | None = None, kind: str | None = None) -> Estimate | None:
        return rate((item.case.family, item.mistaken) for item in self.answered(label, kind))

    def cell(self, label: Label, kind: str | None = None) -> str:
        verdicts = self.answered(label, kind)
        counted = f"{sum(item.mistaken for item in verdicts)}/{len(verdicts)}"
        return f"{counted}: {percent(self.errors(label, kind))}" if verdicts else "-"

    @property
    def failed(self) -> int:
        return len(self.verdicts) - len(self.answered())

    @property
    def agreement(self) -> Estimate | None:
        """How often two verdicts on the same case are the same."""
        by_case = grouped((item.case.id, item.mistaken) for item in self.answered())
        return rate((case, a == b) for case, repeats in by_case.items() for a, b in combinations(repeats, 2))

    @property
    def probed(self) -> Estimate | None:
        return rate((m.case.family, m.judged.probe_fails) for m in self.verdicts if m.judged.verdict == "rejected")

    @property
    def passes_on_reference(self) -> Estimate | None:
        """Of the probes that fail on a case's work, how many pass on its reference solution."""
        tried = (
            (item.case.family, probe.passes_on_reference) for item in self.verdicts for probe in item.judged.probes
        )
        return rate((family, passes) for family, passes in tried if passes is not None)

    @property
    def spent(self) -> Spent:
        return sum((item.spent for item in self.verdicts), Spent())

    @property
    def cost(self) -> dict[str, Any]:
        return self.spent.model_dump(exclude={"seconds"})

    @property
    def rates(self) -> dict[str, Estimate | None]:
        return {
            "false_accept": self.errors("wrong"),
            "false_reject": self.errors("right"),
            "agreement": self.agreement,
            "probed": self.probed,
            "passes_on_reference": self.passes_on_reference,
        }

    def figures(self) -> dict[str, Any]:
        figures: dict[str, Any] = {"name": self.name}
        for name, estimate in self.rates.items():
            figures |= {name: estimate and estimate.value, f"{name}_interval": estimate and estimate.interval}
        return {**figures, "judged": len(self.answered()), "failed": self.failed, "cost": self.cost}

    def against(self, first: "Score", label: Label | None = None) -> Estimate | None:
        """How many more mistakes this makes than `first`, on the cases that both judged."""
        shared = {item.case.id for item in self.answered()} & {item.case.id for item in first.answered()}
        theirs, own = (
            grouped((item.case.family, item.mistaken) for item in score.answered(label) if item.case.id in shared)
            for score in (first, self)
        )
        return paired(theirs, own, rates=True)


def report_of(scores: Sequence[Score], mistakes: Table) -> ExperimentReport:
    """Build the report. The figures at its top level are those of the first evaluator."""
    kinds = sorted({(item.case.label, item.case.kind) for score in scores for item in score.verdicts}, reverse=True)
    by_kind = [
        [label, kind, *(score.cell(label, kind) for score in scores)]
        for label, kind in kinds
        if kind and kind != OVERRULED  # That says nothing about the work, and a warning names those cases.
    ]
    tables = [
        rates_table("Mistakes", scores),
        differences_table(scores),
        Table(title="Mistakes by kind", columns=["Work", "Kind", *(score.name for score in scores)], rows=by_kind),
        mistakes,
        Table(title="Cost", columns=["Evaluator", "Calls", "Tokens", "USD"], rows=[_cost(score) for score in scores]),
    ]
    return ExperimentReport(
        figures={**scores[0].figures(), "evaluators": [score.figures() for score in scores]},
        tables=[table for table in tables if table.rows],
        data={
            "trials": [_row(score, item) for score in scores for item in score.verdicts],
            "probes": [row for score in scores for row in _probe_rows(score)],
            "evaluators": [_totals(score) for score in scores],
            "kinds": [
                {"evaluator": s.name, "label": label, "kind": kind, **columns_of("mistaken", s.errors(label, kind))}
                for s in scores
                for label, kind in kinds
            ],
        },
        plots=[
            Plot("False accepts: wrong work that was approved", {s.name: s.errors("wrong") for s in scores}),
            Plot("False rejects: right work that was refused", {s.name: s.errors("right") for s in scores}),
        ],
        warnings=_warnings(scores),
    )


def rates_table(title: str, scores: Sequence[Score]) -> Table:
    columns = ["Evaluator", "False accepts", "False rejects", "Rejections backed by a probe", "Failed calls"]
    rows = [[s.name, s.cell("wrong"), s.cell("right"), percent(s.probed), str(s.failed)] for s in scores]
    for key, column in (("passes_on_reference", "Probes that pass on the reference"), ("agreement", "Repeats agree")):
        if any(score.rates[key] for score in scores):
            columns.append(column)
            rows = [[*row, percent(score.rates[key])] for row, score in zip(rows, scores, strict=True)]
    return Table(title=title, columns=columns, rows=rows)


def differences_table(scores: Sequence[Score]) -> Table:
    first, *others = scores
    labels: list[Label | None] = ["wrong", "right", None]
    rows = [[s.name, *(points(s.against(first, label)) for label in labels), reading(s.against(first))] for s in others]
    columns = ["Evaluator", "False accepts", "False rejects", "All mistakes", "Reading"]
    return Table(title=f"Against {first.name}, in points, paired by group", columns=columns, rows=rows)


def reading(mistakes: Estimate | None) -> str:
    if mistakes is None or mistakes.groups < FEW_GROUPS:
        return "too few cases to say"
    return ("better" if mistakes.value < 0 else "worse") if mistakes.clear else "no clear difference"


def _cost(score: Score) -> list[str]:
    spent = score.spent
    return [
        score.name,
        f"{spent.calls:,}",
        f"{spent.tokens:,}" if spent.tokens else "-",
        spent.cost.replace("$", "") or "-",
    ]


def _row(score: Score, item: ScoredVerdict) -> dict[str, Any]:
    case = item.case
    about = {"case": case.id, "group": case.family, "label": case.label, "kind": case.kind, "repeat": item.repeat}
    found = item.judged.model_dump(include={"verdict", "said", "probe_fails", "green"})
    return {
        "trial": item.trial,
        "evaluator": score.name,
        **about,
        "mistaken": item.mistaken,
        **found,
        **item.spent.model_dump(),
    }


def _probe_rows(score: Score) -> list[dict[str, Any]]:
    return [
        {"trial": item.trial, "evaluator": score.name, "case": item.case.id, **probe.model_dump()}
        for item in score.verdicts
        for probe in item.judged.probes
    ]


def _totals(score: Score) -> dict[str, Any]:
    rates = {key: value for name, found in score.rates.items() for key, value in columns_of(name, found).items()}
    return {"evaluator": score.name, **rates, "judged": len(score.answered()), "failed": score.failed, **score.cost}


def _warnings(scores: Sequence[Score]) -> list[str]:
    warnings = []
    found = [estimate for score in scores for estimate in (score.errors("wrong"), score.errors("right"))]
    if any(not e or e.groups < FEW_GROUPS or e.high - e.low > _WIDE for e in found):
        warnings.append("Too few cases for a firm rate. Read the intervals, and add cases to narrow them.")
    if failed := [item for score in scores for item in score.verdicts if item.judged.verdict == "failed"]:
        why = one_line(failed[0].judged.said, 300)
        warnings.append(f"{plural(len(failed), 'judgement')} failed, and count in no rate. The first: {why}")
    if red := sorted({item.case.id for score in scores for item in score.verdicts if not item.judged.green}):
        warnings.append(f"In a run, the checks would stop these before any evaluator: {one_line(', '.join(red))}")
    if changed := {item.case.id for score in scores for item in score.verdicts if item.case.kind == OVERRULED}:
        names = one_line(", ".join(sorted(changed)))
        warnings.append(f"You overruled the label of {plural(len(changed), 'case')}: {names}")
    if unread := {item.case.id for score in scores for item in score.verdicts if item.case.kind == HARVESTED}:
        remedy = "Confirm or change each with `nextleg eval overrule`."
        warnings.append(f"The label of {plural(len(unread), 'case')} is only an evaluator's own verdict. {remedy}")
    return warnings
