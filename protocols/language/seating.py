"""From declared seats to single ones: `count` of each, for each item of a list.

Seats for the items of a phase are reserved when the protocol is loaded, as many as it can list, so
that each has its model and its place in the estimate before any call. `filled` then keeps those
that have an item, which makes them a function of the journal like the rest of a debate's state.
"""

import glob
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import product
from string import ascii_lowercase

from msgspec.structs import replace

from runtime.protocols.language.schema import DOCUMENTS, MAX_SEATS, Protocol, Seat
from runtime.text.names import nearest
from runtime.values.errors import InputError

_LETTERS = [*ascii_lowercase, *(f"a{letter}" for letter in ascii_lowercase)]


def copies(
    name: str, seat: Seat, protocol: Protocol, documents: Sequence[str] | None
) -> dict[str, Seat]:
    """Several are lettered, and take the listed models in turn. Raises `InputError` with a cause.

    `documents` has the names of the brief's documents, or is None where there is no brief.
    """
    kinds = _for_each_item(seat, protocol, documents)
    if len(kinds) * seat.count > MAX_SEATS:
        raise InputError(f"there are more than the limit of {MAX_SEATS} seats.")
    single = seat.count == 1 and not (seat.each or seat.each_of)
    seats = {}
    for index, (kind, copy) in enumerate(product(kinds, range(seat.count))):
        letter = f" {_LETTERS[copy].upper()}" if seat.count > 1 else ""
        seats[name if single else f"{name}_{_LETTERS[index]}"] = replace(
            kind,
            title=seat.title + letter + (f" for {kind.subject}" if kind.subject else ""),
            count=1,
            model=(seat.model[index % len(seat.model)],) if seat.model else (),
        )
    return seats


def _for_each_item(seat: Seat, protocol: Protocol, documents: Sequence[str] | None) -> list[Seat]:
    if seat.each:
        return [replace(seat, each=(), subject=s) for s in _distinct(seat.each)]
    if not seat.each_of:
        return [seat]
    if seat.for_documents:
        pattern = seat.each_of.partition(":")[2] or "*"
        names = ["each document"] if documents is None else _matching(documents, pattern)
        return [
            replace(seat, subject=name, documents=(glob.escape(name), *(seat.documents or ())))
            for name in names
        ]
    numbers = range(1, _most_items(protocol, seat.each_of) + 1)
    return [replace(seat, subject=f"item {number}", item=number) for number in numbers]


def _distinct(values: Sequence[str]) -> list[str]:
    subjects: dict[str, str] = {}
    for subject in (" ".join(value.split()) for value in values):
        if subject.casefold() in subjects:
            raise InputError(f'"{subject}" is given twice. Give each a name of its own.')
        subjects[subject.casefold()] = subject
    return list(subjects.values())


def _matching(documents: Sequence[str], pattern: str) -> list[str]:
    if names := [name for name in documents if fnmatchcase(name, pattern)]:
        return names
    which = "" if pattern == "*" else f' whose name matches "{pattern}"'
    raise InputError(f"there is no document{which} to give it. Add one with --doc PATH.")


def _most_items(protocol: Protocol, phase_id: str) -> int:
    phases = {phase.id: phase for phase in protocol.phases}
    if not (phase := phases.get(phase_id)):
        raise InputError(f'unknown phase "{phase_id}".{nearest(phase_id, (DOCUMENTS, *phases))}')
    field = phase.output.get(phase.items.source) if phase.items else None
    if not (field and field.many) or field.each:
        raise InputError(f'"{phase_id}" needs items from a field with list, and without each.')
    return field.many[1]


def fewest(protocol: Protocol) -> Protocol:
    """The protocol as it is when each phase lists as few items as it may."""
    listed = {
        phase.id: ["an item"] * many[0]
        for phase in protocol.phases
        if phase.items and (many := phase.output[phase.items.source].many)
    }
    return filled(protocol, listed)


def filled(protocol: Protocol, listed: Mapping[str, Sequence[str]]) -> Protocol:
    """The protocol with only those reserved seats for which a phase has listed a subject."""
    if not any(seat.item for seat in protocol.seats.values()):
        return protocol
    seats = {}
    for name, seat in protocol.seats.items():
        if not seat.item:
            seats[name] = seat
        elif seat.item <= len(subjects := listed.get(seat.each_of, ())):
            subject = subjects[seat.item - 1]
            title = seat.title.removesuffix(seat.subject) + subject
            seats[name] = replace(seat, subject=subject, title=title)
    empty = protocol.seats.keys() - seats.keys()
    phases = tuple(
        replace(phase, speakers=tuple(name for name in phase.speakers if name not in empty))
        for phase in protocol.phases
    )
    return replace(protocol, seats=seats, phases=phases)
