"""Find the numbers in a text, each with its unit and the words around it."""

import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from runtime.documents.notation import RAISED_DIGITS
from runtime.protocols.checks import figure_words as english
from runtime.protocols.checks.figure_words import COMMON, MEASURES, is_plural, stem, stems
from runtime.protocols.checks.markup import BLANK, without_notes, without_struck
from runtime.text.markdown import mask_code
from runtime.values.text import stretches

_SCALE = "|".join(english.SCALES)
_SMALL = "|".join(english.SMALL)
_SPELLED = rf"(?:{'|'.join(english.TENS)})(?:-(?:{_SMALL}))?|{_SMALL}"
_INITIALS = "".join(sorted({word[0] for word in (*english.TENS, *english.SMALL, "a")}))
_NUMBER = re.compile(
    # The first line only lets the search skip other words quickly.
    rf"""(?=[$€£¥UEG\d]|\b(?i:[{_INITIALS}]))
    (?P<currency>(?:US)?[$€£¥]\ ?|(?:USD|EUR|GBP)\ )?
    (?: (?:(?P<factor>\d(?:\.\d+)?)\ ?[×x·]\ ?(?=10[\^⁻{RAISED_DIGITS}]))?
        (?P<digits>(?:\d{{1,3}}(?:[,\u202f\u2009]\d{{3}})+(?!\d)|\d+)(?:[.,]\d+)*+)
        (?: (?P<power>⁻?[{RAISED_DIGITS}]++|(?<=\b10)\^-?\d++(?!\.\d))
          | (?P<tens>E[+-]\d\d)\b )?
        (?P<suffix>(?:[kKM]|bn|(?(currency)[mB]|(?!)))(?![A-Za-z]))?
      | \b(?P<spelled>(?i:{_SPELLED}|an?(?=\ (?:{_SCALE})\b)))\b )
    (?P<scales>(?:[ ](?:{_SCALE})\b){{0,2}})""",
    re.X,
)
_DASH = re.compile(r"%?(?:[-–]| – |\s+to\s+|-to-)")
_AND = re.compile(r"%?\s+and\s+")
_SIGN = re.compile(r"\+?(?:\s?(%|per ?cent\b|percentage points?\b|[€£](?!\d))|([x×])(?!\s?\w*\d))")
_NEXT_WORD = re.compile(
    r"\0*+[*_+]{0,3}(?:[-‑]|[ \xa0]?\n?)(?:\0++ ?)?[*_]{0,3}([^\W\d_][^\W_]*)(?![.]\w)"
)
_RATE = re.compile(r"[*_\0]*(?:\s[\s\0]*(?:(?:an?|per|each|every)[\s\0]+)?|\s?/\s?)([a-z]+)")
_WORD_BEFORE = re.compile(r"([^\W_][\w.+]*|[~≈§#])(?:[ \xa0]|(?<=[a-z])\n)?\Z")
_ATTACHED = re.compile(r"(?:[A-Za-z_]|[A-Za-z]\w*[-./]|\d[:/.])\Z")
_CONTINUED = re.compile(r"[:/]\d|[A-Za-z_]|\^\(")
_NOT_PROSE = re.compile(
    r"https?://\S+|\]\([^)\s]*\)|\[(?:page|slide) \d+\]|\b\d{4}-\d\d(?:-\d\d)?\b"
    r"|\(\d\)(?! \|)|^[ \t>#*-]*\d{1,2}(?:\.\d+)*[.)](?=[\s*])",
    re.M,
)
_NOTE_MARK = re.compile(r"\[\^?\d+\]")
_ROW_NUMBER = re.compile(r"^\| \d+(?= \|)", re.M)
_SENTENCE_END = re.compile(r"[.!?][\"”’)*]*\s+(?![a-z])|[。！？]|\n\s*\n|\n(?=\s*[-*#|])")
_CLAUSE_END = re.compile(r"[,;:](?!\d)|[()—]|\s(?:and|but|while|whereas|against|so)\s")
_ROW = re.compile(r"\||\t|\d%?\s+[$€£]?\d[\d,.]*%?(?:\s+\d|\s*\Z)")
_LONGEST = 40
"""Characters, beyond which digits are a key or a checksum."""
_LARGEST = 100
"""The power of ten beyond which all figures are taken for the same."""
_REACH = 300
"""Characters on either side of a figure, beyond which no word is its neighbour."""


class Amount(NamedTuple):
    value: float
    step: float
    """What its last written digit is worth."""


class Unit(NamedTuple):
    measure: str = ""
    """Such as "hour", "%" or "$"."""
    noun: str = ""
    """The stem of what is counted, if it is not a measure."""
    words: frozenset[str] = frozenset()
    """The stems of the whole phrase, as in "nine payment services"."""
    period: str = ""
    """Of a rate, as in "a month"."""

    @property
    def name(self) -> str:
        return self.measure or self.noun

    @property
    def stems(self) -> set[str]:
        """Of each way to write its name."""
        spellings = {stem(word) for word, name in MEASURES.items() if name == self.measure}
        return spellings or {self.noun}


