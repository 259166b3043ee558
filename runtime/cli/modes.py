"""The flags that a protocol brings, for its modes and its lists, and each mode's size."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

from runtime.cli.terminal import counted, typed
from runtime.documents.toml import read_toml
from runtime.protocols.language.loading import load, locate
from runtime.protocols.state.routing import count_turns
from runtime.values.errors import InputError

if TYPE_CHECKING:
    from runtime.protocols.language.schema import Protocol

WITH_MODES = {"ignore_unknown_options": True}
"""Context settings that leave unknown options among a command's words, for `protocol_among`."""


def protocol_among(
    words: Sequence[str], mode: str | None, parameters: Mapping[str, object]
) -> tuple[str, str | None, dict[str, object]]:
    """The protocol that the words name, with the mode and parameters after its own flags."""
    context = click.get_current_context()
    words, lists = _without_lists(words)
    if twice := [name for name in parameters if name.casefold() in map(str.casefold, lists)]:
        flag = list_flag(twice[0])
        raise click.UsageError(f"Give {twice[0]} with {flag} or with --set, not both.", context)
    plain = [word for word in words if not word.startswith("-")]
    if not plain:
        raise click.UsageError("Name a protocol: a TOML file, or one that `list` shows.", context)
    for flag in (word for word in words if word.startswith("-")):
        # With several plain words, one is a misspelled option's value, and may come first.
        declared = _declared(plain[0], "modes", surely=len(plain) == 1)
        named = {f"--{name}".casefold().replace("_", "-"): name for name in declared}
        if not (found := named.get(flag.casefold().replace("_", "-"))):
            options = [o for p in context.command.params for o in (*p.opts, *p.secondary_opts)]
            options += _list_flags(plain[0])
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
    return plain[0], mode, {**parameters, **lists}


def list_flag(parameter: str) -> str:
    """The flag that gives one value of a list, such as `--option` for `options`."""
    return "--" + parameter.casefold().replace("_", "-").removesuffix("s")


def _list_flags(protocol: str) -> dict[str, str]:
    return {
        list_flag(name): name
        for name, table in _declared(protocol, "parameters", surely=False).items()
        if isinstance(table, dict) and isinstance(table.get("default"), list)
    }


def _without_lists(words: Sequence[str]) -> tuple[list[str], dict[str, list[str]]]:
    """The other words, and the values of each list whose flag is among them."""
    rest: list[str] = []
    lists: dict[str, list[str]] = {}
    flags = _list_flags(next((word for word in words if not word.startswith("-")), ""))
    left = iter(words)
    for word in left:
        flag, equals, value = word.partition("=")
        if flag not in flags:
            rest.append(word)
            continue
        value = value if equals else next(left, "")
        if not value.strip() or (not equals and value.startswith("--")):
            raise click.UsageError(f"{flag} needs a value.", click.get_current_context())
        lists.setdefault(flags[flag], []).append(typed(value))
    return rest, lists


def _declared(protocol: str, key: str, *, surely: bool) -> dict[str, Any]:
    try:
        table = read_toml(locate(protocol)).get(key)
    except InputError:
        if surely:
            raise
        return {}
    return table if isinstance(table, dict) else {}


def every_mode(protocol: str, first: "Protocol", values: Mapping[str, object]) -> list["Protocol"]:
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
