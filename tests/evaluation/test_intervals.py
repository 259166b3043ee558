from itertools import product
from math import factorial, prod

import pytest

from runtime.evaluation.intervals import mcnemar, paired, wilson


@pytest.mark.parametrize(
    ("count", "total", "ends"), [(81, 263, (0.2553, 0.3662)), (0, 20, (0, 0.1611))]
)
def test_wilson_intervals_have_their_known_ends(count, total, ends):
    share = wilson(count, total)
    assert (share.low, share.high) == pytest.approx(ends, abs=1e-4)


@pytest.mark.parametrize("chances", [(0.5, 0.25, 0.1, 0.15), (0.8, 0.05, 0.05, 0.1), (0.25,) * 4])
def test_a_paired_interval_covers_the_true_difference_about_95_times_in_100(chances):
    total, covered = 25, 0
    for three in product(range(total + 1), repeat=3):
        cells = (*three, total - sum(three))
        if cells[3] >= 0 and (gap := paired(*cells)).low <= chances[1] - chances[2] <= gap.high:
            ways = factorial(total) / prod(map(factorial, cells))
            covered += ways * prod(map(pow, chances, cells))
    assert 0.94 < covered < 0.999


def test_arms_that_never_differ_still_have_an_interval():
    gap = paired(10, 0, 0, 10)
    assert gap.low < gap.value == 0 < gap.high


def test_the_p_value_is_exact():
    assert (mcnemar(0, 0), mcnemar(6, 0), mcnemar(1, 9)) == (1, 2 / 64, 22 / 1024)