@dataclass(frozen=True)
class Mention:
    """One number, or the two ends of a range, where it stands in `whole`."""

    whole: str
    start: int
    end: int
    """Past its unit."""
    amounts: tuple[Amount, ...]
    unit: Unit
    spelled: bool
    rounded: bool
    """Whether it owns up to being rounded, as "about 300" and "$2M" do."""
    label: bool
    """Whether it looks like a date, a version or part of a name."""

    @property
    def text(self) -> str:
        return " ".join(re.sub(r"[*_]", "", self.whole[self.start : self.end]).split())

    @cached_property
    def row(self) -> tuple[int, int] | None:
        """Its line, if that is a row of a table."""
        start = self.whole.rfind("\n", max(0, self.start - _REACH), self.start) + 1
        end = self.whole.find("\n", self.end, self.end + _REACH)
        line = max(start, self.start - _REACH), self.end + _REACH if end < 0 else end
        return line if _ROW.search(self.whole, *line) else None

    @cached_property
    def sentence(self) -> tuple[int, int]:
        if self.row:
            return self.row
        start, end = max(0, self.start - _REACH), self.end + _REACH
        before = [mark.end() for mark in _SENTENCE_END.finditer(self.whole, start, self.start + 1)]
        after = _SENTENCE_END.search(self.whole, self.end, end)
        return min(max(before, default=start), self.start), after.start() + 1 if after else end

    @property
    def context(self) -> str:
        return " ".join(self.whole[slice(*self.sentence)].split())

    @cached_property
    def clause(self) -> frozenset[str]:
        """The words that say what it is of."""
        start, end = self.sentence
        before = [mark.end() for mark in _CLAUSE_END.finditer(self.whole, start, self.start)]
        after = _CLAUSE_END.search(self.whole, self.end, end)
        return stems(self.whole[max(before, default=start) : after.start() if after else end])

    @cached_property
    def near(self) -> frozenset[str]:
        """The words of its sentence."""
        return stems(self.context)

    @cached_property
    def around(self) -> frozenset[str]:
        """Those of the sentences beside it too, and of a heading just above."""
        return stems(self.whole[max(0, self.start - _REACH) : self.end + _REACH // 2])


def find_mentions(text: str, *, code: bool = False) -> list[Mention]:
    """With `code`, also those in code, which a source may state and a turn does not claim."""
    return [mention for several in by_stretch(text, code=code) for mention in several]


def by_stretch(text: str, *, code: bool) -> Iterator[list[Mention]]:
    offset = 0
    for stretch in stretches(text if code else mask_code(text)):
        prose = _NOT_PROSE.sub(lambda m: " " * len(m[0]), without_struck(stretch))
        prose = _NOTE_MARK.sub(lambda m: BLANK * len(m[0]), without_notes(prose))
        if text.startswith("[sheet "):
            prose = _ROW_NUMBER.sub(lambda m: " " * len(m[0]), prose)
        yield [_mention(text, offset, prose, numbers) for numbers in _grouped(prose)]
        offset += len(stretch)


def _grouped(text: str) -> Iterator[list[re.Match[str]]]:
    """Each number alone, or with the other end of its range."""
    held: list[re.Match[str]] = []
    for number in _NUMBER.finditer(text):
        if len(number[0]) > _LONGEST:
            continue
        if len(held) == 1 and _is_range(text, held[0], number):
            held.append(number)
            continue
        if held:
            yield held
        attached = _ATTACHED.search(text, max(0, number.start() - 24), number.start())
        held = [] if attached and not number["currency"] else [number]
    if held:
        yield held


def _is_range(text: str, low: re.Match[str], high: re.Match[str]) -> bool:
    gap = low.end(), high.start()
    if _AND.fullmatch(text, *gap):
        return text.endswith(("between ", "Between "), 0, low.start())
    return bool(_DASH.fullmatch(text, *gap))


def _mention(whole: str, offset: int, text: str, numbers: list[re.Match[str]]) -> Mention:
    """`numbers` were found in `text`, which is the prose of `whole` from `offset` on."""
    first, last = numbers[0], numbers[-1]
    amounts = [_amount(number, _scale(number)) for number in numbers]
    # In "$40–60k", the suffix is of both ends.
    if _scale(first) == 1 and (shared := _amount(first, _scale(last))).value <= amounts[-1].value:
        amounts[0] = shared
    currency = (first["currency"] or "").strip().lower().replace("us$", "$")
    unit, end = _unit(text, last.end(), MEASURES.get(currency, ""))
    before = _WORD_BEFORE.search(text, max(0, first.start() - 24), first.start())
    word = before[1] if before else ""
    wrapped = before is not None and before[0].endswith("\n")
    return Mention(
        whole,
        offset + first.start(),
        offset + end,
        tuple(amounts),
        unit,
        spelled=bool(first["spelled"]),
        rounded=word.lower() in english.HEDGES or _scale(last) > 1,
        label=_is_label(text, numbers, "" if wrapped else word, unit),
    )


def _scale(number: re.Match[str]) -> float:
    scale = english.SUFFIXES.get(number["suffix"], 1)
    for word in number["scales"].split():
        scale *= english.SCALES[word]
    return scale


def _amount(number: re.Match[str], scale: float) -> Amount:
    if number["spelled"]:
        parts = number["spelled"].lower().split("-")
        return Amount(
            scale * sum(english.TENS.get(p, english.SMALL.get(p, 1)) for p in parts), scale
        )
    digits = re.sub(r"[,\u202f\u2009](?=\d{3}(?!\d))", "", number["digits"])
    if digits.count(".") + digits.count(",") > 1:  # Dots between thousands, or a version.
        digits = digits.replace(".", "")
    whole, _, fraction = digits.replace(",", ".", 1).replace(",", "").partition(".")
    value = float(f"{whole}.{fraction}")
    if number["power"]:
        power = _power(value, number["power"])
        if not number["factor"]:
            return Amount(power * scale, scale * (power if value == 10 else min(power, 1)))
        value, fraction = float(number["factor"]), number["factor"].partition(".")[2]
        scale *= power
    elif number["tens"]:
        scale *= 10.0 ** int(number["tens"][1:])
    return Amount(value * scale, scale * 0.1 ** len(fraction))


def _power(base: float, written: str) -> float:
    """Kept within what a float can hold, and can be divided by."""
    exponent = int(unicodedata.normalize("NFKC", written).lstrip("^").replace("−", "-"))
    most = _LARGEST / (abs(math.log10(base or 1)) or 1)
    return math.pow(base or 1, max(-most, min(exponent, most)))


def _unit(text: str, at: int, currency: str) -> tuple[Unit, int]:
    """The unit of the number that ends at `at`, and where it ends."""
    if currency:
        return Unit(currency, period=_period(text, at)), at
    if sign := _SIGN.match(text, at):
        measure = MEASURES.get(sign[1] or sign[2], "%")
        return Unit(measure, period=_period(text, sign.end())), sign.end()
    words: list[str] = []
    end = at
    while len(words) < 4 and (found := _NEXT_WORD.match(text, end)):
        word, hyphened = found[1].lower(), found[0][0] in "-‑"
        if word in COMMON or word in english.SMALL or (word == "x" and found[0] != "x"):
            break
        words.append(stem(word))
        end, phrase = found.end(), frozenset(words)
        if word in MEASURES and (len(words) == 1 or hyphened or is_plural(word)):
            return Unit(MEASURES[word], "", phrase, _period(text, end)), end
        # "A 20-service trial" counts services.
        if is_plural(word) or (hyphened and len(words) == 1):
            return Unit("", words[-1], phrase, _period(text, end)), end
    return Unit(words=frozenset(words)), at


def _period(text: str, at: int) -> str:
    rate = _RATE.match(text, at)
    period = english.PERIODS.get(rate[1]) or MEASURES.get(rate[1], "") if rate else ""
    return period if period in english.PERIODS.values() else ""


def _is_label(text: str, numbers: list[re.Match[str]], before: str, unit: Unit) -> bool:
    first, last = numbers[0], numbers[-1]
    digits, after = first["digits"] or "", _NEXT_WORD.match(text, last.end())
    is_year = bool(re.fullmatch(r"(?:19|20)\d\d", digits))
    if unit.measure:
        # "The 2026 fiscal year" and "the 1990s" measure nothing.
        return is_year and not first["currency"] and (len(unit.words) > 1 or unit.words == {"s"})
    if _scale(last) > 1 or last["power"] or last["tens"]:
        return False
    if _CONTINUED.match(text, last.end()) or (after and after[1] in english.MONTHS):
        return True
    if before in ("§", "#") or before.lower().rstrip(".") in english.LABELS:
        # A sentence may end in such a word, and a count may follow one.
        return not (unit.noun and first["spelled"]) and (before[-1] != "." or len(before) < 4)
    if not digits:
        return False
    named = before[:1].isupper() and before.lower() not in COMMON and not before.endswith(".")
    if is_year or digits.count(".") > 1 or ("." in digits and (named or not unit.noun)):
        return True
    opens = re.search(
        r"(?:\A|[.!?:\n])[\s*#>-]*\S+ \Z", text[max(0, first.start() - 40) : first.start()]
    )
    # A sentence's first word has a capital whatever it is, as in "Fix 35 services".
    return named and not (opens and unit.noun and not before.isupper())
