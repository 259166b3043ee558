"""Fit a parsed reply to a JSON Schema, mending only what can be read in one way."""

import json
import math
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from runtime.protocols.results.answers import canonical, same
from runtime.values.text import wellformed

Schema = Mapping[str, Any]

_NUMERAL = re.compile(r"-?\d+(?:\.\d+)?")
_PLACEHOLDER = re.compile(
    r"[<\[{]+ ?(?:(?:your|insert)[ _][\w ]+|(?:(?:the|final)[ _])?answer|[\w ]+[ _]here) ?[>\]}]+"
    r"|your[ _][\w ]+[ _]here",
    re.I,
)


class Misfit(Exception):
    """Each argument says where a value departs from its schema, and how."""


def coerce(value: object, schema: Schema, path: str = "") -> Any:
    """Return `value` as `schema` wants it, or raise `Misfit` with every fault found."""
    kind = schema.get("type")
    if "anyOf" in schema:
        return _any_of(value, schema["anyOf"], path)
    if isinstance(kind, list):
        return _any_of(value, [{**schema, "type": one} for one in kind], path)
    if "const" in schema:
        return _option(value, [schema["const"]], path)
    if "enum" in schema:
        return _option(value, schema["enum"], path)
    match kind or ("object" if "properties" in schema else None):
        case "object":
            return _object(value, schema, path)
        case "array":
            return _array(value, schema, path)
        case "string":
            return _string(value, schema, path)
        case "integer" | "number":
            return _number(value, schema, path)
        case "boolean":
            return _option(value, [True, False], path)
        case "null":
            return _option(value, [None], path)
    return _untyped(value, path)


def field_name(key: str) -> str:
    """Fold a key, so that "Would change if" finds `would_change_if`."""
    return re.sub(r"[\s_-]+", "_", key.strip().casefold())


def _misfit(path: str, wanted: str, value: object) -> Misfit:
    shown = str(value) if isinstance(value, Decimal) else _json(value)
    shown = shown if len(shown) <= 60 else shown[:60] + "…"
    return Misfit(wellformed(f"`{path}` must be {wanted}, but is {shown}."))


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=float)


def _any_of(value: object, choices: list[Schema], path: str) -> object:
    fitted, faults = [], []
    for choice in sorted(choices, key=lambda choice: choice.get("type") == "null"):
        try:
            fitted.append(coerce(value, choice, path))
        except Misfit as misfit:
            # Not the exception, whose frames would hold the whole run until a full collection.
            faults.append(misfit.args)
    if not fitted:
        raise Misfit(*faults[0])
    return next((fit for fit in fitted if _json(fit) == _json(value)), fitted[0])


def _option(value: object, options: list[object], path: str) -> object:
    if isinstance(value, str | bool | int | Decimal | None):
        written = str(value) if isinstance(value, Decimal) else value
        for option in options:
            if type(option) is type(written) and option == written:
                return option
        if folded := field_name(canonical(value)):
            alike = [option for option in options if field_name(canonical(option)) == folded]
            alike = alike or [option for option in options if same(option, value)]
            if len(alike) == 1:
                return alike[0]
    listed = ", ".join(map(_json, options))
    raise _misfit(path, listed if len(options) == 1 else f"one of {listed}", value)


def _string(value: object, schema: Schema, path: str) -> str:
    if not isinstance(value, str | int | Decimal):
        raise _misfit(path, "text", value)
    text = _json(value) if isinstance(value, bool) else wellformed(str(value))
    if len(text.strip()) < (least := schema.get("minLength", 0)):
        wanted = "text that is not empty" if least == 1 else f"{least} characters or more"
        raise _misfit(path, wanted, value)
    if _PLACEHOLDER.fullmatch(text.strip()):
        raise _misfit(path, "your own words and no placeholder", value)
    return text


def _number(value: object, schema: Schema, path: str) -> int | float:
    whole = schema["type"] == "integer"
    low, high = schema.get("minimum"), schema.get("maximum")
    wanted = "a whole number" if whole else "a number"
    if low is not None and high is not None:
        wanted += f" from {low} to {high}"
    elif low is not None or high is not None:
        wanted += f" of at least {low}" if high is None else f" of at most {high}"
    if isinstance(value, str) and _NUMERAL.fullmatch(numeral := canonical(value)):
        exact = Decimal(numeral)
    elif isinstance(value, int | Decimal) and not isinstance(value, bool):
        exact = Decimal(value)
    else:
        raise _misfit(path, wanted, value)
    if not math.isfinite(exact) or (whole and exact != exact.to_integral_value()):
        raise _misfit(path, wanted, value)
    number = int(exact) if whole or exact.as_tuple().exponent == 0 else float(exact)
    if (low is not None and number < low) or (high is not None and number > high):
        raise _misfit(path, wanted, value)
    return number


def _array(value: object, schema: Schema, path: str) -> list[object]:
    # A lone "none" or "N/A" may mean an empty list or a list of one, so nothing is wrapped.
    if not isinstance(value, list):
        raise _misfit(path, "a list", value)
    first, rest = schema.get("prefixItems", []), schema.get("items", {})
    low = schema.get("minItems", 0)
    high = len(first) if rest is False else schema.get("maxItems", math.inf)
    if not low <= len(value) <= high:
        bound = f"at least {low}" if len(value) < low else f"at most {high}"
        wanted = f"exactly {low}" if low == high else bound
        raise Misfit(f"`{path}` must have {wanted} items, but has {len(value)}.")
    rest = rest if isinstance(rest, Mapping) else {}
    return _all(
        [
            (item, first[n] if n < len(first) else rest, f"{path}[{n}]")
            for n, item in enumerate(value)
        ]
    )


def _object(value: object, schema: Schema, path: str) -> object:
    if not isinstance(value, dict):
        raise _misfit(path, "an object", value)
    if "properties" not in schema:
        return _untyped(value, path)
    properties, required = schema["properties"], schema.get("required", ())
    variants: dict[str, list[object]] = {}
    for key in value.keys() - properties.keys():
        variants.setdefault(field_name(key), []).append(value[key])
    fields, faults = {}, []
    for name, field in properties.items():
        where = f"{path}.{name}" if path else name
        given = [value[name]] if name in value else []
        given += variants.get(field_name(name), [])
        if len(given) > 1 and len(set(map(_json, given))) > 1:
            faults.append(f"`{where}` is given twice, with different values.")
        elif given and (given[0] is not None or name in required or _nullable(field)):
            fields[name] = given[0], field, where
        elif name in required:
            faults.append(f"`{where}` is missing.")
    return dict(zip(fields, _all(list(fields.values()), *faults), strict=True))


def _nullable(schema: Schema) -> bool:
    try:
        coerce(None, schema)
    except Misfit:
        return False
    return True


def _all(parts: list[tuple[object, Schema, str]], *known: str) -> list[object]:
    """Coerce every part before giving up: a model gets one more try, so it needs every fault."""
    values, faults = [], list(known)
    for part in parts:
        try:
            values.append(coerce(*part))
        except Misfit as misfit:
            faults += misfit.args
            if len(faults) >= 10:
                break
    if faults:
        raise Misfit(*faults[:10])
    return values


def _untyped(value: object, path: str) -> object:
    match value:
        case dict():
            return {wellformed(key): _untyped(item, path) for key, item in value.items()}
        case list():
            return [_untyped(item, path) for item in value]
        case Decimal():
            return _number(value, {"type": "number"}, path)
        case str():
            return wellformed(value)
    return value
