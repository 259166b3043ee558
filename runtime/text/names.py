"""Names as people type them: matched loosely, with a suggestion when none fits."""

import difflib
from collections.abc import Iterable

from runtime.values.errors import InputError


def shortened(text: str) -> str:
    shown = "".join(c if c.isprintable() else " " for c in text[:80])
    return f"{shown}…" if len(text) > 80 else shown


def nearest(name: str, options: Iterable[str]) -> str:
    """A sentence, with a space before it, that leads from a wrong name to the right ones."""
    by_folded = {option.casefold(): option for option in options}
    if close := difflib.get_close_matches(name[:200].casefold(), by_folded, n=1):
        return f' Did you mean "{by_folded[close[0]]}"?'
    if not by_folded:
        return " There are none."
    listed = list(by_folded.values())
    return f" Choose from: {', '.join(listed[:40])}{', …' if len(listed) > 40 else '.'}"


def pick(name: str, options: Iterable[str], what: str) -> str:
    """The option that is `name` in any letter case. `what` is a noun, such as "mode"."""
    options = list(options)
    if (option := matching(name, options)) is None:
        raise InputError(f'Unknown {what} "{shortened(name)}".{nearest(name, options)}')
    return option


def matching(name: str, options: list[str]) -> str | None:
    if name in options:
        return name
    return next((option for option in options if option.casefold() == name.casefold()), None)
