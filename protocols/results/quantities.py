"""The amount that an answer states, however it is written: "$1.5 million", "50%" or "2 1/2 h"."""

import re
from fractions import Fraction
from typing import NamedTuple

_SCALES = {
    **dict.fromkeys(("%", "percent", "per cent"), Fraction(1, 100)),
    "dozen": 12,
    **dict.fromkeys(("hundred", "百"), 100),
    **dict.fromkeys(("thousand", "k", "千"), 10**3),
    **dict.fromkeys(("万", "萬"), 10**4),
    "lakh": 10**5,
    "million": 10**6,
    "crore": 10**7,
    **dict.fromkeys(("亿", "億"), 10**8),
    **dict.fromkeys(("billion", "bn"), 10**9),
    "trillion": 10**12,
}
_SCALE = "|".join(_SCALES).replace(" ", r"\ ")
_SCALES_OF_MONEY = {"m": 10**6, "b": 10**9}
# Only a listed unit may be left out, since another word can change the answer, as in "16 beta".
_SPELLINGS = """
    $ dollar usd, € euro eur, £ gbp, ¥ yen, ₹ rupee, cent,
    mg, g gram, kg kilogram, lb, oz ounce, ml, l litre liter,
    mm, cm, m metre meter, km kilometre kilometer, ft foot feet, inch inches, mile, mph, km/h,
    ms millisecond, s sec second, min minute, h hr hour, day, week, month, year,
    ° degree, °c, °f, w watt, kw, mw, gw, kwh, hz, khz, mhz, ghz, byte, kb, mb, gb, tb
"""
_UNITS = {
    spelling: unit.split()[0]
    for unit in _SPELLINGS.split(",")
    for word in unit.split()
    for spelling in ((word, f"{word}s") if len(word) > 1 else (word,))
}
_AMOUNT = re.compile(
    rf"""
    (?!\d{{3}}0s)  # A decade.
    (?P<sign>[+-]?) (?:(?P<currency>[$€£¥₹])\ ?)? (?P<late_sign>-?)
    (?: (?:(?P<whole>\d{{1,99}})\ )? (?P<above>\d{{1,99}}) \ ?/\ ? (?P<below>[1-9]\d{{0,99}})
      | (?!0\d{{3}}) (?P<decimal>(?:\d{{1,99}}(?:\.\d{{1,99}})?|\.\d{{1,99}})(?:e[+-]?\d{{1,3}})?) )
    (?:(?:\ (?!k))?(?P<scale>{_SCALE})(?![a-z]))?
    \ ?(?P<unit>\D*)
    """,
    re.VERBOSE,
)


class Quantity(NamedTuple):
    value: Fraction
    unit: str


def quantity(text: str) -> Quantity | None:
    """None unless all of `text`, which is in canonical form, is one amount."""
    if not (found := _AMOUNT.fullmatch(text)) or (found["sign"] and found["late_sign"]):
        return None
    if found["decimal"]:
        value = Fraction(found["decimal"])
    else:
        value = int(found["whole"] or 0) + Fraction(int(found["above"]), int(found["below"]))
    if "-" in (found["sign"], found["late_sign"]):
        value = -value
    scale, currency, word = found["scale"], found["currency"], found["unit"]
    value *= _SCALES.get(scale, 1)
    if not word:
        return Quantity(value, currency or "")
    if currency and word in _SCALES_OF_MONEY:
        return Quantity(value * _SCALES_OF_MONEY[word], currency)
    if word in _UNITS and currency in (None, _UNITS[word]):
        return Quantity(value, _UNITS[word])
    return None
