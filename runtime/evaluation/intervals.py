"""95% intervals for shares, and for the difference between two shares of the same items."""

from math import comb, sqrt
from statistics import NormalDist

from msgspec import Struct

_Z = NormalDist().inv_cdf(0.975)


class Interval(Struct, frozen=True):
    value: float
    low: float
    high: float


def wilson(count: int, total: int) -> Interval:
    centre = (count + _Z**2 / 2) / (total + _Z**2)
    half = _Z * sqrt(count * (total - count) / total + _Z**2 / 4) / (total + _Z**2)
    return Interval(
        count / total, centre - half if count else 0.0, centre + half if count < total else 1.0
    )


def paired(both: int, first: int, second: int, neither: int) -> Interval:
    """The first share less the second, by Newcombe's score method for paired data.

    `first` and `second` count the items that only that one got. Unlike a normal approximation,
    it does not shrink to a point when the two never differ.
    """
    total = both + first + second + neither
    a, b = wilson(both + first, total), wilson(both + second, total)
    margins = (both + first) * (second + neither) * (both + second) * (first + neither)
    cross: float = both * neither - first * second
    if cross > 0:
        cross = max(cross - total / 2, 0)
    correlation = cross / sqrt(margins) if margins else 0.0

    def joined(x: float, y: float) -> float:
        return sqrt(max(0.0, x * x - 2 * correlation * x * y + y * y))

    value = (first - second) / total
    return Interval(
        value,
        value - joined(a.value - a.low, b.high - b.value),
        value + joined(a.high - a.value, b.value - b.low),
    )


def mcnemar(first: int, second: int) -> float:
    """The exact two-sided p-value of so uneven a split of the items on which two differ."""
    differing = first + second
    tail = sum(comb(differing, k) for k in range(min(first, second) + 1))
    return min(1.0, 2 * tail / (1 << differing))
