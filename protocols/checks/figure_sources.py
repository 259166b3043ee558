"""Whether a figure in a turn is one that the user's material states."""

import math
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice, starmap
from typing import NamedTuple

from runtime.protocols.checks.figure_mentions import (
    Amount,
    Mention,
    Unit,
    by_stretch,
    find_mentions,
)
from runtime.protocols.checks.figure_words import DISCOURSE, stem, stems
from runtime.protocols.checks.quotes import Sources, place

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
    earlier: list[str]
    """What the few before it count, which it may leave unsaid."""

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
        if unit.noun in self.earlier:
            return True
        return not (known.spelled or known.unit.noun) and unit.noun in known.near


class _Index:
    """The figures of one stretch. There may be millions in all, so they are held as numbers."""

    def __init__(self, whole: str, mentions: Sequence[Mention]) -> None:
        self._whole = whole
        self._starts = array("q", (mention.start for mention in mentions))
        self._ends = array("q", (mention.end for mention in mentions))
        forms = [(m.unit, m.spelled, m.rounded, m.label) for m in mentions]
        distinct = {form: form for form in forms}
        self._forms = [distinct[form] for form in forms]
        amounts = [(amount, n) for n, each in enumerate(mentions) for amount in each.amounts]
        self._values = array("d", (amount.value for amount, _ in amounts))
        self._steps = array("d", (amount.step for amount, _ in amounts))
        self._owners = array("i", (number for _, number in amounts))
        self._ascending = array("i", sorted(range(len(amounts)), key=self._values.__getitem__))
        self.by_unit: dict[str, array[int]] = {}
        for number, mention in enumerate(mentions):
            if name := mention.unit.name:
                self.by_unit.setdefault(name, array("i")).append(number)
        self.nouns = {mention.unit.noun for mention in mentions}

    def between(self, low: float, high: float) -> list[int]:
        """The numbers of the figures that have such an amount."""
        start, end = (
            bisect_left(self._ascending, bound, key=self._values.__getitem__)
            for bound in (low, high)
        )
        return sorted({self._owners[at] for at in self._ascending[start:end]})

    def stated(self, source: str, number: int) -> Stated:
        start, (unit, spelled, rounded, label) = self._starts[number], self._forms[number]
        own = range(bisect_left(self._owners, number), bisect_left(self._owners, number + 1))
        amounts = tuple(Amount(self._values[at], self._steps[at]) for at in own)
        end = self._ends[number]
        mention = Mention(self._whole, start, end, amounts, unit, spelled, rounded, label)
        first = max(bisect_left(self._starts, start - 200), number - 6)
        return Stated(source, mention, [form[0].noun for form in self._forms[first:number]])


_remembering = lru_cache(maxsize=2 * _MAX_PLACES)


def _indexes(text: str) -> list[_Index]:
    return [_Index(text, found) for found in by_stretch(text, code=True) if found]


class Material:
    """The figures in what the user handed over, and in what tools returned.

    A text is read when a figure is first looked for, and only once for the same `sources`.
    """

    def __init__(self, texts: Iterable[tuple[str, str]], sources: Sources | None = None) -> None:
        self._texts, self._sources = list(texts), sources or Sources()
        # A mention keeps the words around it, which cost far more to find than it does.
        self._stated = self._sources.once(_remembering, _Index.stated)

    def _indexes(self) -> Iterator[tuple[str, _Index]]:
        # No cached_property: before Python 3.12, it would lock every other debate out meanwhile.
        once = self._sources.once
        return ((name, index) for name, text in self._texts for index in once(_indexes, text))

    def _figures(self, choose: Callable[[_Index], Iterable[int]]) -> Iterator[Stated]:
        chosen = ((index, name, n) for name, index in self._indexes() for n in choose(index))
        return starmap(self._stated, islice(chosen, _MAX_PLACES))

    def _counts(self, noun: str) -> bool:
        return noun not in _DISCOURSE and any(noun in index.nouns for _, index in self._indexes())

    def needs_origin(self, claim: Mention) -> bool:
        """Not a date or a name, nor a text's own count of "three reasons" or "the two"."""
        most, unit = max(amount.value for amount in claim.amounts), claim.unit
        if claim.label or (claim.spelled and most <= 1):
            return False
        if unit.measure or most > 10:
            return True
        return self._counts(unit.noun) if unit.noun else most > 3

    def find(self, claim: Mention, amount: Amount, *, terse: bool = False) -> Stated | None:
        """The likeliest place. A `terse` claim, such as an operand, has no sentence around it."""
        reach = max(amount.step, 2 * _ROUNDING * amount.value) if claim.rounded else 1e-6
        close = self._figures(
            lambda index: index.between(amount.value - reach, amount.value + reach)
        )
        fitting = [
            each
            for each in close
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
            for each in self._figures(lambda index: index.by_unit.get(claim.unit.name, ()))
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
