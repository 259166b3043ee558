"""Lists that grow with a debate, stored as what is new in them and where to copy the rest from.

Each request carries all that its seat has read. Written out, these lists alone would make a
journal grow with the square of its turns.
"""

from collections.abc import Hashable
from itertools import pairwise
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta
from msgspec.structs import replace

from runtime.journal.events import CallParked, Event, Message, ModelCall

MAX_ENTRIES = 20_000
"""No longer list is copied into, or a few lines of copies of copies could fill the memory."""

_SHORTEST = 4
"""A copy of fewer entries would save next to nothing."""

_Name = Literal["blocks", "quote_from", "items"]
_Entries = tuple[Hashable, ...]
_Count = Annotated[int, Meta(ge=0)]


class Copy(NamedTuple):
    """`length` entries from `start` in the same list of the event `seq`, to stand at `at`."""

    at: _Count
    seq: _Count
    start: _Count
    length: _Count


Copies = dict[_Name, list[Copy]]

_IN_REQUEST: dict[_Name, tuple[str, ...]] = {
    "blocks": ("request", "blocks"),
    "quote_from": ("request", "shape", "quote_from"),
}
_PATHS: dict[type, dict[_Name, tuple[str, ...]]] = {
    ModelCall: _IN_REQUEST,
    CallParked: _IN_REQUEST,
    Message: {"items": ("items",)},
}


class Repeats:
    """The lists of one journal's events so far."""

    def __init__(self) -> None:
        self._lists: dict[tuple[_Name, int], _Entries] = {}
        self._latest: dict[_Name, dict[Hashable, tuple[int, int]]] = {}
        """The event and the position at which each pair of neighbours last stood."""
        self._unindexed: list[tuple[_Name, int]] = []
        """Only a writer needs `_latest`, so a reader never builds it."""

    def remember(self, event: Event) -> None:
        for name, path in _PATHS.get(type(event), {}).items():
            if len(entries := _get(event, path)) >= _SHORTEST:
                self._lists[name, event.seq] = entries
                self._unindexed.append((name, event.seq))

    def fold(self, event: Event) -> tuple[Event, Copies]:
        """The event without the stretches that earlier events hold, and where those are."""
        folded: Copies = {}
        for name, path in _PATHS.get(type(event), {}).items():
            if _SHORTEST <= len(entries := _get(event, path)) <= MAX_ENTRIES:
                new, copies = self._fold(name, entries)
                if copies:
                    event, folded[name] = _with(event, path, new), copies
        return event, folded

    def unfold(self, event: Event, folded: Copies) -> Event:
        """Raises `ValueError` for a copy of what the journal does not hold."""
        for name, copies in folded.items():
            if (path := _PATHS.get(type(event), {}).get(name)) is None:
                raise ValueError(f"it has no {name} to repeat")
            entries = list(_get(event, path))
            for at, seq, start, length in copies:
                copied = self._lists.get((name, seq), ())[start : start + length]
                if len(copied) != length or at > len(entries):
                    raise ValueError(f"it repeats {name} that the journal does not hold")
                entries[at:at] = copied
                if len(entries) > MAX_ENTRIES:
                    raise ValueError(f"it has more than {MAX_ENTRIES:,} {name}")
            event = _with(event, path, tuple(entries))
        return event

    def _fold(self, name: _Name, entries: _Entries) -> tuple[_Entries, list[Copy]]:
        self._index()
        latest = self._latest.get(name, {})
        new, copies, at = [], [], 0
        while at < len(entries):
            seq, start = latest.get(entries[at : at + 2], (0, 0))
            length = _in_common(entries[at:], self._lists[name, seq][start:]) if seq else 0
            if length >= _SHORTEST:
                copies.append(Copy(at, seq, start, length))
                at += length
            else:
                new.append(entries[at])
                at += 1
        return tuple(new), copies

    def _index(self) -> None:
        for name, seq in self._unindexed:
            pairs = enumerate(pairwise(self._lists[name, seq]))
            self._latest.setdefault(name, {}).update({pair: (seq, at) for at, pair in pairs})
        self._unindexed.clear()


def _in_common(one: _Entries, other: _Entries) -> int:
    """How many entries both begin with."""
    differing = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def _get(value: Any, path: tuple[str, ...]) -> _Entries:
    for field in path:
        value = getattr(value, field)
    return tuple(value)


def _with(value: Any, path: tuple[str, ...], entries: _Entries) -> Any:
    field, rest = path[0], path[1:]
    return replace(
        value, **{field: _with(getattr(value, field), rest, entries) if rest else entries}
    )
