"""TOML that people wrote by hand, read into structs with errors that say how to mend it."""

import difflib
import re
import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import msgspec
from msgspec import inspect

from runtime.documents.decoding import decode
from runtime.documents.errors import Unreadable
from runtime.values.errors import InputError

T = TypeVar("T")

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
_LISTS = (inspect.CollectionType, inspect.TupleType)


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
            f"in {_brief(string)} a backslash starts an escape, as it always does in double "
            "quotes. For a Windows path, use single quotes ('C:\\notes\\a.md') or forward "
            "slashes. Elsewhere, double the backslash."
        )
    return ""


def _quoted(text: str, error: ValueError) -> str:
    """The line that tomllib stopped at, for the user to recognise."""
    found = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(found[1]) - 1] if found else text.rstrip().rpartition("\n")[2]
    return (
        f" The line is: {_brief(line.strip())}\n"
        'Write key = "text", with text that has quotes or several lines between """ and """.'
    )


def _brief(text: str) -> str:
    shown = "".join(c if c.isprintable() else " " for c in text[:80])
    return shown + "…" * (len(text) > 80)


def _deeper(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_deeper(child, levels - 1) for child in children)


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
    if (option := _match(name, options)) is None:
        raise InputError(f'Unknown {what} "{_brief(name)}".{nearest(name, options)}')
    return option


def _match(name: str, options: list[str]) -> str | None:
    if name in options:
        return name
    return next((option for option in options if option.casefold() == name.casefold()), None)


def convert(data: object, type: type[T], source: str) -> T:
    """`msgspec.convert` for hand-written data. Errors name `source` and the key.

    One value stands for a list of one, literals match in any letter case, and an unknown key is
    always an error.
    """
    converter = _Converter(source)
    return converter.build(converter.fit(data, _type_info(type), ""), type, "")  # type: ignore[arg-type]


@cache
def _type_info(type: Any) -> inspect.Type:
    return inspect.type_info(type)


class _Converter:
    """Walks data beside its type, because msgspec's own error paths leave out table keys."""

    def __init__(self, source: str) -> None:
        self._source = source

    def fail(self, at: str, cause: str) -> NoReturn:
        where = f"{at.lstrip('.')}: " if at else ""
        raise InputError(f"{self._source}: {where}{cause}") from None

    def build(self, value: object, type: type[T], at: str) -> T:
        try:
            return msgspec.convert(value, type, dec_hook=lambda custom, raw: custom(raw))
        except msgspec.ValidationError as error:
            cause, _, inner = str(error).partition(" - at `$")
            self.fail(at + inner.rstrip("`"), cause.rstrip(".") + ".")

    def fit(self, value: Any, info: inspect.Type, at: str) -> Any:
        members = _members(info)
        if isinstance(value, str):
            literals = [str(v) for m in members for v in _literals(m) if isinstance(v, str)]
            if (literal := _match(value, literals)) is not None:
                return literal
        takers = [member for member in members if _takes(member, value)]
        match takers[0] if takers else None:
            case inspect.StructType() if isinstance(value, dict):
                return self._struct(value, takers, at)
            case inspect.DictType(key_type=keys, value_type=values):
                return {
                    self.fit(k, keys, at): self.fit(v, values, f"{at}.{k}")
                    for k, v in value.items()
                }
            case inspect.CollectionType(item_type=item):
                return [self.fit(v, item, f"{at}[{i}]") for i, v in enumerate(value)]
            case inspect.TupleType(item_types=items):
                if len(value) != len(items):
                    self.fail(at, f"expected a list of {len(items)} values, not {len(value)}.")
                return [self.fit(v, items[i], f"{at}[{i}]") for i, v in enumerate(value)]
            case None:
                return self._misfit(value, members, at)
        return value

    def _misfit(self, value: Any, members: list[inspect.Type], at: str) -> Any:
        if isinstance(value, str) and (options := [str(v) for m in members for v in _literals(m)]):
            self.fail(at, f'unknown value "{_brief(value)}".{nearest(value, options)}')
        for member in members:
            if isinstance(member, inspect.CollectionType) and isinstance(value, str | dict):
                return [self.fit(value, member.item_type, at)]
        wanted = " or ".join(dict.fromkeys(filter(None, map(_noun, members))))
        if isinstance(value, dict | list):
            found = "a table" if isinstance(value, dict) else "a list"
        else:
            found = _brief(msgspec.json.encode(value, enc_hook=str).decode())
        return self.fail(at, f"expected {wanted}, not {found}.")

    def _struct(self, table: dict[str, Any], takers: list[inspect.Type], at: str) -> Any:
        structs = [taker for taker in takers if isinstance(taker, inspect.StructType)]
        struct, table = structs[0], dict(table)
        if (key := struct.tag_field) and (key in table or len(structs) > 1):
            tags = {str(each.tag): each for each in structs}
            if key not in table:
                self.fail(at, f'the key "{key}" is missing. Choose from: {", ".join(tags)}.')
            tag = self.fit(str(table.pop(key)), inspect.LiteralType(tuple(tags)), f"{at}.{key}")
            struct = tags[tag]
        fields = {field.encode_name: field for field in struct.fields}
        for key in table:
            if key not in fields:
                self.fail(at, f'unknown key "{_brief(key)}".{nearest(key, fields)}')
        for key, field in fields.items():
            if field.required and key not in table:
                self.fail(at, f'the key "{key}" is missing. Add it.')
        fitted = {key: self.fit(v, fields[key].type, f"{at}.{key}") for key, v in table.items()}
        return self.build(fitted, struct.cls, at)


def _members(info: inspect.Type) -> list[inspect.Type]:
    if isinstance(info, inspect.Metadata):
        return _members(info.type)
    if isinstance(info, inspect.UnionType):
        return [member for each in info.types for member in _members(each)]
    return [info]


def _literals(info: inspect.Type) -> tuple[object, ...]:
    if isinstance(info, inspect.EnumType):
        return tuple(member.value for member in info.cls)
    return info.values if isinstance(info, inspect.LiteralType) else ()


def _takes(info: inspect.Type, value: object) -> bool:
    """Whether `value` is of the right kind. What is not listed here is left to msgspec."""
    match info:
        case inspect.LiteralType() | inspect.EnumType():
            return value in _literals(info)
        case inspect.StructType(cls=cls):
            return isinstance(value, dict | cls)
        case inspect.CustomType(cls=cls) if not issubclass(cls, str):
            return True
    kind = _KINDS.get(type(info))
    if isinstance(info, _LISTS):
        return isinstance(value, list | tuple)
    return kind is None or (
        isinstance(value, kind[0]) and (kind[0] is bool) == (type(value) is bool)
    )


def _noun(info: inspect.Type) -> str:
    if options := _literals(info):
        return f"one of {', '.join(map(str, options))}"
    return "a list" if isinstance(info, _LISTS) else _KINDS[type(info)][1]


_KINDS: dict[type, tuple[Any, str]] = {
    inspect.StrType: (str, "text in quotes"),
    inspect.CustomType: (str, "text in quotes"),
    inspect.BoolType: (bool, "true or false"),
    inspect.IntType: (int, "a whole number"),
    inspect.FloatType: (int | float, "a number"),
    inspect.DictType: (dict, "a table"),
    inspect.StructType: (dict, "a table"),
    inspect.NoneType: (type(None), ""),
}
