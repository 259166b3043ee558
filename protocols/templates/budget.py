"""What a template may spend, and what each operation costs.

Time and memory share one unit, the character. Every operation pays before it runs, for what it
reads and for whatever it could add, so nothing large is built only to be refused. The allowance
grows with the context: real documents fit, and a template cannot make much out of little.
"""

import re
from collections.abc import Callable, Iterator, Mapping, MappingView, Sized
from typing import Any

from jinja2 import StrictUndefined
from jinja2.exceptions import SecurityError
from msgspec import Struct
from msgspec.structs import astuple

ITEM = 16  # an item of a list, a filter or a look-up
NODE = 4  # one piece of syntax, run once
_BASE = 16_000_000
_TIMES_CONTEXT = 8
_CEILING = 128_000_000
_MAX_DEPTH = 40


class TemplateBudget:
    def __init__(self, context: Mapping[str, object]) -> None:
        self._left = _BASE
        self._unweighed: Mapping[str, object] | None = context

    def spend(self, cost: int) -> None:
        self._left -= max(cost, 0)
        if self._left < 0 and self._unweighed is not None:
            # Few templates get this far, so the context is weighed only now.
            extra = 0
            for size in _sizes(self._unweighed, strict=False):
                extra += size * _TIMES_CONTEXT
                if extra >= _CEILING - _BASE:
                    break
            self._left += min(extra, _CEILING - _BASE)
            self._unweighed = None
        if self._left < 0:
            raise SecurityError("the template loops too often or makes too much text")

    def read(self, value: object) -> int:
        """Pay for all of `value`, counting a shared part each time that it appears."""
        if isinstance(value, str):
            self.spend(len(value) + NODE)
            return len(value)
        total = 0
        for size in _sizes(value, strict=True):
            self.spend(size)
            total += size
        return total


def _sizes(value: object, *, strict: bool) -> Iterator[int]:
    pending = [(value, 0)]
    while pending:
        item, depth = pending.pop()
        if isinstance(item, str):
            yield len(item)
        elif isinstance(item, int):
            yield item.bit_length() // 3
        elif isinstance(item, StrictUndefined):
            str(item)  # raises, naming what is undefined
        elif depth > _MAX_DEPTH:
            if strict:
                raise SecurityError(f"a value is nested more than {_MAX_DEPTH} levels deep")
        elif parts := _parts(item):
            yield len(parts) * ITEM
            pending += [(part, depth + 1) for part in parts]


def _parts(value: object) -> Any:
    if isinstance(value, list | tuple | set | frozenset | range | MappingView):
        return value
    if isinstance(value, Mapping):
        return [*value, *value.values()]
    if isinstance(value, Struct):
        return astuple(value)
    # A bound method prints its owner.
    return [owner] if (owner := getattr(value, "__self__", None)) is not None else None


def length(value: object) -> int:
    return len(value) if isinstance(value, Sized) else 0


def _width(width: object) -> int:
    return width if isinstance(width, int) else length(width)


def format_growth(text: object, *values: object, **named: object) -> int:
    """Bound what `%` adds: each field may be padded, and may repeat the longest value."""
    fields = re.findall(r"%(?:\([^()]*+\))?([-#+ \d.*(]*+)", str(text))
    if any("*" in field or "(" in field for field in fields):
        raise SecurityError("a format must give its widths as digits")
    padding = sum(int(digits[:12]) for field in fields for digits in re.findall(r"[1-9]\d*", field))
    return padding + len(fields) * (320 + sum(_sizes((values, named), strict=True)))


def _padding(text: object, width: object = 80, *_: object) -> int:
    return _width(width)


def _indent_growth(text: object, width: object = 4, *_: object, **__: object) -> int:
    lines = 1 + sum(map(str(text).count, "\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"))
    return lines * (_width(width) + ITEM)


def _strip_cost(text: object, chars: object = None) -> int:
    return length(text) * (length(chars) // 32)


def _sum_cost(items: object, attribute: object = None, start: object = 0) -> int:
    # Adding lists copies all that came before, each time.
    return (
        0
        if not isinstance(start, Sized)
        else length(items) * sum(_sizes((items, start), strict=True)) // ITEM
    )


# What each filter or string method may cost beyond reading its arguments.
GROWTH: dict[str, Callable[..., int]] = {
    "batch": lambda items, linecount, fill_with=None: linecount * (ITEM + len(str(fill_with))),
    "center": _padding,
    "format": format_growth,
    "indent": _indent_growth,
    "join": lambda items, d="", attribute=None: length(items) * len(str(d)),
    "ljust": _padding,
    "lstrip": _strip_cost,
    "replace": lambda text, old, new, count=None: str(text).count(str(old)) * len(str(new)),
    "rjust": _padding,
    "round": lambda value, precision=0, method="": precision * precision * ITEM,
    "rstrip": _strip_cost,
    "shorten": lambda text, n: length(text) * NODE + min(n, length(text)) * ITEM * 8,
    "slug": lambda text, limit=0: min(length(text), 4096) * ITEM,
    "split": lambda text, *_, **__: len(text) * 2,
    "splitlines": lambda text, *_, **__: len(text) * 2,
    "strip": _strip_cost,
    "sum": _sum_cost,
    "title": lambda text: length(text) * ITEM,
    "trim": _strip_cost,
    "zfill": _padding,
}
