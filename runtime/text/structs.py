"""Parsed data as structs, with errors that say how to mend it."""

from functools import cache
from typing import Any, NoReturn, TypeVar

import msgspec
from msgspec import inspect

from runtime.text.names import matching, nearest, shortened
from runtime.values.errors import InputError

T = TypeVar("T")

_LISTS = (inspect.CollectionType, inspect.TupleType)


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
            if (literal := matching(value, literals)) is not None:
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
            self.fail(at, f'unknown value "{shortened(value)}".{nearest(value, options)}')
        for member in members:
            if isinstance(member, inspect.CollectionType) and isinstance(value, str | dict):
                return [self.fit(value, member.item_type, at)]
        wanted = " or ".join(dict.fromkeys(filter(None, map(_noun, members))))
        if isinstance(value, dict | list):
            found = "a table" if isinstance(value, dict) else "a list"
        else:
            found = shortened(msgspec.json.encode(value, enc_hook=str).decode())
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
                self.fail(at, f'unknown key "{shortened(key)}".{nearest(key, fields)}')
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
