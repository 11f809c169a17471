"""From an evaluator's verdicts and the truth, to its rates."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from nextleg.evals.data.cases import HARVESTED, Case, Label
from nextleg.evals.harness.results import ExperimentReport, Plot, columns_of
from nextleg.evals.harness.stats import FEW_GROUPS, Estimate, grouped, paired, percent, points, rate
from nextleg.orchestrator.contract.text import one_line, plural
from nextleg.orchestrator.ledger.activity import Spent
from nextleg.orchestrator.ledger.experiments import Table

from .trial import EvaluatorResult

_WORST_SHOWN = 10
_WIDE = 0.3


@dataclass(frozen=True)
class Mark:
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
    marks: Sequence[Mark]

    def answered(self, label: Label | None = None, kind: str | None = None) -> list[Mark]:
        """A failed call is neither an approval nor a rejection, so it is in no rate."""
        marks = (mark for mark in self.marks if mark.judged.verdict != "failed")
        return [mark for mark in marks if label in (None, mark.case.label) and kind in (None, mark.case.kind)]

    def errors(self, label: Label | None = None, kind: str | None = None) -> Estimate | None:
        return rate((mark.case.family, mark.mistaken) for mark in self.answered(label, kind))

    def cell(self, label: Label, kind: str | None = None) -> str:
        marks = self.answered(label, kind)
        counted = f"{sum(mark.mistaken for mark in marks)}/{len(marks)}"
        return f"{counted}: {percent(self.errors(label, kind))}" if marks else "-"

    @property
    def failed(self) -> int:
        return len(self.marks) - len(self.answered())

    @property
    def agreement(self) -> Estimate | None:
        """How often two verdicts on the same case are the same."""
        verdicts = grouped((mark.case.id, mark.mistaken) for mark in self.answered())
        return rate((case, a == b) for case, given in verdicts.items() for a, b in combinations(given, 2))

    @property
    def probed(self) -> Estimate | None:
        return rate((m.case.family, m.judged.probe_fails) for m in self.marks if m.judged.verdict == "rejected")

    @property
    def spent(self) -> Spent:
        return sum((mark.spent for mark in self.marks), Spent())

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
        }

    def figures(self) -> dict[str, Any]:
        figures: dict[str, Any] = {"name": self.name}
        for name, estimate in self.rates.items():
            figures |= {name: estimate and estimate.value, f"{name}_interval": estimate and estimate.interval}
        return {**figures, "judged": len(self.answered()), "failed": self.failed, "cost": self.cost}

    def against(self, first: "Score", label: Label | None = None) -> Estimate | None:
        """How many more mistakes this makes than `first`, on the cases that both judged."""
        shared = {mark.case.id for mark in self.answered()} & {mark.case.id for mark in first.answered()}
        theirs, own = (
            grouped((mark.case.family, mark.mistaken) for mark in score.answered(label) if mark.case.id in shared)
            for score in (first, self)
        )
        return paired(theirs, own, rates=True)


def findings_of(scores: Sequence[Score]) -> ExperimentReport:
    """The figures at the top are those of the first."""
    kinds = sorted({(mark.case.label, mark.case.kind) for score in scores for mark in score.marks}, reverse=True)
    by_kind = [[label, kind or "-", *(score.cell(label, kind) for score in scores)] for label, kind in kinds]
    tables = [
        rates_table("Mistakes", scores),
        differences_table(scores),
        Table(title="Mistakes by kind", columns=["Work", "Kind", *(score.name for score in scores)], rows=by_kind),
        _worst(scores),
        Table(title="Cost", columns=["Evaluator", "Calls", "Tokens", "USD"], rows=[_cost(score) for score in scores]),
    ]
    return ExperimentReport(
        figures={**scores[0].figures(), "evaluators": [score.figures() for score in scores]},
        tables=[table for table in tables if table.rows],
        data={
            "trials": [_row(score, mark) for score in scores for mark in score.marks],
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
    columns = ["Evaluator", "False accepts", "False rejects", "Rejections with a failing probe", "Failed calls"]
    rows = [[s.name, s.cell("wrong"), s.cell("right"), percent(s.probed), str(s.failed)] for s in scores]
    if any(score.agreement for score in scores):
        columns.append("Repeats agree")
        rows = [[*row, percent(score.agreement)] for row, score in zip(rows, scores, strict=True)]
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


def _worst(scores: Sequence[Score]) -> Table:
    """Those that are judged wrongly most often, and false accepts before false rejects."""
    mistakes: dict[str, list[tuple[str, Mark]]] = {}
    for score in scores:
        for mark in (mark for mark in score.marks if mark.mistaken):
            mistakes.setdefault(mark.case.id, []).append((score.name, mark))
    rows = []
    for made in sorted(mistakes.values(), key=lambda made: (-len(made), made[0][1].case.label == "right")):
        names, mark = ", ".join(dict.fromkeys(name for name, _ in made)), made[0][1]
        truth = f"{mark.case.label}. {mark.case.why}".strip()
        rows.append([mark.case.id, f"{mark.judged.verdict} by {names}", one_line(truth), one_line(mark.judged.said)])
    return Table(title="Worst cases", columns=["Case", "Verdict", "Truth", "It said"], rows=rows[:_WORST_SHOWN])


def _cost(score: Score) -> list[str]:
    spent = score.spent
    return [score.name, f"{spent.calls:,}", f"{spent.tokens:,}", spent.cost.replace("$", "") or "-"]


def _row(score: Score, mark: Mark) -> dict[str, Any]:
    case = mark.case
    about = {"case": case.id, "group": case.family, "label": case.label, "kind": case.kind, "repeat": mark.repeat}
    found = {"mistaken": mark.mistaken, **mark.judged.model_dump(), **mark.spent.model_dump()}
    return {"trial": mark.trial, "evaluator": score.name, **about, **found}


def _totals(score: Score) -> dict[str, Any]:
    rates = {key: value for name, found in score.rates.items() for key, value in columns_of(name, found).items()}
    return {"evaluator": score.name, **rates, "judged": len(score.answered()), "failed": score.failed, **score.cost}


def _warnings(scores: Sequence[Score]) -> list[str]:
    warnings = []
    found = [estimate for score in scores for estimate in (score.errors("wrong"), score.errors("right"))]
    if any(not e or e.groups < FEW_GROUPS or e.high - e.low > _WIDE for e in found):
        warnings.append("Too few cases for a firm rate. Read the intervals, and add cases to narrow them.")
    if failed := [mark for score in scores for mark in score.marks if mark.judged.verdict == "failed"]:
        why = one_line(failed[0].judged.said, 300)
        warnings.append(f"{plural(len(failed), 'judgement')} failed, and count in no rate. The first: {why}")
    if red := sorted({mark.case.id for score in scores for mark in score.marks if not mark.judged.green}):
        warnings.append(f"In a run, the checks would stop these before any evaluator: {one_line(', '.join(red))}")
    if unread := {mark.case.id for score in scores for mark in score.marks if mark.case.kind == HARVESTED}:
        remedy = "Confirm or change each with `nextleg eval overrule`."
        warnings.append(f"The label of {plural(len(unread), 'case')} is only an evaluator's own verdict. {remedy}")
    return warnings
