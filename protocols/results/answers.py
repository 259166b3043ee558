"""Decide when two typed answers are the same, and count them."""

import re
import unicodedata
from collections.abc import Mapping
from decimal import Decimal

from msgspec import Struct

from runtime.text.quotation_marks import MARKS

# A full stop before a digit is a decimal point, and "!" after one is a factorial.
_PUNCTUATION = re.compile(r"\A(?:[ ,;:¿¡…]|\.{2,}|\.(?!\d))+|(?:[ .,;:?。、؟…]|(?<!\d)!)+\Z")
_WRAPPED = re.compile(rf"([*_`]+)(?P<marked>.+)\1|[{MARKS}](?P<quoted>.+)[{MARKS}]")
_BRACKETED = re.compile(r"\(([^()\[\]]+)\)|\[([^()\[\]]+)\]")
_LETTERED = re.compile(
    r"(?:(?:option|choice|answer):? )?(?:\((?=.\)))?(?P<letter>[a-z])"
    r"(?:\)?|(?:\)[.:]? |[.:] | [-—] | (?=\())(?P<text>.+))"
)
_QUALIFIED = re.compile(r"\([a-z]\)|\b(?:or|and) [a-z]\b|\A(?:or|and|is|isn't)\b")
_NEGATION = re.compile(r"\b(?:not|no|never|neither)\b|n't\b")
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
    text = _THOUSANDS.sub(lambda number: number[0].replace(",", ""), _bare(whole))
    if not re.search(r"\w", text):
        return text.replace(" ", "")
    if _NUMBER.fullmatch(text):
        digits = format(Decimal(text), "f")
        digits = digits.rstrip("0").rstrip(".") if "." in digits else digits
        return "0" if digits == "-0" else digits
    return _TRUTH.get(text, text)


def _bare(text: str) -> str:
    """Without the punctuation and emphasis around it. Brackets that mean something stay."""
    while True:
        if re.search(r"\w", text):
            inner = _PUNCTUATION.sub("", text)
        else:  # The symbols are the answer.
            inner = re.sub(r"(?<=[^.])\.\Z", "", text)
        if wrapped := _WRAPPED.fullmatch(inner):
            inner = (wrapped["marked"] or wrapped["quoted"]).strip()
        elif (pair := _BRACKETED.fullmatch(inner)) and re.search(r"\w", inner):
            held = pair[1] or pair[2]
            # (0, 1) is not [0, 1].
            listed = "," in _THOUSANDS.sub("", held)
            inner = re.sub(" ?, ?", ", ", inner) if listed else held.strip()
        if inner == text:
            return text
        text = inner


def lettered(answer: object) -> tuple[str, str]:
    """The letter and the words of a choice such as "(B) Tuesday". Either may be empty."""
    text = canonical(answer)
    found = _LETTERED.fullmatch(text.replace("**", ""))
    if not found or _QUALIFIED.search(found["text"] or ""):
        return "", text
    return found["letter"], canonical(found["text"])


def same(one: object, other: object) -> bool:
    """Whether a tally of these two would count one answer."""
    return len(set(_keys([one, other]))) == 1


def alike(one: object, other: object) -> bool:
    """Whether one may be a longer way to write the other, as "Postgres 16" is of "Postgres"."""
    first, second = canonical(one), canonical(other)
    short, long = sorted(({*re.findall(r"-?\w+(?:\.\d+)?", t)} for t in (first, second)), key=len)
    negated = {bool(_NEGATION.search(text)) for text in (first, second)}
    return bool(short) and short <= long and len(negated) == 1


def _keys(answers: list[object]) -> list[tuple[str, str]]:
    """A letter alone, or words alone, join the one answer that has both."""
    keys = list(map(lettered, answers))

    def completed(letter: str, text: str) -> tuple[str, str]:
        both = {key for key in keys if all(key) and (key[0] == letter or key[1] == text)}
        return both.pop() if len(both) == 1 and not (letter and text) else (letter, text)

    return [completed(*key) for key in keys]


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

    @property
    def unsure(self) -> tuple[str, ...]:
        """Answers that were counted apart, but may be one, and as one would change the outcome."""
        for group in self.groups:
            like = [other for other in self.groups if alike(group.answer, other.answer)]
            leads = not self.tied and self.groups[0] in like
            if len(like) > 1 and not leads and sum(len(g.seats) for g in like) >= self.top:
                return tuple(each.answer for each in like)
        return ()


def tally(answers: Mapping[str, object]) -> Tally:
    """Group seats by answer. A null or blank answer is not a vote."""
    voters: dict[tuple[str, str], list[str]] = {}
    for seat, key in zip(answers, _keys(list(answers.values())), strict=True):
        if any(key):
            voters.setdefault(key, []).append(seat)
    ranked = sorted(voters.values(), key=len, reverse=True)
    return Tally(tuple(Group(_written(answers[seats[0]]), tuple(seats)) for seats in ranked))
