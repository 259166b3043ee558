"""A model's arguments, checked against the top level of a tool's schema."""

from typing import Any

import msgspec

from runtime.text.names import nearest
from runtime.tools.tool import Refused

_TYPES: dict[str, type] = {
    "string": str,
    "integer": int,
    "number": float,
    "boolean": bool,
    "array": list,
    "object": dict,
}


def checked(arguments: object, schema: dict[str, Any]) -> dict[str, Any]:
    """Forgives what models often do: null for an argument left out, and "3" for 3."""
    if not isinstance(arguments, dict):
        raise Refused("The arguments must be a JSON object.")
    properties, required = schema.get("properties", {}), schema.get("required", ())
    result = {}
    for name, value in arguments.items():
        if name not in properties and schema.get("additionalProperties") is False:
            raise Refused(f'Unknown argument "{name[:80]}".{nearest(name, properties)}')
        if value is not None or name in required:
            result[name] = _value(name, value, properties.get(name, {}))
    if missing := [name for name in required if name not in result]:
        raise Refused(f'The argument "{missing[0]}" is missing.')
    return result


def _value(name: str, value: object, schema: dict[str, Any]) -> object:
    kind = schema.get("type")
    if isinstance(kind, str) and kind in _TYPES:
        try:
            value = msgspec.convert(value, _TYPES[kind], strict=False)
        except msgspec.ValidationError:
            raise Refused(f'The argument "{name}" must be of type {kind}.') from None
    if "enum" in schema and value not in schema["enum"]:
        advice = nearest(str(value), map(str, schema["enum"]))
        raise Refused(f'Unknown {name} "{str(value)[:80]}".{advice}')
    return value
