"""95% intervals for observations that come in related groups, such as repeats, or cases of one task."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from math import sqrt
from statistics import fmean, stdev

from nextleg.orchestrator.contract.model import Model

FEW_GROUPS = 10
"""With fewer, no difference is called clear."""
_Z = 1.959964
_T = {1: 12.706, 2: 4.303, 3: 3.182}


class Estimate(Model):
    value: float
    low: float
    high: float
    groups: int

    @property
    def interval(self) -> list[float]:
        return [round(self.low, 4), round(self.high, 4)]

    @property
    def clear(self) -> bool:
        """Whether a difference can be told from none."""
        return self.groups >= FEW_GROUPS and not self.low <= 0 <= self.high


def grouped(observations: Iterable[tuple[str, float]]) -> dict[str, list[float]]:
    groups = defaultdict(list)
    for group, value in observations:
        groups[group].append(value)
    return groups


def rate(observations: Iterable[tuple[str, bool]]) -> Estimate | None:
    """Wilson's interval, on as many observations as the groups are worth (Korn and Graubard)."""
    groups = list(grouped(observations).values())
    if not groups:
        return None
    total, count = sum(map(len, groups)), len(groups)
    share = sum(map(sum, groups)) / total
    worth: float = count
    if 1 < count < total and 0 < share < 1:
        variance = sum((sum(group) - share * len(group)) ** 2 for group in groups) / total**2 * count / (count - 1)
        independent = min(total, share * (1 - share) / variance) if variance else total
        worth = max(count, independent * (_Z / _t(count - 1)) ** 2)
    pull = _Z**2 / worth
    middle = (share + pull / 2) / (1 + pull)
    half = sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return Estimate(
        value=share, low=max(0, min(share, middle - half)), high=min(1, max(share, middle + half)), groups=count
    )


def paired(first: Mapping[str, list[float]], second: Mapping[str, list[float]], *, rates: bool) -> Estimate | None:
    """How much more `second` is than `first`, over the groups that both have. Each group counts once."""
    gaps = [fmean(second[group]) - fmean(first[group]) for group in first if group in second]
    count = len(gaps)
    if count < (1 if rates else 2):
        return None
    if not rates:
        half = _t(count - 1) * stdev(gaps) / sqrt(count)
        return Estimate(value=fmean(gaps), low=fmean(gaps) - half, high=fmean(gaps) + half, groups=count)
    # Half a made-up group is added at each end and one at zero (Agresti and Min), so that a few groups that happen
    # to agree never give a narrow interval.
    middle = sum(gaps) / (count + 2)
    variance = (sum(gap**2 for gap in gaps) + 1) / (count + 2) - middle**2
    half, value = _t(count + 1) * sqrt(variance / (count + 1)), fmean(gaps)
    low, high = max(-1, min(value, middle - half)), min(1, max(value, middle + half))
    return Estimate(value=value, low=low, high=high, groups=count)


def _t(freedom: int) -> float:
    """Student's 97.5% quantile, to within 0.3%."""
    return _T.get(freedom) or _Z + 2.372272 / freedom + 2.822499 / freedom**2 + 2.555850 / freedom**3


def percent(estimate: Estimate | None) -> str:
    return f"{estimate.value:.0%} ({estimate.low:.0%} to {estimate.high:.0%})" if estimate else "-"


def points(estimate: Estimate | None) -> str:
    return signed(estimate, scale=100, digits=0)


def signed(estimate: Estimate | None, scale: float = 1, digits: int = 1) -> str:
    if estimate is None:
        return "-"
    value, low, high = (f"{number * scale:+z.{digits}f}" for number in (estimate.value, estimate.low, estimate.high))
    return f"{value} ({low} to {high})"


def too_few_tasks(count: int) -> list[str]:
    """Warn if arms were compared on too few tasks."""
    needed = f"it takes {FEW_GROUPS} different tasks, not {count}, however often each is repeated"
    return [f"Too few tasks to call any arm better: {needed}."] if count < FEW_GROUPS else []
