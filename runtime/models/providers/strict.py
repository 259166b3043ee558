"""JSON Schemas in the subset that hosted models can enforce."""

from functools import lru_cache
from typing import Any

import msgspec

_SCALAR = ("type", "description", "enum", "const")
_BOUNDS = ("minimum", "maximum", "minItems", "maxItems")
_MOST_UNIONS = 16
_SMALL_WORDS = (0, 30)
_LETTERS_A_WORD = 8


class _Inexpressible(Exception):
    pass


@lru_cache(maxsize=256)
def strict_schema(schema: str, *, bounds: bool, small: bool = False) -> msgspec.Raw | None:
    """`schema` with closed objects, every property required, and no unknown keyword.

    Whatever fits the result has the shape that `schema` asks for. None means that the subset
    cannot express it. Either way the prompt describes the schema, and the reply is checked.
    For a `small` model strings are bounded too, or it would leave them empty or never end them.
    """
    unions = 0

    def adapt(node: Any) -> dict[str, Any]:
        nonlocal unions
        if not isinstance(node, dict):
            raise _Inexpressible
        kept = {key: node[key] for key in (_SCALAR + _BOUNDS if bounds else _SCALAR) if key in node}
        options, kind = node.get("anyOf") or node.get("oneOf"), node.get("type", [])
        kinds = [kind] if isinstance(kind, str) else kind
        unions += bool(options) or len(kinds) > 1
        if options:
            kept["anyOf"] = [adapt(option) for option in options]
        elif not kept.keys() & {"type", "enum", "const"}:
            raise _Inexpressible
        if small and "string" in kinds and not kept.keys() & {"enum", "const"}:
            kept["minLength"] = node.get("minLength", 0)
            kept["maxLength"] = node.get("x-words", _SMALL_WORDS)[1] * _LETTERS_A_WORD
        if "array" in kinds:
            kept["items"] = adapt(node.get("items"))
            if node.get("minItems"):
                kept.setdefault("minItems", 1)
        if "object" in kinds:
            if "properties" not in node or node.get("additionalProperties"):
                raise _Inexpressible
            kept["properties"] = {name: adapt(part) for name, part in node["properties"].items()}
            kept |= {"required": list(node["properties"]), "additionalProperties": False}
        return kept

    try:
        adapted = adapt(msgspec.json.decode(schema.encode()))
    except _Inexpressible:
        return None
    return msgspec.Raw(msgspec.json.encode(adapted)) if unions <= _MOST_UNIONS else None
