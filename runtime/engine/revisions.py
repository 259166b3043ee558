"""A run's protocol as a file has it now, with the run's own mode and parameters."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from runtime.journal.events import Event
from runtime.journal.setups import Setups
from runtime.protocols.language.loading import BUNDLED, bundled, load, locate
from runtime.protocols.language.output_schema import output_of, with_output
from runtime.protocols.language.schema import Protocol, restore
from runtime.values.errors import InputError
from runtime.values.setup import Setup


class Revision(NamedTuple):
    protocol: Protocol
    bundled: bool
    kept: tuple[str, ...]
    """The parameters whose value is the run's, where the file's default is another."""


def protocol_of(setup: Setup) -> Protocol:
    """The protocol that a journal holds, which may be anyone's."""
    try:
        return restore(setup.protocol)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(
            f"The journal holds no protocol that this release of Moot can read: {error}. "
            "If a newer release wrote it, upgrade Moot."
        ) from None


def require_readable(events: Sequence[Event]) -> None:
    for setup in Setups(events):
        protocol_of(setup)


def installed(setup: Setup) -> Path | None:
    """The file of the run's protocol, if that is bundled. A journal can name no other file."""
    return bundled().get(protocol_of(setup).name) if setup.bundled else None


def revise(
    setup: Setup, file: str | Path | None, values: Mapping[str, object] | None = None
) -> Revision:
    """`values` win over the run's parameters, and those over the file's defaults.

    A bundled protocol needs no `file`.
    """
    if not (file := file or installed(setup)):
        raise InputError(
            "Changing a parameter needs the protocol's file, which a run does not keep. "
            "Name it with --protocol.",
            field="protocol",
        )
    old, path = protocol_of(setup), locate(file)
    mode = old.mode if old.mode in load(path).modes else None
    defaults = load(path, mode, values).params
    given = {name.casefold() for name in values or ()}
    kept = {
        name: value
        for name, value in old.params.items()
        if defaults.get(name, value) != value and name.casefold() not in given
    }
    documents = [document.name for document in setup.brief.documents]
    protocol = load(path, mode, {**kept, **(values or {})}, documents)
    if (form := output_of(old)) and not output_of(protocol):
        protocol = with_output(protocol, form)
    return Revision(protocol, path.resolve().parent == BUNDLED.resolve(), tuple(kept))
