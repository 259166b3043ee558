"""The checks of names and templates that every part of a protocol needs."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import NoReturn

from runtime.protocols.language.schema import (
    CUSTOM,
    Phase,
    Protocol,
)
from runtime.protocols.language.scoring import SCORECARD
from runtime.protocols.state import state
from runtime.protocols.templates.render import TemplateError, attributes, variables
from runtime.text.names import nearest
from runtime.values.errors import InputError
from runtime.values.parent import EARLIER

MATERIAL = ("documents", "cases", "scrapped")
"""What `sees` can name besides phases."""

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,39}")


def by_seat(phase: Phase) -> bool:
    """Whether it has one item for each seat."""
    field = phase.output.get(phase.items.source) if phase.items else None
    return field is not None and field.each == "seat"


def field_names(phase: Phase) -> tuple[str, ...]:
    return (*phase.output, *((SCORECARD,) if phase.scores else ()))


def turn_of(phases: Iterable[Phase]) -> dict[str, Collection[str]]:
    return {"turn": (*(name for phase in phases for name in field_names(phase)), *state.OF_A_TURN)}


class Validator:
    def __init__(self, protocol: Protocol, source: str) -> None:
        self.protocol = protocol
        self._source = source
        self.phases = {phase.id: phase for phase in protocol.phases}
        self.names = {*state.NAMES, "subjects", EARLIER, *protocol.phase_ids}
        self.attributes: dict[str, Collection[str]] = {
            **{phase.id: (*field_names(phase), *state.OF_A_PHASE) for phase in protocol.phases},
            "params": (*protocol.parameters, "get", "items", "keys", "values"),
        }
        # The fields of a phase that the mode drops are unknown here, and may still be named.
        if len(protocol.phase_ids) == len(protocol.phases):
            fields = [name for phase in protocol.phases for name in phase.output]
            self.attributes |= {"": fields, "previous": (*fields, *state.OF_A_TURN)}

    def fail(self, at: str, cause: str) -> NoReturn:
        raise InputError(f"{self._source}: {at}: {cause}")

    def name(self, at: str, name: str, taken: Collection[str]) -> None:
        if not _NAME.fullmatch(name):
            self.fail(at, f'"{name}" must be up to 40 letters, digits and _, a letter first.')
        if name in taken:
            self.fail(at, f'"{name}" is taken. Choose another name.')

    def known(self, at: str, name: str, options: Iterable[str], what: str) -> None:
        if name not in (options := list(options)):
            self.fail(at, f'unknown {what} "{name}".{nearest(name, options)}')

    def extensible(self, at: str, names: Iterable[str], ours: Iterable[str], what: str) -> None:
        for name in names:
            if not name.startswith(CUSTOM):
                self.known(at, name, ours, what)

    def template(
        self,
        at: str,
        source: str,
        names: Iterable[str],
        *,
        test: bool = False,
        own: Mapping[str, Collection[str]] | None = None,
    ) -> None:
        """`own` has the attributes of names that are this template's alone."""
        if not source:
            return
        try:
            used = variables(source, expression=test)
        except TemplateError as error:
            self.fail(at, str(error))
        for name in sorted(used):
            self.known(at, name, sorted(names), "name")
        # In a render, a name that is spelled like a phase is a field.
        known = {**({} if at.endswith(".render") else self.attributes), **(own or {})}
        for name, attribute in attributes(source, expression=test):
            if name in known:
                self.known(at, attribute, known[name], f"{name} field".strip())

    def earlier(self, at: str, name: str, phase: Phase, *, itself: bool) -> Phase:
        self.known(at, name, self.phases, "phase")
        if self.protocol.index(name) > self.protocol.index(phase.id) - (not itself):
            self.fail(at, f'"{name}" does not come before "{phase.id}". Name an earlier phase.')
        return self.phases[name]
