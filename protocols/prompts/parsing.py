"""Read a typed value out of a model's reply, or say why it must be asked for again.

Only a JSON object is ever read. Prose is never searched for a verdict, and where a reply
could be read in two ways it is read in neither.
"""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NoReturn

from runtime.protocols.prompts.coercion import Misfit, Schema, coerce, field_name
from runtime.text.markdown import mask_code
from runtime.values.text import wellformed

_MAX_DEPTH = 32
_TAGS = "think|thinking|thought|reasoning"
_OPENING = re.compile(rf"^[ \t]*+<({_TAGS})>", re.I | re.M)
# Some chat templates write the opening tag themselves, so the reply holds only the closing one.
_BARE_CLOSING = re.compile(r'^</think>|</think>(?=[ \t\r]*+(?:\n|\{\s*+"\w|\Z))', re.I | re.M)
_START = re.compile(
    r"""\{\s*+(?:"|\Z|['“]?(?P<loose>[\w -]{1,80}+)['”]?\s*+:\s*+(?P<nested>[{\[])?)"""
)
_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_TOKEN = re.compile(rf"{_STRING}|[{{}}\[\]]", re.S)
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[}}\]])", re.S)
_PLACEHOLDER = re.compile(r'"(?:\.\.\.|…|<[^"<>]*+>)"')
_AGAIN = "Reply with exactly one JSON object and nothing else."


class UnreadableReply(Exception):
    """A reply holds no usable value. The message is the reason, written for the model."""


def strip_thinking(text: str) -> str:
    """Remove `<think>` blocks and their kin. Tags in code or within a sentence are only text."""
    bare = _BARE_CLOSING.search(mask_code(text, inline=False))
    if bare and "<think>" not in text[: bare.start()].lower():
        text = text[bare.end() :]
    text = text.lstrip()
    # A leading block goes first, because a fence that it leaves open would hide the rest.
    if opening := _OPENING.match(text):
        text = text[_end_of_thinking(text, opening) :]
    prose, parts, done = mask_code(text, inline=False), [], 0
    while opening := _OPENING.search(prose, done):
        parts.append(text[done : opening.start()])
        done = _end_of_thinking(text, opening)
    return "".join([*parts, text[done:]]).strip()


def _end_of_thinking(text: str, opening: re.Match[str]) -> int:
    closing = re.compile(f"</{opening[1].lower()}>", re.I).search(text, opening.end())
    return closing.end() if closing else len(text)


def read_reply(text: str, schema: Schema, prompt: str = "") -> dict[str, Any]:
    """Return the one object in `text`, fitted to `schema`, or raise `UnreadableReply`.

    `prompt` is what the model was asked, so that an example echoed from it is recognised.
    """
    text = strip_thinking(text)
    if text in ("", "null"):
        raise UnreadableReply(f"The reply was empty. {_AGAIN}")
    if "\\boxed{\\{" in text:
        text = text.replace("\\{", "{").replace("\\}", "}")
    answer: tuple[dict[str, object], str, int] | None = None
    echoed_schema = False
    for start, end in _objects(text, schema):
        source = text[start:end]
        if answer and source == answer[1]:
            answer = answer[0], source, end
        elif _is_schema(value := _parse(source), schema):
            echoed_schema = True
        elif answer and not _same(value, answer[0]):
            raise UnreadableReply(f"The reply holds two different JSON objects. {_AGAIN}")
        else:
            answer = value, source, end
    if answer is None:
        if echoed_schema:
            raise UnreadableReply(
                f"The reply repeats the schema instead of filling it in. {_AGAIN}"
            )
        if not re.fullmatch(r"(?:```\w*)?\s*+\{\s*+\}\s*+(?:```)?", text):
            raise UnreadableReply(f"The reply holds no JSON object. {_AGAIN}")
        answer = {}, "{}", len(text)
    value, source, end = answer
    if _is_example(source, text[end:], prompt):
        raise UnreadableReply(
            f"The reply repeats the example instead of giving your answer. {_AGAIN}"
        )
    try:
        fitted: dict[str, Any] = coerce(value, schema)
    except Misfit as misfit:
        raise UnreadableReply(" ".join(misfit.args)) from None
    return fitted


def _objects(text: str, schema: Schema) -> Iterator[tuple[int, int]]:
    """Yield the span of each outermost object, so that a broken one's parts are never read."""
    fields = set(map(field_name, schema.get("properties", ())))
    at = 0
    while start := _START.search(text, at):
        at = start.end()
        # Without JSON's quotes, braces are mere prose unless they name a field or hold more.
        if start["loose"] and not (start["nested"] or field_name(start["loose"]) in fields):
            continue
        depth = 0
        for token in _TOKEN.finditer(text, start.start()):
            depth += (token[0] in "{[") - (token[0] in "}]")
            if depth > _MAX_DEPTH:
                raise UnreadableReply(f"The JSON is nested more than {_MAX_DEPTH} levels deep.")
            if depth == 0:
                at = token.end()
                yield start.start(), at
                break
        else:
            raise UnreadableReply(
                "The JSON object is never closed: it was cut off, or has an unescaped "
                f"quotation mark. {_AGAIN}"
            )


def _parse(source: str) -> dict[str, object]:
    try:
        try:
            value: dict[str, object] = _DECODER.decode(source)
        except json.JSONDecodeError:
            value = _DECODER.decode(_TRAILING_COMMA.sub(r"\1", source))
    except json.JSONDecodeError as error:
        near = wellformed(error.doc[max(0, error.pos - 20) : error.pos + 20])
        raise UnreadableReply(
            f"The JSON is not valid near {near!r}: {error.msg}. {_AGAIN}"
        ) from None
    except (ValueError, ArithmeticError):
        raise UnreadableReply("The JSON holds a number that is too large.") from None
    return value


def _unique(pairs: list[tuple[str, object]]) -> dict[str, object]:
    fields: dict[str, object] = {}
    for key, value in pairs:
        if key in fields and not _same(fields[key], value):
            raise UnreadableReply(
                f"`{wellformed(key[:60])}` is given twice, with different values."
            )
        fields[key] = value
    return fields


def _not_a_number(word: str) -> NoReturn:
    raise UnreadableReply(f"{word} is not a JSON number.")


# Decimals keep a number as it was written: version 3.10 is not 3.1.
_DECODER = json.JSONDecoder(
    object_pairs_hook=_unique, parse_float=Decimal, parse_constant=_not_a_number, strict=False
)


def _same(one: object, other: object) -> bool:
    """Compare as JSON does, where true is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_same, one, other))
    return one == other and isinstance(one, bool) == isinstance(other, bool)


def _is_schema(value: dict[str, object], schema: Schema) -> bool:
    described = value.get("properties")
    return (
        value.get("type") == "object"
        and isinstance(described, dict)
        and described.keys() == schema.get("properties", {}).keys()
        and all(isinstance(field, dict) for field in described.values())
    )


def _is_example(source: str, after: str, prompt: str) -> bool:
    """Say whether an object is the prompt's example and not the model's own answer.

    An honest answer can equal the example. It is doubted only when it keeps a placeholder,
    or when the reply goes on in words that may hold the real answer.
    """
    if "{" not in prompt or not (_PLACEHOLDER.search(source) or re.search(r"[^\W_]", after)):
        return False
    return _compact(source) in _compact(prompt)


def _compact(text: str) -> str:
    for space in " \t\r\n":
        text = text.replace(space, "")
    return text
