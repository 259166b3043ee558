"""TOML that people wrote by hand, read with errors that say how to mend it."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from runtime.documents.decoding import decode_or_guess
from runtime.documents.errors import Unreadable
from runtime.text.names import shortened
from runtime.values.errors import InputError
from runtime.values.text import wellformed

MAX_BYTES = 1_000_000
MAX_DEPTH = 32

BACKSLASH_HINT = (
    "In double quotes a backslash starts an escape. For a Windows path, use single quotes "
    "('C:\\notes\\a.md') or forward slashes. Elsewhere, double the backslash."
)

_PACKAGE = Path(__file__).resolve().parents[1]
_SHIPPED = (_PACKAGE, (_PACKAGE / "configs").resolve())
"""Moot's own files are UTF-8, so a command that reads no others need not load the detector."""
_NOTICES: ContextVar[list[str]] = ContextVar("encoding_notices")

_KEY_PART = r"""(?:[\w-]++|'[^'\n]*+'|"(?:[^"\\\n]|\\.)*+")"""
_LONG_KEY = re.compile(rf"(?:^|[\[{{,])(?:[ \t]*+{_KEY_PART}[ \t]*+\.){{{MAX_DEPTH + 1}}}", re.M)

# The first whose pattern is in the line that tomllib stopped at.
_HINTS = {
    "```": "``` is a Markdown code fence, not TOML. Delete the fence lines.",
    "[“”„‟‘’‚«»＂]": 'TOML does not take a typographic quote around text. Use a straight ".',
    "[\u00a0\u2000-\u200b\u202f\u3000]": "It has a no-break or other special space. Retype it.",
    r"\\": BACKSLASH_HINT,
    "": 'Write key = "text", with text that has quotes or several lines between """ and """.',
}


@contextmanager
def encoding_notices() -> Iterator[list[str]]:
    """Gathers a notice for each file that is read meanwhile and is not Unicode."""
    notices: list[str] = []
    token = _NOTICES.set(notices)
    try:
        yield notices
    finally:
        _NOTICES.reset(token)


def read_text(path: str | Path, limit: int = MAX_BYTES) -> str:
    """The text of a file of at most `limit` bytes, in any common encoding."""
    try:
        with Path(path).open("rb") as file:
            data = file.read(limit + 1)
        if len(data) > limit:
            raise Unreadable(f"is over the limit of {limit / 1e6:g} MB. Shorten it.")
        if any(map(Path(path).resolve().is_relative_to, _SHIPPED)):
            return data.decode()
        text, doubts = decode_or_guess(data)
        if damage := [doubt for doubt in doubts if "damaged" in doubt]:
            raise Unreadable(f"cannot be read exactly: {damage[0]} Save it as UTF-8.")
        if (notices := _NOTICES.get(None)) is not None:
            notices += (f"{path}: {doubt}" for doubt in doubts)
        return text
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read: {cause}. Check the path.") from None
    except Unreadable as error:
        raise InputError(f"{path} {error}") from None


def read_toml(path: str | Path) -> dict[str, Any]:
    return parse_toml(read_text(path), str(path))


def parse_toml(text: str, source: str) -> dict[str, Any]:
    if len(text) > MAX_BYTES:
        raise InputError(f"{source} is over the limit of {MAX_BYTES / 1e6:g} MB. Shorten it.")
    too_deep = InputError(f"{source} is nested deeper than the limit of {MAX_DEPTH} levels.")
    if _LONG_KEY.search(text):  # tomllib would take quadratic time over it.
        raise too_deep
    try:
        data = tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise InputError(f"{source} is not valid TOML: {error}. {_advice(text, error)}") from None
    if _deeper(data, MAX_DEPTH):
        raise too_deep
    return data


def as_table(data: Mapping[str, Any], source: str) -> dict[str, Any]:
    """A copy of a program's dictionary, within the limits of a file."""
    try:
        written = json.dumps(dict(data), ensure_ascii=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{source} must hold plain data only: {error}.") from None
    if len(written) > MAX_BYTES:
        raise InputError(f"{source} is over the limit of {MAX_BYTES / 1e6:g} MB. Shorten it.")
    table: dict[str, Any] = json.loads(wellformed(written))
    if _deeper(table, MAX_DEPTH):
        raise InputError(f"{source} is nested deeper than the limit of {MAX_DEPTH} levels.")
    return table


def _advice(text: str, error: ValueError) -> str:
    """The line that tomllib stopped at, and how such a line is usually mended."""
    found = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(found[1]) - 1] if found else text.rstrip().rpartition("\n")[2]
    hint = next(hint for pattern, hint in _HINTS.items() if re.search(pattern, line))
    return f"The line is: {shortened(line.strip())}\n{hint}"


def _deeper(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_deeper(child, levels - 1) for child in children)
