"""Seeded simulations: an interval that is called 95% must hold the truth about that often."""

from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextleg.evals.harness.stats import grouped, paired, rate

DRAWS = 1000
SIZES = [(5, 1), (15, 1), (15, 4), (60, 1), (40, 3)]


def coverage(estimates, truth):
    return sum(estimate.low <= truth <= estimate.high for estimate in estimates) / DRAWS


def difficulty(random, mean):
    """Differs much between groups, so that the observations of one group are far from independent."""
    return random.betavariate(mean, 1 - mean)


def rate_coverage(groups, each, truth):
    random = Random(1)

    def draw():
        chances = [difficulty(random, truth) for _ in range(groups)]
        return rate((group, random.random() < chance) for group, chance in enumerate(chances) for _ in range(each))

    return coverage((draw() for _ in range(DRAWS)), truth)


def paired_coverage(groups, each, gain):
    random = Random(2)

    def draw():
        chances = [0.6 * difficulty(random, 0.5) for _ in range(groups)]
        first, second = (
            grouped(
                (group, random.random() < chance + more) for group, chance in enumerate(chances) for _ in range(each)
            )
            for more in (0, gain)
        )
        return paired(first, second, rates=True)

    return coverage((draw() for _ in range(DRAWS)), gain)


@pytest.mark.parametrize(("groups", "each"), SIZES)
@pytest.mark.parametrize("truth", [0.05, 0.2, 0.5])
def test_a_rate_is_covered(groups, each, truth):
    assert 0.92 <= rate_coverage(groups, each, truth) <= 0.995


@pytest.mark.parametrize(("groups", "each"), SIZES)
@pytest.mark.parametrize("gain", [0, 0.3])
def test_a_paired_difference_is_covered(groups, each, gain):
    assert paired_coverage(groups, each, gain) >= 0.93


def test_a_difference_of_amounts_is_students_interval():
    gap = paired({n: [0] for n in range(5)}, {n: [n + 1] for n in range(5)}, rates=False)
    assert (gap.value, gap.low, gap.high) == pytest.approx((3, 1.037, 4.963), abs=0.01)


def test_independent_cases_give_wilsons_interval():
    assert rate((n, n < 3) for n in range(10)).interval == [0.1078, 0.6032]


def test_repeats_that_all_agree_do_not_narrow_an_interval():
    assert rate((n, n < 3) for n in range(10) for _ in range(50)).interval == [0.1078, 0.6032]


@pytest.mark.parametrize(("groups", "clear"), [(9, False), (10, True)])
def test_few_groups_never_give_a_winner(groups, clear):
    assert paired({n: [0] for n in range(groups)}, {n: [1] for n in range(groups)}, rates=True).clear is clear


@given(st.lists(st.tuples(st.integers(0, 8), st.booleans()), min_size=1))
def test_an_interval_holds_its_rate_and_is_never_a_point(observations):
    estimate = rate(observations)
    assert 0 <= estimate.low <= estimate.value <= estimate.high <= 1
    assert estimate.high - estimate.low > 0.01
