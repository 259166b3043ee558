"""A reply that is still being written, as a person would read it."""

import re
from collections.abc import Iterator

import jiter

_TAIL = 600
_TYPED = re.compile(r"\s*(?:```\w*\s*)?(?=\{)")


def readable(draft: str) -> str:
    """The draft's end. A typed reply is unfinished JSON, and becomes a line for each field."""
    if opening := _TYPED.match(draft):
        try:
            fields = jiter.from_json(
                draft[opening.end() :].encode(), partial_mode="trailing-strings"
            )
        except ValueError:
            return draft[-_TAIL:]
        draft = "\n".join(_lines("", fields))
    return draft[-_TAIL:]


def _lines(name: str, value: object) -> Iterator[str]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _lines(key, each)
    elif isinstance(value, list):
        for each in value:
            yield from _lines(name, each)
    elif value not in (None, ""):
        yield f"{name.replace('_', ' ').capitalize()}: {value}"
