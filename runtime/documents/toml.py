"""TOML that people wrote by hand, read with errors that say how to mend it."""

import re
import tomllib
from pathlib import Path
from typing import Any

from runtime.documents.decoding import decode
from runtime.documents.errors import Unreadable
from runtime.text.names import shortened
from runtime.values.errors import InputError

MAX_BYTES = 1_000_000
MAX_DEPTH = 32

_TOKEN = re.compile(
    r"""\#[^\n]*+
    | '''.*?'{3,5} | '[^'\n]*+'
    | (?P<basic> "{3}(?:[^"\\]++|\\.|"(?!""))*+(?:"{3,5})? | "(?:[^"\\\n]++|\\.)*+"? )
    | (?P<curly> [“”„‟‘’‚«»＂] )
    | (?P<space> [\u00a0\u2000-\u200b\u202f\u3000] ) | (?P<fence> ``` )
    | (?P<key> \. ) | (?P<end> [=,\n] )""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r'\\(?:[btnfr"\\]|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[ \t]*\n|(?P<bad>))')
# Backslashes that TOML accepts but that were meant as separators. "Plan B:\nWait" is not one.
_WINDOWS_PATH = re.compile(
    r"""^"(?:[A-Za-z]:|\.\.?|~)\\(?:[btfr]|n[a-z][^:?]*+$)
    | ^"[\w.-]++(?<!\.)(?:\\[btnfr][\w-]*+)++[\w -]*+(?:\.\w++)*\.[A-Za-z]\w{0,4}"$
    | \b[A-Z]:\\(?:[bfr]|t[a-z]|n[a-z][\w-]*+(?:\\[btfr]|(?:\\n[\w-]++)*+\.[a-z]))""",
    re.VERBOSE,
)


def read_text(path: str | Path, limit: int = MAX_BYTES) -> str:
    """The text of a file of at most `limit` bytes, in any common encoding."""
    try:
        with Path(path).open("rb") as file:
            data = file.read(limit + 1)
        if len(data) > limit:
            raise Unreadable(f"is over the limit of {limit / 1e6:g} MB. Shorten it.")
        return decode(data)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read: {cause}. Check the path.") from None
    except Unreadable as error:
        raise InputError(f"{path} {error}") from None


def read_toml(path: str | Path) -> dict[str, Any]:
    text = read_text(path)
    too_deep = InputError(f"{path} is nested deeper than the limit of {MAX_DEPTH} levels.")
    dots = 0
    for token in _TOKEN.finditer(text):
        # tomllib takes quadratic time over a long dotted key, so that is caught before it runs.
        dots = 0 if token.lastgroup == "end" else dots + (token.lastgroup == "key")
        if dots > MAX_DEPTH:
            raise too_deep
        if mistake := _mistake(token):
            line = text.count("\n", 0, token.start()) + 1
            raise InputError(f"{path}, line {line}: {mistake}")
    try:
        data = tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}.{_quoted(text, error)}") from None
    if _deeper(data, MAX_DEPTH):
        raise too_deep
    return data


def _mistake(token: re.Match[str]) -> str:
    if token.lastgroup == "curly":
        return f'{token[0]} is a typographic quote, which TOML does not take. Use a straight ".'
    if token.lastgroup == "space":
        return f"there is a no-break or other special space (U+{ord(token[0]):04X}). Retype it."
    if token.lastgroup == "fence":
        return "``` is a Markdown code fence, not TOML. Delete the fence lines."
    if token.lastgroup != "basic":
        return ""
    string = token[0]
    if not string.endswith('"') and re.search("[“”]", string):
        return 'the text ends in a typographic quote, which TOML does not take. Use a straight ".'
    if "\\" in string and (
        any(escape.lastgroup for escape in _ESCAPE.finditer(string)) or _WINDOWS_PATH.search(string)
    ):
        return (
            f"in {shortened(string)} a backslash starts an escape, as it always does in double "
            "quotes. For a Windows path, use single quotes ('C:\\notes\\a.md') or forward "
            "slashes. Elsewhere, double the backslash."
        )
    return ""


def _quoted(text: str, error: ValueError) -> str:
    """The line that tomllib stopped at, for the user to recognise."""
    found = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(found[1]) - 1] if found else text.rstrip().rpartition("\n")[2]
    return (
        f" The line is: {shortened(line.strip())}\n"
        'Write key = "text", with text that has quotes or several lines between """ and """.'
    )


def _deeper(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_deeper(child, levels - 1) for child in children)
