"""Decide when two typed answers are the same, and count them."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from decimal import Decimal

from msgspec import Struct

from runtime.protocols.results.quantities import quantity
from runtime.text.quotation_marks import MARKS

# The full stops of ".5" and ".NET" stay, and "!" after a digit is a factorial.
_PUNCTUATION = re.compile(r"\A(?:[ ,;:¿¡…]|\.{2,}|\.(?!\w))+|(?:[ .,;:?。、؟।…]|(?<!\d)!)+\Z")
_WRAPPED = re.compile(
    rf"\*(?=.*\w)(.+)\*|`(.+)`|[{MARKS}](.+)[{MARKS}]|\$([^$]+)\$|\\boxed\{{(.+)\}}"
)
_BRACKETED = re.compile(r"\(([^()\[\]]+)\)|\[([^()\[\]]+)\]")
_LETTERED = re.compile(
    r"(?:(?:option|choice|answer):? )?(?:\((?=.\)))?(?P<letter>[a-z])"
    r"(?:\)?|(?:\)[.:]? |[.:] | [-—] | (?=\())(?P<text>.+))"
)
_QUALIFIED = re.compile(r"\([a-z]\)|\b(?:or|and) [a-z]\b|\A(?:or|and|is|isn't)\b")
_NEGATION = re.compile(r"\b(?:not|no|never|neither)\b|n't\b")
# Full-width forms only: NFKC would also turn 10² into 102.
_FOLDED = (
    {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}
    | {ord(a): b for a, b in zip("−–‐‑’⁄İ", "----'/i", strict=True)}
    | {ord(a): " " + unicodedata.normalize("NFKC", a).replace("⁄", "/") for a in "½⅓⅔¼¾⅛⅜⅝⅞"}
    | dict.fromkeys(map(ord, "\xad\u200b\u200e\u200f\ufe0f\ufeff"), "")
)
# Spelled out before case is folded: 5 mW is not 5 MW, 10 Mb is not 10 MB, and 5M is not 5m.
_MILLI = re.compile(r"(?<![^\d ])m(?=(?:Wh?|Hz|Pa|J|V|Ω)\b)")
_BITS = re.compile(r"(?<![^\d ])([KMGT]b)(?=(?:ps)?\b)")
_MILLION = re.compile(r"(?<=\d)M\b")
_THIN_SPACE = re.compile(r"(?<=\d)[\xa0\u2009\u202f](?=\d{3}\b)")
_THOUSANDS = re.compile(r"(?<![\d.,])[1-9](?:\d{0,2}(?:,\d{3})++|\d?(?:,\d\d)+,\d{3})(?!,?\d)")
_SPACED_SIGN = re.compile(r" ?([+*/=<>^]|(?<!\d),|,(?! ?\d)) ?")
# A code such as 0011 or 02134 is no number.
_NUMBER = re.compile(r"(?!0\d{3})[+-]?(?:\d++(?:\.\d++)?|\.\d++)(?:e[+-]?\d{1,3})?")
_TRUTH = {"true": "yes", "false": "no"}


def canonical(answer: object) -> str:
    """Reduce an answer to a form that is equal for two ways of writing the same thing."""
    if isinstance(answer, Mapping):
        return "; ".join(sorted(f"{canonical(k)}: {canonical(v)}" for k, v in answer.items()))
    if isinstance(answer, list | tuple):
        return ", ".join(map(canonical, answer))
    whole = _THIN_SPACE.sub(",", _written(answer).translate(_FOLDED))
    whole = _BITS.sub(r"\1it", _MILLI.sub("milli", _MILLION.sub(" million", whole)))
    whole = " ".join(unicodedata.normalize("NFC", whole.casefold()).split())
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
            inner = "".join(wrapped.groups("")).strip()
        elif (pair := _BRACKETED.fullmatch(inner)) and re.search(r"\w", inner):
            held = pair[1] or pair[2]
            # (0, 1) is not [0, 1], and [1,200] is not [1200].
            inner = re.sub(" ?, ?", ", ", inner) if "," in held else held.strip()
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


def match(answer: object, options: Sequence[str]) -> str | None:
    """The one option that `answer` means, if there is just one."""
    found = [option for option in options if canonical(option) == canonical(answer)]
    found = found or [option for option in options if same(option, answer)]
    return found[0] if len(found) == 1 else None


def alike(one: object, other: object) -> bool:
    """Whether one may be a longer way to write the other, as "Postgres 16" is of "Postgres"."""
    first, second = canonical(one), canonical(other)
    short, long = sorted(({*re.findall(r"-?\w+(?:\.\d+)?", t)} for t in (first, second)), key=len)
    negated = {bool(_NEGATION.search(text)) for text in (first, second)}
    return bool(short) and short <= long and len(negated) == 1


def _keys(answers: list[object]) -> list[tuple[str, str]]:
    """A letter alone, or words alone, join the one answer that has both."""
    choices = list(map(lettered, answers))
    meanings = _meanings([text for _, text in choices])
    keys = [(letter, meanings[text]) for letter, text in choices]

    def completed(letter: str, text: str) -> tuple[str, str]:
        both = {key for key in keys if all(key) and (key[0] == letter or key[1] == text)}
        return both.pop() if len(both) == 1 and not (letter and text) else (letter, text)

    return [completed(*key) for key in keys]


def _meanings(texts: list[str]) -> dict[str, str]:
    """An amount stands for its value. One without a unit takes the only unit given."""
    meanings = {text: _SPACED_SIGN.sub(r"\1", text) for text in texts}
    amounts = {text: amount for text in texts if (amount := quantity(text))}
    for text, (value, unit) in amounts.items():
        units = {other.unit for other in amounts.values() if other.value == value and other.unit}
        meanings[text] = f"{value} {units.pop() if len(units) == 1 else unit}"
    return meanings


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
