"""Summarise a role experiment: what each arm achieved, and how it differs from the first."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from nextleg.evals.harness.results import ExperimentReport, Plot, columns_of
from nextleg.evals.harness.stats import (
    FEW_GROUPS,
    Estimate,
    grouped,
    paired,
    percent,
    points,
    rate,
    signed,
    too_few_tasks,
)
from nextleg.orchestrator.contract.text import one_line, plural
from nextleg.orchestrator.ledger.activity import Spent
from nextleg.orchestrator.ledger.experiments import Table

from .trials import GoalResult

_RATES = ("solved", "falsely_done")
_DIGITS = {"rounds": 1, "findings": 1, "calls": 1, "tokens": 0, "usd": 2}


@dataclass(frozen=True)
class TrialRow:
    arm: str
    task: str
    repeat: int
    trial: str
    worked: GoalResult
    spent: Spent

    @property
    def cells(self) -> dict[str, Any]:
        about = {"trial": self.trial, "arm": self.arm, "task": self.task, "repeat": self.repeat}
        return about | self.worked.model_dump() | self.spent.model_dump()


@dataclass(frozen=True)
class ArmTrials:
    """One arm's trials."""

    name: str
    rows: Sequence[TrialRow]

    @property
    def failed(self) -> int:
        return sum(row.worked.state == "failed" for row in self.rows)

    @property
    def is_partly_priced(self) -> bool:
        return sum((row.spent for row in self.rows), Spent()).is_partly_priced

    def observed(self, measure: str) -> list[tuple[str, Any]]:
        values = [(row.task, row.cells[measure]) for row in self.rows if row.worked.state != "failed"]
        if measure == "usd" and self.is_partly_priced:  # So that the mean is a lower bound.
            return [(task, value or 0) for task, value in values]
        return [(task, value) for task, value in values if value is not None]

    def rate(self, measure: str) -> Estimate | None:
        return rate(self.observed(measure))

    def mean(self, measure: str) -> float | None:
        return fmean(value for _, value in observed) if (observed := self.observed(measure)) else None

    def against(self, first: "ArmTrials", measure: str) -> Estimate | None:
        return paired(grouped(first.observed(measure)), grouped(self.observed(measure)), rates=measure in _RATES)


def report_of(names: Sequence[str], rows: Sequence[TrialRow], *, documents: bool) -> ExperimentReport:
    arms = [ArmTrials(name, [row for row in rows if row.arm == name]) for name in names]
    first, *others = arms
    titles = ["Found the hole", "Passed the document"] if documents else ["Solved", "Falsely done"]
    amounts = ["findings" if documents else "rounds", "calls", "tokens", "usd"]
    amounts = [amount for amount in amounts if any(arm.mean(amount) for arm in arms)]
    columns = ["Arm", *titles, *("USD" if amount == "usd" else amount.title() for amount in amounts)]
    tables = [
        Table(
            title="Arms, with means for one trial",
            columns=[*columns, "Trials", "Failed"],
            rows=[_shown(arm, amounts) for arm in arms],
        ),
        Table(
            title=f"Against {first.name}, paired by task, with rates in points",
            columns=[*columns, "Reading"],
            rows=[_difference(arm, first, amounts, titles) for arm in others],
        ),
        Table(
            title="Falsely done",
            columns=["Task", "Arm", "The oracle said"],
            rows=sorted([r.task, r.arm, r.worked.oracle_said] for r in rows if r.worked.falsely_done and not documents),
            printed_rows=10,
        ),
    ]
    totals = [_totals(arm) for arm in arms]
    differences = [
        {"arm": arm.name, "against": first.name, "measure": measure, **columns_of("gap", arm.against(first, measure))}
        for arm in others
        for measure in (*_RATES, *amounts)
    ]
    return ExperimentReport(
        figures={"arms": totals, "differences": differences},
        tables=[table for table in tables if table.rows],
        data={"trials": [row.cells for row in rows], "arms": totals, "differences": differences},
        plots=[Plot(title, {arm.name: arm.rate(m) for arm in arms}) for title, m in zip(titles, _RATES, strict=True)],
        warnings=_warnings(rows),
    )


def _shown(arm: ArmTrials, amounts: list[str]) -> list[str]:
    means = ["-" if (mean := arm.mean(amount)) is None else f"{mean:,.{_DIGITS[amount]}f}" for amount in amounts]
    if arm.is_partly_priced and "usd" in amounts:
        means[-1] = f"at least {means[-1]}"
    return [arm.name, *(percent(arm.rate(measure)) for measure in _RATES), *means, str(len(arm.rows)), str(arm.failed)]


def _difference(arm: ArmTrials, first: ArmTrials, amounts: list[str], titles: list[str]) -> list[str]:
    rates = {title: arm.against(first, measure) for title, measure in zip(titles, _RATES, strict=True)}
    clear = [
        f"{t.lower()} {'more' if gap.value > 0 else 'less'} often" for t, gap in rates.items() if gap and gap.clear
    ]
    enough = all(gap and gap.groups >= FEW_GROUPS for gap in rates.values())
    reading = ", ".join(clear) or ("no clear difference" if enough else "too few tasks to say")
    gaps = [signed(arm.against(first, amount), digits=_DIGITS[amount]) for amount in amounts]
    if (arm.is_partly_priced or first.is_partly_priced) and "usd" in amounts:
        gaps[-1] = "-"  # Two lower bounds say nothing of their difference.
    return [arm.name, *map(points, rates.values()), *gaps, reading]


def _totals(arm: ArmTrials) -> dict[str, Any]:
    rates = {key: value for measure in _RATES for key, value in columns_of(measure, arm.rate(measure)).items()}
    means = {amount: arm.mean(amount) for amount in _DIGITS}
    return {
        "arm": arm.name,
        **rates,
        **means,
        "partly_priced": arm.is_partly_priced,
        "trials": len(arm.rows),
        "failed": arm.failed,
    }


def _warnings(rows: Sequence[TrialRow]) -> list[str]:
    warnings = too_few_tasks(len({row.task for row in rows}))
    if failed := [row for row in rows if row.worked.state == "failed"]:
        why = one_line(failed[0].worked.reason, 300)
        warnings.append(f"An agent failed in {plural(len(failed), 'trial')}, which count in no rate. The first: {why}")
    return warnings
