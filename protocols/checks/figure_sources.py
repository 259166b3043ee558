"""Whether a figure in a turn is one that the user's material states."""

import math
from bisect import bisect_left
from collections.abc import Iterable
from typing import NamedTuple

from runtime.protocols.checks.figure_mentions import Amount, Mention, Unit, find_mentions
from runtime.protocols.checks.figure_words import DISCOURSE, stem, stems
from runtime.protocols.checks.quotes import place

_SMALL = 12
"""Whole numbers up to this stand all over any text, so their words must agree more closely."""
_ROUNDING = 0.05
_MAX_PLACES = 2000
"""Places examined for one figure, so that a table of data stays cheap."""
_TABLE = 3000
"""Characters above a cell in which its column's heading is looked for."""
_DISCOURSE = frozenset(map(stem, DISCOURSE))


def rounds_to(exact: float, written: Amount) -> bool:
    """Whether `written` is `exact` to its last digit, or to its last but zeros if that is close."""
    step = written.step
    while (
        written.value and round(written.value / written.step) % round(10 * step / written.step) == 0
    ):
        step *= 10
    slack = max(written.step / 2, min(step / 2, abs(exact) * _ROUNDING))
    return abs(written.value - exact) <= slack * (1 + 1e-9)


def states(known: Mention, claim: Mention, amount: Amount) -> bool:
    """Whether `known` has this amount of the claim's. A range cannot borrow an end of another."""
    if len(known.amounts) == len(claim.amounts) == 2:
        return all(
            _equal(one, other, claim)
            for one, other in zip(known.amounts, claim.amounts, strict=True)
        )
    return any(_equal(each, amount, claim) for each in known.amounts)


def _equal(known: Amount, claimed: Amount, claim: Mention) -> bool:
    if claim.rounded and known.step <= claimed.step:
        return rounds_to(known.value, claimed)
    return math.isclose(known.value, claimed.value)


def clashes(known: Mention, claim: Mention) -> bool:
    """Whether the two are plainly in different units."""
    one, other = known.unit, claim.unit
    if one.period and other.period and one.period != other.period:
        return True
    return bool(one.name and other.name) and one.measure != other.measure


def shared(known: Mention, claim: Mention) -> int:
    """How many words their sentences share, besides the unit."""
    return len(known.near & claim.near - claim.unit.stems)


def likeness(known: Mention, claim: Mention) -> int:
    """How far the known one is of what the claim is of. A word in its own clause counts twice."""
    words = claim.clause - claim.unit.stems
    return len(words & known.clause) + len(words & known.near)


def _is_small(amount: Amount) -> bool:
    return amount.step == 1 and amount.value <= _SMALL


class Stated(NamedTuple):
    """A figure in the material."""

    source: str
    mention: Mention
    earlier: list[Mention]
    """The few before it, whose unit it may leave unsaid."""

    @property
    def place(self) -> str:
        return place(self.mention.whole, self.mention.start)

    def implies(self, unit: Unit) -> bool:
        """Whether this unit is left unsaid: in a table, or in "41 packages. Of those, 33"."""
        known = self.mention
        if known.unit.measure:
            return False
        if known.row:
            above = known.whole[max(0, known.start - _TABLE) : known.start]
            sign = not unit.name.isalpha() and unit.name in above
            return sign or bool(stems(above) & unit.stems)
        # In "33 publish wheels", what looks like a unit is the rest of the sentence.
        if known.label or (known.unit.noun and len(known.unit.words) == 1):
            return False
        if unit.measure:
            return not known.unit.noun and not known.spelled and bool(known.near & unit.stems)
        if any(each.unit.noun == unit.noun for each in self.earlier):
            return True
        return not (known.spelled or known.unit.noun) and unit.noun in known.near


class Material:
    """The figures in what the user handed over, and in what tools returned."""

    def __init__(self, texts: Iterable[tuple[str, str]]) -> None:
        self._figures: list[Stated] = []
        for source, text in texts:
            found = find_mentions(text, code=True)
            starts = [mention.start for mention in found]
            for index, mention in enumerate(found):
                first = max(bisect_left(starts, mention.start - 200), index - 6)
                self._figures.append(Stated(source, mention, found[first:index]))
        self._values = sorted(
            (amount.value, index)
            for index, each in enumerate(self._figures)
            for amount in each.mention.amounts
        )
        self._by_unit: dict[str, list[Stated]] = {}
        for each in self._figures:
            if each.mention.unit.name:
                self._by_unit.setdefault(each.mention.unit.name, []).append(each)
        self._counted = {each.mention.unit.noun for each in self._figures} - _DISCOURSE - {""}

    def needs_origin(self, claim: Mention) -> bool:
        """Not a date or a name, nor a text's own count of "three reasons" or "the two"."""
        most, unit = max(amount.value for amount in claim.amounts), claim.unit
        if claim.label or (claim.spelled and most <= 1):
            return False
        if unit.measure or most > 10:
            return True
        return unit.noun in self._counted if unit.noun else most > 3

    def find(self, claim: Mention, amount: Amount, *, terse: bool = False) -> Stated | None:
        """The likeliest place. A `terse` claim, such as an operand, has no sentence around it."""
        reach = max(amount.step, 2 * _ROUNDING * amount.value) if claim.rounded else 1e-6
        low, high = (bisect_left(self._values, (amount.value + by,)) for by in (-reach, reach))
        close = sorted({index for _, index in self._values[low:high]})[:_MAX_PLACES]
        fitting = [
            each
            for each in (self._figures[index] for index in close)
            if states(each.mention, claim, amount) and _fits(each, claim, amount, terse)
        ]
        if not fitting:
            return None
        best = max(fitting, key=lambda e: (likeness(e.mention, claim), shared(e.mention, claim)))
        # A figure that many sentences mention, such as a total, must not lose to each of them.
        clearly = 2 * likeness(best.mention, claim) + (3 if _is_small(amount) else 6)
        return best if terse or not self.rival(claim, clearly) else None

    def rival(self, claim: Mention, least: int) -> Stated | None:
        """Another figure that the material gives for what the claim is of."""
        told = {amount.value for each in find_mentions(claim.context) for amount in each.amounts}
        others = (
            each
            for each in self._by_unit.get(claim.unit.name, [])[:_MAX_PLACES]
            if each.mention.amounts[0].value not in told and likeness(each.mention, claim) >= least
        )
        return max(others, key=lambda each: likeness(each.mention, claim), default=None)


def _fits(stated: Stated, claim: Mention, amount: Amount, terse: bool) -> bool:
    """The less that the number and its unit prove, the more words must agree."""
    known, unit, small = stated.mention, claim.unit, _is_small(amount)
    if clashes(known, claim):
        return False
    near = shared(known, claim)
    around = len(known.around & claim.near - unit.stems)
    if not unit.name:
        if terse:
            return near >= 1 or not (small or known.label)
        # The unit may stand elsewhere in the sentence, as in "three doctors, out of seven".
        named = bool(known.unit.stems & claim.near)
        if known.unit.measure and not known.unit.stems & claim.around:
            return likeness(known, claim) >= 2
        return named or (likeness(known, claim) >= 2 if small else near >= 1 or around >= 2)
    if unit.name == known.unit.name or unit.noun in known.unit.words:
        return terse or not small or around >= 1
    if stated.implies(unit):
        if known.row:
            return terse or bool(known.near & claim.around - unit.stems)
        return terse or not small or near >= 1
    # Another word for the same thing, as "nine migrations" is for "nine moves".
    return bool(unit.noun and known.unit.noun) and likeness(known, claim) >= (6 if small else 4)
