"""Typed replies: their JSON Schema, their description in words, and their Markdown."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from msgspec import Struct

from runtime.protocols.language.schema import Field, Seat
from runtime.protocols.prompts.styles import Style
from runtime.protocols.templates.embedding import closed

_QUOTED = re.compile(r'["“]([^"“”]+)["”]')
_JSON_TYPES = {"bool": "boolean", "int": "integer", "number": "number"}


class Vocabulary(Struct, frozen=True):
    """The names that a reply may use. Each maps the name a model sees to the real one."""

    seats: dict[str, str]
    cases: dict[str, str]
    style: Style
    agents: tuple[str, ...] = ()
    items: dict[str, list[str]] = {}
    """The ids that must be answered, by the phase that listed them."""
    reading: bool = False
    """A reply can be read without its optional fields, or with a list of the wrong length."""
    hide: Callable[[str], str] = str
    """Puts aliases in place of the debaters' names."""
    words: tuple[int, int] | None = None
    """The limits of the whole reply."""
    declared: Mapping[str, Seat] = {}
    """The protocol's seats, by their real names."""

    def each(self, field: Field) -> dict[str, str]:
        if field.answers:
            return {id: id for id in self.items[field.answers]}
        return self.seats if field.each == "seat" else self.cases

    def options(self, field: Field) -> tuple[str, ...]:
        """The values that a reply may give, as its model sees them."""
        return tuple(self.choices(field))

    def choices(self, field: Field) -> Mapping[str, str]:
        if field.type == "seat":
            return self.seats
        if field.type == "agent":
            return {agent: agent for agent in self.agents}
        shown = {self.hide(option): option for option in field.options}
        return shown if len(shown) == len(field.options) else {o: o for o in field.options}


def json_schema(fields: Mapping[str, Field], names: Vocabulary) -> dict[str, Any]:
    schema = _object({name: _schema(field, names) for name, field in fields.items()})
    needed = [name for name, field in fields.items() if not (names.reading and _omissible(field))]
    return schema | {"required": needed}


def _omissible(field: Field) -> bool:
    return field.optional and not (field.many or field.each)


def _object(properties: dict[str, Any]) -> dict[str, Any]:
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


def _schema(field: Field, names: Vocabulary) -> dict[str, Any]:
    schema = _one(field, names)
    if field.many:
        least, most = names.style.entries(*field.many)
        bounds = (
            {"minItems": min(least, 1)} if names.reading else {"minItems": least, "maxItems": most}
        )
        schema = {"type": "array", "items": schema, **bounds}
    if field.each:
        schema = _object(
            {shown: _about(real, field, schema, names) for shown, real in names.each(field).items()}
        )
    return schema | {"description": text} if (text := _help(field, names)) else schema


def _about(key: str, field: Field, schema: dict[str, Any], names: Vocabulary) -> dict[str, Any]:
    """A small model gets no say in a `from_seat` field, where it might reverse a seat's stance."""
    if names.reading or not names.style.copies_seats:
        return schema
    fixed = {
        name: {"type": "string", "enum": [names.hide(names.style.trimmed(text))]}
        for name, each in field.fields.items()
        if each.from_seat and (text := getattr(names.declared[key], each.from_seat))
    }
    return schema | {"properties": schema["properties"] | fixed} if fixed else schema


def _one(field: Field, names: Vocabulary) -> dict[str, Any]:
    schema: dict[str, Any]
    if names.reading and field.optional and _is_text(field):
        return {"anyOf": [{"type": "string"}, {"type": "null"}]}
    if field.fields:
        schema = json_schema(field.fields, names)
    elif options := names.options(field):
        schema = {"type": "string", "enum": list(options)}
    elif field.type in _JSON_TYPES:
        bounds = {"minimum": field.min, "maximum": field.max}
        kind = int if field.type == "int" else float
        schema = {key: kind(bound) for key, bound in bounds.items() if bound is not None}
        schema["type"] = _JSON_TYPES[field.type]
    elif field.type == "quote":
        return {"type": "string", "x-quote": True}
    else:
        schema = {"type": "string"} if field.optional else {"type": "string", "minLength": 1}
        return schema | names.style.text_limits(field)
    return {"anyOf": [schema, {"type": "null"}]} if field.optional else schema


def _is_text(field: Field) -> bool:
    return field.type in ("text", "quote") and not (field.options or field.fields)


