"""Decide when two typed answers are the same, and count them."""

import re
import unicodedata
from collections.abc import Mapping
from decimal import Decimal

from msgspec import Struct

from runtime.text.quotation_marks import MARKS

_SURROUNDING = f" .,;:!?¿¡。、؟…*_`()[]{MARKS}"
# Full-width forms only: NFKC would also turn 10² into 102.
_FOLDED = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans("−–‐‑’", "----'")
_THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:,\d{3})++(?!,?\d)")
_NUMBER = re.compile(r"[+-]?(?:\d++(?:\.\d++)?|\.\d++)(?:e[+-]?\d{1,3})?")
_TRUTH = {"true": "yes", "false": "no"}


def canonical(answer: object) -> str:
    """Reduce an answer to a form that is equal for two ways of writing the same thing."""
    if isinstance(answer, Mapping):
        return "; ".join(sorted(f"{canonical(k)}: {canonical(v)}" for k, v in answer.items()))
    if isinstance(answer, list | tuple):
        return ", ".join(map(canonical, answer))
    whole = unicodedata.normalize("NFC", _written(answer).translate(_FOLDED).casefold())
    whole = " ".join(whole.split())
    text = whole.lstrip(_SURROUNDING)
    if text[:1].isdigit() and whole.removesuffix(text).endswith(".") and ".." not in whole:
        text = "." + text
    text = _THOUSANDS.sub(lambda number: number[0].replace(",", ""), text.rstrip(_SURROUNDING))
    if _NUMBER.fullmatch(text):
        digits = format(Decimal(text), "f")
        digits = digits.rstrip("0").rstrip(".") if "." in digits else digits
        return "0" if digits == "-0" else digits
    return _TRUTH.get(text, text) or whole


def _written(answer: object) -> str:
    if isinstance(answer, list | tuple):
        return ", ".join(map(_written, answer))
    if isinstance(answer, bool):
        return str(answer).lower()
    return "" if answer is None else str(answer).strip()


class Group(Struct, frozen=True):
    """The seats that gave one answer, which stands as the first of them wrote it."""

    answer: str
    seats: tuple[str, ...]


class Tally(Struct, frozen=True):
    """Answers by group: the largest first, and equal ones in the order first seen."""

    groups: tuple[Group, ...]

    @property
    def winner(self) -> str | None:
        """The answer with the most votes; None on a tie or with no votes."""
        return self.groups[0].answer if self.groups and not self.tied else None

    @property
    def top(self) -> int:
        return len(self.groups[0].seats) if self.groups else 0

    @property
    def total(self) -> int:
        return sum(len(group.seats) for group in self.groups)

    @property
    def tied(self) -> bool:
        return len(self.groups) > 1 and len(self.groups[1].seats) == self.top

    @property
    def unanimous(self) -> bool:
        return len(self.groups) == 1


def tally(answers: Mapping[str, object]) -> Tally:
    """Group seats by answer. A null or blank answer is not a vote."""
    voters: dict[str, list[str]] = {}
    for seat, answer in answers.items():
        if key := canonical(answer):
            voters.setdefault(key, []).append(seat)
    ranked = sorted(voters.values(), key=len, reverse=True)
    return Tally(tuple(Group(_written(answers[seats[0]]), tuple(seats)) for seats in ranked))
