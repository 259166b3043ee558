"""A caller's own form for the verdict, as one more field of the phases that give it.

The form is then part of the protocol, so the journal keeps it for a resume or a replay.
"""

import math
from collections.abc import Mapping
from typing import Any, Literal

from msgspec.structs import replace

from runtime.protocols.language.schema import Field, Protocol
from runtime.protocols.language.validation import validate
from runtime.values.errors import InputError

OUTPUT = "typed_answer"
"""The field's name, in a reply and in `verdict.detail`."""

Schema = Mapping[str, Any]

_HELP = "The same decision, in the form that the user's program reads."
_TYPES: dict[str, Literal["text", "bool", "int", "number"]] = {
    "string": "text",
    "boolean": "bool",
    "integer": "int",
    "number": "number",
}
_TOLD = ("format", "pattern", "minLength", "maxLength", "multipleOf", "uniqueItems")
_EXCLUSIVE = ("exclusiveMinimum", "exclusiveMaximum")
_OPEN_LIST = 10
_DEPTH = 8


def with_output(protocol: Protocol, form: Field) -> Protocol:
    if protocol.findings:
        raise InputError(f"Code gives the verdict of {protocol.name}. Read `verdict.detail`.")
    phases = tuple(
        replace(phase, output=phase.output | {OUTPUT: form})
        if phase.id in protocol.verdict.source
        else phase
        for phase in protocol.phases
    )
    validate(extended := replace(protocol, phases=phases), f"{protocol.name} with output_type")
    return extended


def output_of(protocol: Protocol) -> Field | None:
    deciding = (phase for phase in protocol.phases if phase.id in protocol.verdict.source)
    return next((phase.output[OUTPUT] for phase in deciding if OUTPUT in phase.output), None)


class OutputSchema:
    """A JSON Schema of an object. `name` is what error messages call it."""

    def __init__(self, schema: Schema, name: str) -> None:
        self._schema = schema
        form = self._field(schema, name, 0)
        if not form.fields or form.many or form.optional:
            raise InputError(f"{name} must be a class with named fields.")
        self.form = replace(form, help=f"{_HELP} {form.help}".strip())

    def restored(self, value: Any, schema: Schema | None = None) -> Any:
        """A turn keeps a missing text as "", where the schema may want null."""
        schema, nullable = self._resolved(schema or self._schema)
        if isinstance(value, dict):
            return {k: self.restored(v, schema["properties"][k]) for k, v in value.items()}
        if isinstance(value, list):
            return [self.restored(each, schema["items"]) for each in value]
        return None if nullable and value == "" else value

    def _resolved(self, schema: Schema) -> tuple[Schema, bool]:
        """Without its reference and its null, and whether it had a null."""
        others = [each for each in schema.get("anyOf", ()) if each.get("type") != "null"]
        nullable = len(others) < len(schema.get("anyOf", ()))
        if len(others) == 1:
            schema = {**others[0], **{k: v for k, v in schema.items() if k != "anyOf"}}
        if reference := schema.get("$ref"):
            schema = {**self._schema["$defs"][reference.rpartition("/")[2]], **schema}
        return schema, nullable

    def _field(self, written: Schema, at: str, depth: int) -> Field:
        if depth > _DEPTH:
            raise InputError(f"{at} holds itself, or lies more than {_DEPTH} levels deep.")
        schema, nullable = self._resolved(written)
        told = [f"{key}: {schema[key]}." for key in (*_TOLD, *_EXCLUSIVE) if key in schema]
        help = " ".join((schema.get("description", ""), *told)).strip()
        options = schema.get("enum") or ([schema["const"]] if "const" in schema else [])
        kind = schema.get("type")
        if options and all(isinstance(option, str) for option in options):
            return Field(help=help, options=tuple(options), optional=nullable)
        if kind in _TYPES and not options:
            optional = nullable or schema.get("default") == ""
            least, most = _bounds(schema)
            return Field(help=help, type=_TYPES[kind], optional=optional, min=least, max=most)
        if properties := schema.get("properties"):
            fields = {k: self._field(v, f"{at}.{k}", depth + 1) for k, v in properties.items()}
            return Field(help=help, fields=fields, optional=nullable)
        if schema.get("items") and not (item := self._field(schema["items"], at, depth + 1)).many:
            fewest = schema.get("minItems", 0)
            many = (fewest, min(schema.get("maxItems", max(fewest, _OPEN_LIST)), 100))
            return replace(item, help=f"{help} {item.help}".strip(), many=many)
        raise InputError(
            f"A model cannot be held to the type of {at}. Use text, a number, a boolean, a choice "
            "among texts, a class with such fields, or a list of one of these. Each may be None."
        )


def _bounds(schema: Schema) -> tuple[float | None, float | None]:
    above, below = (schema.get(key) for key in _EXCLUSIVE)
    if schema["type"] == "integer":
        above = None if above is None else math.floor(above) + 1
        below = None if below is None else math.ceil(below) - 1
    return schema.get("minimum", above), schema.get("maximum", below)
