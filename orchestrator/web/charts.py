"""Chart spending and figures from a sample of the rounds, so that a long run costs no more than a short one."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from nextleg.orchestrator.contract.checks import Check
from nextleg.orchestrator.contract.text import duration
from nextleg.orchestrator.ledger.activity import Spent
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.plans import Baseline
from nextleg.orchestrator.ledger.rounds import Round
from nextleg.orchestrator.ledger.snapshot import RunSnapshot
from nextleg.orchestrator.ledger.status import Status

SAMPLES = 24


@dataclass(frozen=True)
class Chart:
    """A line chart. Positions are percentages of the drawing, from its top left."""

    title: str
    values: dict[int, float]
    """By round. Round 0 is before any work."""
    formatted: Callable[[float], str] = "{:g}".format
    budget: float | None = None
    bounds: tuple[float, ...] = ()
    headline: str = ""
    """What to show in place of the last value."""

    @property
    def last(self) -> float:
        return self.values[max(self.values)]

    @property
    def low(self) -> float:
        return min(*self.values.values(), *self.bounds, self.last)

    @property
    def high(self) -> float:
        return max(*self.values.values(), *self.bounds, self.last)

    def y(self, value: float) -> float:
        return round(100 * (self.high - value) / (self.high - self.low), 1) if self.high > self.low else 50

    @property
    def points(self) -> list[tuple[int, float, float]]:
        first, span = min(self.values), max(self.values) - min(self.values)
        xs = {number: round(100 * (number - first) / span, 1) if span else 50 for number in sorted(self.values)}
        return [(number, x, self.y(self.values[number])) for number, x in xs.items()]


def sample_rounds(ledger: Ledger) -> list[Round]:
    """Pick evenly spaced rounds, with the first and the newest."""
    newest = ledger.last(Round)
    numbers = {1 + round(step * (newest.number - 1) / (SAMPLES - 1)) for step in range(SAMPLES)} if newest else ()
    return [found for number in sorted(numbers) if (found := ledger.get(Round, str(number)))]


def spending(ledger: Ledger, status: Status, sample: list[Round]) -> list[Chart]:
    totals = {0: Spent()}
    for round_ in sample:
        totals[round_.number] = next(iter(ledger.all(Spent, after=round_.seq, first=1)), status.spent)
    totals[status.rounds] = status.spent

    def chart(title: str, field: str, formatted: Callable[[float], str], budget: float | None) -> Chart:
        return Chart(title, {number: getattr(spent, field) or 0 for number, spent in totals.items()}, formatted, budget)

    spent, limits = status.spent, status.budget
    charts = [chart("Time", "seconds", duration, limits.minutes * 60)]
    if spent.cost:
        charts.append(replace(chart("Money", "usd", "${:,.2f}".format, limits.usd), headline=spent.cost))
    limited = spent.limited_tokens(limits)
    if spent.tokens:
        charts.append(chart("Tokens", "tokens", _compact, limits.tokens if limited == spent.tokens else None))
    if 0 < limited < spent.tokens:
        charts.append(chart("Tokens without a price", "unpriced_tokens", _compact, limits.tokens))
    return charts


def figures(snapshot: RunSnapshot, rounds: list[Round]) -> list[Chart]:
    """Chart each check that prints a figure, those measured most recently and most often first."""
    measured = [(0, result) for baseline in snapshot.ledger.all(Baseline, first=1) for result in baseline.results]
    measured += [(r.number, result) for r in rounds for result in r.judgement.results if result.tree == r.tree]
    series: dict[str, dict[int, float]] = {}
    for number, result in measured:
        if result.figure is not None and result.exam == "current" and not result.hidden:
            series.setdefault(result.label, {})[number] = result.figure
    if not series:
        return []
    checks = [*snapshot.goal.verify, *(check for checkpoint in snapshot.checkpoints for check in checkpoint.verify)]
    bounds = {check.label: _bounds(check) for check in checks}
    labels = sorted(series, key=lambda label: (-max(series[label]), -len(series[label])))
    return [Chart(label, series[label], bounds=bounds.get(label, ())) for label in labels]


def _bounds(check: Check) -> tuple[float, ...]:
    return tuple(bound for bound in (check.at_most, check.at_least) if bound is not None)


def _compact(count: float) -> str:
    unit, letter = (1e6, "M") if count >= 1e6 else (1e3, "k") if count >= 1e3 else (1, "")
    return f"{round(count / unit, 1):g}{letter}"
