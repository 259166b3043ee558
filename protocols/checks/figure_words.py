"""The English that finding a figure needs: numbers, units, and words that say nothing."""

import re

from runtime.protocols.checks.markup import without_notes, without_struck


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
_TEENS = "fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
SMALL = {word: value for value, word in enumerate(f"{_UNITS} {_TEENS}".split())}
TENS = {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
SCALES = {"dozen": 12, "hundred": 100, "thousand": 1e3, "million": 1e6, "billion": 1e9}
SUFFIXES = {"k": 1e3, "K": 1e3, "m": 1e6, "M": 1e6, "bn": 1e9, "B": 1e9}

_SPELLINGS = {
    "%": "% percent pct pp",
    "$": "$ usd dollar dollars",
    "€": "€ eur euro euros",
    "£": "£ gbp pound pounds",
    "¥": "¥ jpy yen",
    "times": "x × times fold",
    "µs": "µs microsecond microseconds",
    "ms": "ms millisecond milliseconds",
    "second": "s sec secs second seconds",
    "minute": "min mins minute minutes",
    "hour": "h hr hrs hour hours",
    "day": "day days",
    "week": "wk wks week weeks",
    "month": "mo month months",
    "quarter": "quarter quarters",
    "year": "yr yrs year years",
    "kB": "kb kib kilobyte kilobytes",
    "MB": "mb mib megabyte megabytes",
    "GB": "gb gib gigabyte gigabytes",
    "TB": "tb tib terabyte terabytes",
    "km": "km kilometre kilometres kilometer kilometers",
    "kg": "kg kilogram kilograms",
}
MEASURES = {word: unit for unit, spellings in _SPELLINGS.items() for word in spellings.split()}
"""Each spelling of a unit of measure. Any other unit is a thing that is counted."""

PERIODS = {"hourly": "hour", "daily": "day", "weekly": "week", "monthly": "month"} | dict.fromkeys(
    ("yearly", "annually", "annum"), "year"
)

MONTHS = _words(
    "January February March April May June July August September October November December "
    "Jan Feb Mar Apr Jun Jul Aug Sep Sept Oct Nov Dec"
)

LABELS = _words(
    "page pages p pp line lines section sections chapter step steps phase stage tier level week "
    "weeks day days month months year round option case item point action reason figure table "
    "version versions v release port issue no number priority wave sprint thread rule appendix "
    "slide slides sheet row clause footnote"
)
"""A number that follows one of these names something, and measures nothing."""

DISCOURSE = _words(
    "reason option point way thing step question seat debater judge case objection round position "
    "paper side condition risk argument part claim idea view plan alternative choice approach "
    "change action finding fact assumption estimate figure document source caveat correction "
    "concern gap problem unknown check test trigger criteria stage phase path answer other"
)
"""What a text counts in itself, as in "three reasons"."""

HEDGES = _words(
    "about around roughly approximately nearly almost some circa over under than near ~ ≈"
)

COMMON = _words(
    "a an the this that these those it its they them their we us our you your he she his her i my "
    "of in on at to for from by with without into onto over under about around per each every as "
    "and or but nor so if then than when while because which who whom whose what where how why "
    "is are was were be been being has have had do does did will would can could may might must "
    "shall should not no only just all any both either some such also still already now yet there "
    "here up out off down before after between against across within through during until since "
    "roughly approximately nearly almost plus minus versus vs less most least very too ago"
)

_IRREGULAR = _words("people staff children men women criteria fte")
_WORD = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]|[^\W\d_][^\W_]*")
_ENDING = re.compile(r"(?<=...)(?:ies|ing|ed|es|(?<!s)s|e|y)\Z")


def is_plural(word: str) -> bool:
    regular = len(word) > 3 and word.endswith("s") and not word.endswith(("ss", "us", "is"))
    return regular or word in _IRREGULAR


def stem(word: str) -> str:
    """Enough of a word that its other forms share it."""
    return _ENDING.sub("", word)[:6]


def stems(text: str) -> frozenset[str]:
    """The words that say what a text is about."""
    words = _WORD.findall(without_notes(without_struck(text)).lower())
    return frozenset(stem(w) for w in words if w not in COMMON and w not in SMALL and w not in TENS)
