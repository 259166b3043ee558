"""The filters that Moot adds to Jinja's."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from typing import Any

import msgspec

from runtime.protocols.checks import figure_marks
from runtime.protocols.results import answers
from runtime.protocols.results.sarif import sarif
from runtime.text import literal, markdown, words
from runtime.text.quotation_marks import MARKS

_CELL_MARKUP = re.compile(r"\\.?|[|<]")


def _text(value: object) -> str:
    return "" if value is None else str(value)


def oneline(value: object) -> str:
    return " ".join(_text(value).split())


def cell(value: object) -> str:
    """Make a value safe inside one cell of a Markdown table."""
    # What the author escaped stays so: a second backslash would set the bar free again.
    return _CELL_MARKUP.sub(lambda m: m[0] if len(m[0]) == 2 else "\\" + m[0], oneline(value))


def sentence(value: object) -> str:
    """Put a value on one line that ends in one full stop, or in its own ? or !."""
    text = oneline(value).rstrip(" ,;:")
    bare = text.rstrip(" .")
    if not bare or bare.rstrip(MARKS + "*_").endswith((*".?!…。？！؟।",)):
        return bare
    return bare + "."


def amount(value: object) -> str:
    """Write a number with its thousands marked, and no trailing zeros."""
    return f"{Decimal(str(value)).normalize():,f}"


def series(values: Iterable[object], conjunction: str = "and") -> str:
    """Write "a, b and c"."""
    items = [values] if isinstance(values, str) else list(map(_text, values))
    return f" {conjunction} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def tally(votes: Any, field: str | None = None) -> answers.Tally:
    """Count a mapping of seats to answers, or one field of each author's last turn."""
    if isinstance(votes, Mapping):
        return answers.tally({s: v[field] for s, v in votes.items()} if field else votes)
    if field is None:
        raise ValueError('a tally of turns needs the name of a field, as in tally("answer")')
    return answers.tally(
        {t["author"] if isinstance(t, Mapping) else t.author: t[field] for t in votes}
    )


def tojson(value: object, indent: int | None = None) -> str:
    """Write JSON for a reader. Jinja's own filter escapes it for a web page."""
    if indent not in (None, 0, 1, 2, 3, 4):
        raise ValueError("tojson indents by at most 4 spaces")
    return json.dumps(msgspec.to_builtins(value, enc_hook=str), ensure_ascii=False, indent=indent)


FILTERS: dict[str, Callable[..., object]] = {
    "calculations": figure_marks.calculations,
    "amount": amount,
    "cell": cell,
    "demote": lambda value, level: markdown.demote(_text(value), level),
    "estimates": figure_marks.estimates,
    "fenced": lambda value: literal.fenced(_text(value)),
    "literal": lambda value: literal.literal(_text(value)),
    "oneline": oneline,
    "same": answers.same,
    "sarif": sarif,
    "sentence": sentence,
    "series": series,
    "shorten": lambda value, n: words.shorten(_text(value), n),
    "slug": lambda value, limit=48: words.slug(_text(value), limit),
    "tally": tally,
    "tojson": tojson,
    "traced": figure_marks.traced,
    "words": lambda value: words.count_words(_text(value)),
}
