"""GBNF, llama.cpp's grammar notation: named rules, literals and ranges of numbers."""

import re

_UNSAFE = re.compile(r'["\\\x00-\x1f]')


class Rules:
    """A grammar being built, from its leaves to its root. Equal rules are stored once."""

    def __init__(self, *, foreign: bool = True) -> None:
        self.foreign = foreign
        """Whether words may have letters outside ASCII."""
        self._names: dict[str, str] = {}

    def add(self, *choices: str) -> str:
        """Return the name of a rule that matches any one of `choices`."""
        return self._names.setdefault(" | ".join(choices), f"r{len(self._names)}")

    def render(self, root: str) -> str:
        rules = (f"{name} ::= {body}\n" for body, name in self._names.items())
        return f"root ::= {root}\n{''.join(rules)}"


def literal(text: str) -> str:
    escaped = _UNSAFE.sub(lambda match: f"\\x{ord(match[0]):02x}", text)
    return f'"{escaped}"'


def number(rules: Rules, low: int, high: int, places: int = 0) -> str:
    """Any count from `low` to `high` of units of `10 ** -places`, written as a decimal."""
    choices = []
    if low < 0:
        choices.append(f'"-" {number(rules, max(1, -high), -low, places)}')
    low = max(low, 0)
    while low <= high:
        width = max(len(str(low)), places + 1)
        last = min(high, 10**width - 1)
        choices.append(_digits(rules, str(low).zfill(width), str(last).zfill(width), places))
        low = last + 1
    return rules.add(*choices)


def _digits(rules: Rules, low: str, high: str, places: int) -> str:
    """The strings of digits from `low` to `high`, which are equally long."""
    if not low:
        return '""'
    zeros, nines = "0" * len(low[1:]), "9" * len(low[1:])
    first, last = int(low[0]), int(high[0])
    if first == last or (low[1:], high[1:]) == (zeros, nines):
        spans = [(first, last, low[1:], high[1:])]
    else:
        spans = [
            (first, first, low[1:], nines),
            (first + 1, last - 1, zeros, nines),
            (last, last, zeros, high[1:]),
        ]
    point = '"." ' if len(low) == places else ""
    return rules.add(
        *(f"{point}[{a}-{b}] {_digits(rules, c, d, places)}" for a, b, c, d in spans if a <= b)
    )
