"""Replies that have the form a request asks for, and no meaning."""

import itertools
import math
import random
import re
from collections.abc import Callable
from typing import Any

import msgspec

from runtime.values.calls import Request, Shape

_WORDS = (  # noqa: SIM905
    "plan cost risk team data load test case time gain loss path rule fact user need step goal "
    "scope limit trade delay proof claim shows holds lacks saves needs moves keeps meets small "
    "large early later clear sound weak firm the a each our this that with without before after"
).split()
_SENTENCE = 12
_QUOTED = 8
_WORD = re.compile(r"[^\W_]\S*")
_RUN = re.compile(r'[^"“”„«»\n]+')
# To stop just before a "not" would be to misquote.
_OPENING = re.compile(rf"(?!#)[\W_]*+(\S++(?: ++\S++){{0,{_QUOTED - 1}}}(?: ++(?:not|never)\b)*+)")


def fake_reply(request: Request) -> str:
    """A valid reply to any request: the same for the same request, and different for another.

    Typed replies take the plainest value that the schema allows: the first choice, false, the
    lowest number, the shortest list. A string's `pattern` is not followed.
    """
    rng = random.Random(request.digest)
    if (schema := request.json_schema) is not None:
        return _typed(schema, request.shape, rng)
    return _prose(request.shape, rng)


def _length(shape: Shape, otherwise: int) -> int:
    return (sum(shape.words) + 1) // 2 if shape.words else otherwise


def _shares(total: int, parts: int) -> list[int]:
    return [max(1, (total + part) // parts) for part in range(parts)]


def _sentences(count: int, rng: random.Random) -> str:
    words = rng.choices(_WORDS, k=count)
    starts = range(0, count, _SENTENCE)
    return " ".join(" ".join(words[at : at + _SENTENCE]).capitalize() + "." for at in starts)


def _prose(shape: Shape, rng: random.Random) -> str:
    quote = _quote(shape)
    fixed = sum(len(_WORD.findall(text)) for text in (quote, *shape.sections))
    shares = _shares(_length(shape, 60) - fixed, len(shape.sections) or 1)
    parts = [_sentences(count, rng) for count in shares]
    if quote:
        parts[0] = f'"{quote}" {parts[0]}'
    if shape.ends_with_question:
        parts[-1] = parts[-1][:-1] + "?"
    if shape.sections:
        parts = [f"## {name}\n\n{part}" for name, part in zip(shape.sections, parts, strict=True)]
    return "\n\n".join(parts)


def _quote(shape: Shape) -> str:
    """The first few words in a row that lie outside headings and other quotations."""
    best = ""
    for source in shape.quote_from:
        for run in _RUN.finditer(source):
            if found := _OPENING.match(run[0]):
                if len(found[1].split()) >= _QUOTED:
                    return found[1]
                best = max(best, found[1], key=lambda words: len(words.split()))
    return best


def _typed(schema: dict[str, Any], shape: Shape, rng: random.Random) -> str:
    # A first pass counts the free strings, among which the words are shared out.
    counter = itertools.count()
    _value(schema, 0, lambda _: str(next(counter)))
    free = next(counter)
    shares = iter(_shares(_length(shape, 8 * free), free))

    def text(string: dict[str, Any]) -> str:
        count = next(shares)
        if string.get("x-quote"):
            return _quote(shape)
        if sentences := string.get("x-sentences"):
            count = max(sentences[0], 1) * _SENTENCE
        least, most = string.get("x-words", (0, count))
        return _sentences(max(least, min(count, most)), rng)

    return msgspec.json.encode(_value(schema, 0, text)).decode()


def _value(schema: Any, index: int, text: Callable[[dict[str, Any]], str]) -> object:
    """`index` is the place in the nearest list, by which its items are made to differ."""
    if not isinstance(schema, dict):
        return text({})
    if "const" in schema:
        return schema["const"]
    if choices := schema.get("enum"):
        return choices[index % len(choices)]
    if options := schema.get("anyOf") or schema.get("oneOf"):
        option = next((each for each in options if each.get("type") != "null"), options[0])
        rest = {key: value for key, value in schema.items() if key not in ("anyOf", "oneOf")}
        return _value(rest | option, index, text)
    kind = schema.get("type", "object" if "properties" in schema else "string")
    if isinstance(kind, list):
        kind = next((each for each in kind if each != "null"), "null")
    match kind:
        case "object":
            fields = schema.get("properties", {})
            return {name: _value(field, index, text) for name, field in fields.items()}
        case "array":
            items = list(schema.get("prefixItems", ()))
            items += [schema.get("items", {})] * (schema.get("minItems", 0) - len(items))
            items = items[: schema.get("maxItems")]
            return [_value(item, place, text) for place, item in enumerate(items)]
        case "integer" | "number":
            return _number(schema, index, whole=kind == "integer")
        case "boolean":
            return index % 2 == 1
        case "null":
            return None
    return text(schema).ljust(schema.get("minLength", 0), "x")[: schema.get("maxLength")]


def _number(schema: dict[str, Any], index: int, *, whole: bool) -> float:
    above, below = (
        schema.get("exclusiveMinimum", -math.inf),
        schema.get("exclusiveMaximum", math.inf),
    )
    low, high = max(schema.get("minimum", above), above), min(schema.get("maximum", below), below)
    step = schema.get("multipleOf", 1)
    start = low if math.isfinite(low) else min(0, high - step * (index + 1))
    first = math.ceil(start / step)
    for multiple in (first + (first * step == above) + index, first, first + 1):
        value = multiple * step
        if low <= value <= high and above < value < below:
            return int(value) if whole else float(value)
    return float(low + high) / 2
