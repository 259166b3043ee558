"""Caps on a debate's record file, measured on its text so that a file alone can be checked."""

import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from posixpath import normpath

from runtime.protocols.language.schema import Cap, Protocol, Value
from runtime.protocols.templates.render import render
from runtime.text.markdown import mask_code
from runtime.text.words import count_words
from runtime.values.result import CapReading

_HEADING = re.compile(r"^(#{1,6}) .*$", re.MULTILINE)


def record_path(protocol: Protocol, question: str) -> str:
    """Empty for a protocol that keeps no record in a repository."""
    if not protocol.repository:
        return ""
    context = {"question": question, "params": protocol.params, "mode": protocol.mode}
    return normpath(render(protocol.repository.record, context, "repository.record").strip())


def measure(protocol: Protocol, text: str, raised: Mapping[str, Value]) -> tuple[CapReading, ...]:
    """`raised` has the values, by parameter, that an opt-in allows."""
    readings = []
    for cap in protocol.repository.caps if protocol.repository else ():
        allowed = raised.get(cap.parameter, 0)
        limit, value = max(cap.limit, allowed if isinstance(allowed, int) else 0), _value(cap, text)
        advice = cap.advice if value > limit else ""
        readings.append(CapReading(cap.name, value, limit, value <= limit, advice))
    return tuple(readings)


def _value(cap: Cap, text: str) -> int:
    parts = list(_sections(text, cap.sections)) if cap.sections else [text]
    if cap.measure == "count":
        return len(parts)
    sizes = (count_words(part) if cap.measure == "words" else len(part.encode()) for part in parts)
    return max(sizes, default=0)


def _sections(text: str, wanted: str) -> Iterator[str]:
    """What stands under each matching heading, up to the next one that is not below it."""
    start, level = None, 0
    for heading in _HEADING.finditer(mask_code(text)):
        if start is not None and len(heading[1]) <= level:
            yield text[start : heading.start()]
            start = None
        if start is None and fnmatchcase(heading[0].strip().casefold(), wanted.casefold()):
            start, level = heading.end(), len(heading[1])
    if start is not None:
        yield text[start:]
