"""Whether a figure in a turn is one that the user's material states."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from runtime.protocols.checks.figure_mentions import Amount, Mention, find_mentions
from runtime.protocols.checks.figure_words import DISCOURSE, MEASURES, stem

_SMALL = 12
"""Whole numbers up to this stand all over any text, so their words must agree more closely."""
_ROUNDING = 0.05
_PAGE = re.compile(r"^\[page (\d+)\]\r?$", re.M)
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
    """Whether `known` has this amount of the claim's."""
    return any(
        abs(each.value - amount.value) <= 1e-9 * amount.value
        or (claim.rounded and each.step <= amount.step and rounds_to(each.value, amount))
        for each in known.amounts
    )


def clashes(known: Mention, claim: Mention) -> bool:
    """Whether the two are plainly in different units."""
    one, other = known.unit, claim.unit
    if one.period and other.period and one.period != other.period:
        return True
    return bool(one.name and other.name) and one.measure != other.measure


def shared(known: Mention, claim: Mention) -> int:
    """How many words their sentences share, besides the unit."""
    return len(known.near & claim.near - {claim.unit.noun, stem(claim.unit.measure)})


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
        text, at = self.mention.whole, self.mention.start
        if pages := _PAGE.findall(text, 0, at):
            return f"page {pages[-1]}"
        line = text.count("\n", 0, at) + 1
        return f"line {line}"

    def implies(self, claim: Mention) -> bool:
        """Whether the claim's unit is left unsaid: "41 packages. Of those, 33", or in a table."""
        known, unit = self.mention, claim.unit
        if known.unit.measure or (known.label and unit.measure):
            return False
        if known.spelled:
            return any(each.unit.name == unit.name for each in self.earlier)
        spellings = {stem(word) for word, name in MEASURES.items() if name == unit.measure}
        above = known.whole[max(0, known.start - 1000) : known.start]
        if unit.measure and not unit.measure.isalpha():
            return not known.unit.name and unit.measure in above
        return bool(known.around & (spellings or {unit.noun}))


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
        fitting = (
            each for each in self._stating(claim, amount) if _fits(each, claim, amount, terse)
        )
        return max(fitting, key=lambda each: shared(each.mention, claim), default=None)

    def nearest(self, claim: Mention) -> Stated | None:
        """The figure in the same unit whose sentence is most like the claim's, if one is."""
        alike = [
            e for e in self._figures if claim.unit.name and e.mention.unit.name == claim.unit.name
        ]
        best = max(alike, key=lambda each: shared(each.mention, claim), default=None)
        return best if best and shared(best.mention, claim) >= 2 else None

    def _stating(self, claim: Mention, amount: Amount) -> Iterator[Stated]:
        return (each for each in self._figures if states(each.mention, claim, amount))


def _fits(stated: Stated, claim: Mention, amount: Amount, terse: bool) -> bool:
    """The less that the number and its unit prove, the more words must agree."""
    known, unit, small = stated.mention, claim.unit, _is_small(amount)
    if clashes(known, claim):
        return False
    near = shared(known, claim)
    around = len(known.around & claim.near - {unit.noun, stem(unit.measure)})
    if not unit.name:
        if terse:
            return near >= 1 or not (small or known.label)
        return near >= 2 or (around >= 2 and near >= 1) if small else around >= 1
    if unit.name == known.unit.name or unit.noun in known.unit.words:
        return terse or not small or bool(known.around & claim.around - unit.words)
    if stated.implies(claim):
        return terse or (near >= 1 if small else around >= 1 or not known.unit.name)
    # Another word for the same thing, as "nine migrations" is for "nine moves".
    return not unit.measure and bool(known.unit.noun) and near >= (4 if small else 2)