def _help(field: Field, names: Vocabulary) -> str:
    parts = [names.hide(" ".join(field.help.split()))]
    if field.many:
        parts.append(f"Entries: {span(field.many)}.")
    if field.options:
        return " ".join(filter(None, parts))
    bounds = {"At least": field.min, "At most": field.max}
    parts += (f"{word} {bound:.15g}." for word, bound in bounds.items() if bound is not None)
    if field.type == "quote":
        parts.append("Copied word for word.")
    # A range that is looser than the whole reply's would seem to contradict it.
    if field.words and not (names.words and _encloses(field.words, names.words)):
        parts.append(f"Words: {span(field.words)}.")
    if field.sentences:
        parts.append(f"Sentences: {span(field.sentences)}.")
    return " ".join(filter(None, parts))


def _encloses(outer: tuple[int, int], inner: tuple[int, int]) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def span(bounds: tuple[int, int]) -> str:
    least, most = bounds
    return f"{least}" if least == most else f"{least} to {most}" if least else f"at most {most}"


def outline(fields: Mapping[str, Field], names: Vocabulary, indent: str = "") -> Iterator[str]:
    """The fields as a nested list, for endpoints that ignore a schema. It holds no example."""
    for name, field in fields.items():
        kind = "object" if field.fields else _JSON_TYPES.get(field.type, "string")
        if options := names.options(field):
            kind = "one of " + ", ".join(f'"{option}"' for option in options)
        if field.optional:
            kind += ", may be empty" if kind == "string" else ", or null"
        if field.many:
            kind = f"array; each entry: {kind}"
        if field.each:
            kind = f"object with the keys {', '.join(names.each(field))}; each value: {kind}"
        yield f"{indent}- `{name}` ({kind}) {_help(field, names)}".rstrip()
        yield from outline(field.fields, names, indent + "  ")


def restored(
    fields: Mapping[str, Field],
    values: Mapping[str, Any],
    names: Vocabulary,
    unmask: Callable[[str], str],
) -> dict[str, Any]:
    """A validated reply, with the real names in place of those that the model saw."""

    def one(field: Field, value: Any) -> Any:
        if value is None:
            return "" if _is_text(field) else None
        if field.fields:
            return restored(field.fields, value, names, unmask)
        if choices := names.choices(field):
            return choices[value]
        if field.type == "quote":
            value = _unquoted(value.strip())
        return unmask(value.strip()) if isinstance(value, str) else value

    def several(field: Field, value: Any) -> Any:
        return [one(field, each) for each in value] if field.many else one(field, value)

    return {
        name: {real: several(field, values[name][key]) for key, real in names.each(field).items()}
        if field.each
        else several(field, values.get(name))
        for name, field in fields.items()
    }


def _unquoted(text: str) -> str:
    """Without the quotation marks that a model may put around it, since templates add their own."""
    return whole[1] if (whole := _QUOTED.fullmatch(text)) else text


def held(
    fields: Mapping[str, Field], values: Mapping[str, Any], at: str = "", seat: str = ""
) -> Iterator[tuple[str, Field, list[Any], str]]:
    """Each field at any depth: its path, its value or values, and the seat that it is about."""
    seat = next(
        (values[n] for n, f in fields.items() if f.type == "seat" and not (f.many or f.each)), seat
    )
    for name, field in fields.items():
        for key, value in (values[name] if field.each else {"": values[name]}).items():
            path = f"{at}{name}.{key}" if key else f"{at}{name}"
            about = key if field.each == "seat" else seat or ""
            several = value if field.many else [value]
            yield path, field, several, about
            for group in filter(None, several) if field.fields else ():
                yield from held(field.fields, group, f"{path}.", about)


def markdown(value: Any, titles: Mapping[str, str]) -> str:
    """Any typed value for people to read, when the protocol has no template for it."""
    if not isinstance(value, dict):
        return _nested(value, titles, "").strip()
    return "\n\n".join(
        f"**{_label(key, titles)}:**{_nested(each, titles, '')}"
        for key, each in value.items()
        if each not in (None, "", [])
    )


def _label(key: str, titles: Mapping[str, str]) -> str:
    return titles.get(key) or key[:1].upper() + key[1:].replace("_", " ")


def _nested(value: Any, titles: Mapping[str, str], indent: str) -> str:
    if isinstance(value, dict):
        rows = [(f" {_label(key, titles)}:", each) for key, each in value.items()]
    elif isinstance(value, list):
        rows = [(f" **{n}.**" if isinstance(v, dict) else "", v) for n, v in enumerate(value, 1)]
    elif isinstance(value, bool):
        return " yes" if value else " no"
    else:
        return f" {closed(str(titles.get(value, value)), starts_line=False)}"
    return "".join(
        f"\n{indent}-{label}{_nested(each, titles, indent + '  ')}"
        for label, each in rows
        if each not in (None, "", [])
    )
