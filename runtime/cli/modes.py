"""A protocol's modes at the command line: `--NAME` for `--mode NAME`, and each one's size."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import click

from runtime.cli.terminal import counted
from runtime.documents.toml import read_toml
from runtime.protocols.language.loading import load, locate
from runtime.protocols.state.routing import count_turns
from runtime.values.errors import InputError

if TYPE_CHECKING:
    from runtime.protocols.language.schema import Protocol

WITH_MODES = {"ignore_unknown_options": True}
"""Context settings that leave unknown options among a command's words, for `protocol_and_mode`."""


def protocol_and_mode(words: Sequence[str], mode: str | None) -> tuple[str, str | None]:
    context = click.get_current_context()
    plain = [word for word in words if not word.startswith("-")]
    if not plain:
        raise click.UsageError("Name a protocol: a TOML file, or one that `list` shows.", context)
    for flag in (word for word in words if word.startswith("-")):
        # With several plain words, one is a misspelled option's value, and may come first.
        declared = _declared(plain[0], surely=len(plain) == 1)
        named = {f"--{name}".casefold().replace("_", "-"): name for name in declared}
        if not (found := named.get(flag.casefold().replace("_", "-"))):
            options = [o for p in context.command.params for o in (*p.opts, *p.secondary_opts)]
            possible = [option for option in (*options, *named) if option.startswith("--")]
            raise click.NoSuchOption(flag.partition("=")[0], possibilities=possible, ctx=context)
        if mode and mode.casefold() != found.casefold():
            raise click.UsageError(f"Choose one mode, not both {mode} and {found}.", context)
        mode = found
    if len(plain) > 1:
        raise click.UsageError(
            f'Unexpected "{plain[1]}" after "{plain[0]}". A question goes in quotes after '
            "--question, and each document after its own --doc.",
            context,
        )
    return plain[0], mode


def _declared(protocol: str, *, surely: bool) -> list[str]:
    try:
        modes = read_toml(locate(protocol)).get("modes")
    except InputError:
        if surely:
            raise
        return []
    return list(modes) if isinstance(modes, dict) else []


def every_mode(protocol: str, first: "Protocol", values: Mapping[str, str]) -> list["Protocol"]:
    """The protocol in each of its modes, given one of them. Without modes, just that one."""
    loaded = []
    for mode in first.modes or [first.mode]:
        try:
            loaded.append(first if mode == first.mode else load(protocol, mode, values))
        except InputError as error:
            raise InputError(f"In the mode {mode}: {error}") from None
    return loaded


def size(protocol: "Protocol") -> str:
    speakers = {name for phase in protocol.phases if not phase.extra for name in phase.speakers}
    seats = [name for name in protocol.seats if protocol.debates(name) or name in speakers]
    return f"{counted(len(seats), 'seat')}, up to {counted(count_turns(protocol), 'turn')}"


def describe(protocol: "Protocol") -> str:
    return f"{protocol.mode}: {size(protocol)}. {protocol.modes[protocol.mode].summary}".strip()
