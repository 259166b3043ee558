"""The grammar for one request. A small model follows it where it would not follow the prompt.

In a schema, `"x-words": [min, max]` sets a string's length, and other strings share the request's
word limit. A string with `"x-quote": true` is empty or an exact quotation. `pattern`, `maxLength`
and `uniqueItems` are not enforced.
"""

import json
import math
from fractions import Fraction
from typing import Any

from runtime.models.providers.local import prose
from runtime.models.providers.local.gbnf import Rules, literal, number
from runtime.values.calls import Shape

Schema = dict[str, Any]

TOKENS_PER_WORD = 2
"""English takes about 1.3."""

_DEFAULT_WORDS = 120
_DEFAULT_STRING_WORDS = 40
_LABEL_WORDS = 4
_OPEN_ITEMS = 3
_LARGEST = 10**12


def grammar_for(shape: Shape, schema: Schema | None, tokens: int, *, foreign: bool = True) -> str:
    """GBNF for the replies that fit `schema`, or else `shape`, sized for `tokens`.

    Every grammar is finite, so no reply can go on for ever. Without `foreign` its words are in
    ASCII letters: a model that is short of room flees into other scripts, at many tokens a word.
    """
    rules = Rules(foreign=foreign)
    if schema is not None:
        return rules.render(_Typed(rules, shape, schema, tokens).value(schema))
    low, high = shape.words or (1, _DEFAULT_WORDS)
    high = max(low, min(high, tokens // TOKENS_PER_WORD))
    return rules.render(prose.turn(rules, shape, low, high))


class _Typed:
    """Rules for JSON on one line, with every property, in the schema's order."""

    def __init__(self, rules: Rules, shape: Shape, schema: Schema, tokens: int) -> None:
        self._rules = rules
        self._quotes = prose.quotations(shape.quote_from)
        allowance = shape.words[1] if shape.words else math.inf
        # Short lists of whole sentences read better than long lists of fragments.
        for self._extra_items in range(_OPEN_ITEMS * 3, -1, -1):
            strings, syntax = self._measure(schema)
            room = max(0, tokens - syntax) // TOKENS_PER_WORD
            own = [s["x-words"] for s in strings if "x-words" in s]
            sharing = max(1, len(strings) - len(own))
            wanted = sum(high for _, high in own)
            left = min(allowance, room - wanted)
            self._share = int(max(1, left // sharing))
            if self._share >= prose.SENTENCE_WORDS:
                break
        if not shape.words:
            self._share = min(self._share, _DEFAULT_STRING_WORDS)
        self._scale = min(1, max(0, room - len(strings)) / max(1, wanted))

    def value(self, schema: Schema) -> str:
        if options := _options(schema):
            return self._rules.add(*map(self.value, options))
        if "const" in schema:
            return _json(schema["const"])
        match schema.get("type"):
            case "object":
                fields = schema.get("properties", {}).items()
                pairs = (f'{_json(name)} ": " {self.value(field)}' for name, field in fields)
                return self._rules.add('"{" ' + ' ", " '.join(pairs) + ' "}"')
            case "array":
                return self._array(schema)
            case "integer" | "number":
                return self._number(schema)
            case "boolean":
                return self._rules.add('"true"', '"false"')
            case "null":
                return '"null"'
            case _:
                return self._string(schema)

    def _items(self, schema: Schema) -> list[Schema]:
        """The schema of each item in the longest array that will be written."""
        prefix, other = schema.get("prefixItems", []), schema.get("items", {})
        if other is False:
            return list(prefix)
        least: int = max(schema.get("minItems", 0), len(prefix))
        usual = least if prefix else max(least, _OPEN_ITEMS)
        most = schema.get("maxItems", usual)
        count = min(most, max(1, least + self._extra_items))
        return [*prefix, *[{} if other is True else other] * count][:count]

    def _array(self, schema: Schema) -> str:
        least = max(schema.get("minItems", 0), len(schema.get("prefixItems", ())))
        rest = ""
        for index, item in reversed(list(enumerate(self._items(schema)))):
            more = f"{literal(', ' if index else '')} {self.value(item)} {rest}"
            rest = self._rules.add(more) if index < least else self._rules.add(more, '""')
        return self._rules.add(f'"[" {rest} "]"')

    def _number(self, schema: Schema) -> str:
        for places in [0] if schema["type"] == "integer" else range(2, 18):
            low, high = _bounds(schema, 10**places)
            if low <= high:
                break
        return number(self._rules, low, high, places)

    def _string(self, schema: Schema) -> str:
        if schema.get("x-quote"):
            return self._rules.add(*map(_json, ["", *self._quotes]))
        low, high = 1, self._share
        if "x-words" in schema:
            low, high = schema["x-words"]
            high = max(low, 1, int(high * self._scale))
        mark = literal('"')
        # After a capital the model writes a sentence; without one it tends to echo a key.
        text = prose.phrase(self._rules, low, high, capitalized=high > _LABEL_WORDS)
        return self._rules.add(f"{mark} {text} {mark}")

    def _measure(self, schema: Schema) -> tuple[list[Schema], int]:
        """The free strings of the largest value, and a high guess at the tokens of all the rest."""
        if options := _options(schema):
            return max(map(self._measure, options), key=lambda size: (len(size[0]), size[1]))
        if "const" in schema:
            return [], len(json.dumps(schema["const"])) // 2 + 1
        match schema.get("type"):
            case "object":
                fields = schema.get("properties", {})
                parts = [*({"const": name} for name in fields), *fields.values()]
            case "array":
                parts = self._items(schema)
            case "integer" | "number" | "boolean" | "null":
                return [], 6
            case _ if schema.get("x-quote"):
                return [], max(map(len, self._quotes), default=0) // 2 + 2
            case _:
                return [schema], 2
        sizes = [self._measure(part) for part in parts]
        return [s for strings, _ in sizes for s in strings], sum(n + 1 for _, n in sizes) + 2


def _options(schema: Schema) -> list[Schema]:
    """The alternatives that `schema` offers, if it is a choice."""
    if "enum" in schema:
        return [{"const": value} for value in schema["enum"]]
    if isinstance(schema.get("type"), list):
        return [schema | {"type": kind} for kind in schema["type"]]
    return list(schema.get("anyOf", ()))


def _bounds(schema: Schema, scale: int) -> tuple[int, int]:
    """The least and greatest numbers that `schema` allows, in units of `1 / scale`."""
    keys = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
    least, most, above, below = (
        Fraction(str(schema[key])) * scale if key in schema else None for key in keys
    )
    lows = [math.ceil(least)] if least is not None else []
    lows += [math.floor(above) + 1] if above is not None else []
    highs = [math.floor(most)] if most is not None else []
    highs += [math.ceil(below) - 1] if below is not None else []
    span = _LARGEST * scale
    return max(lows, default=min([0, *highs]) - span), min(highs, default=max([0, *lows]) + span)


def _json(value: object) -> str:
    return literal(json.dumps(value, ensure_ascii=False))
