"""What a tool is."""

from collections.abc import Awaitable, Callable
from typing import Any

from msgspec import Struct

RESULT_TOKENS = 6_000
"""The most that one call returns."""

PAGE_TOKENS = RESULT_TOKENS - 500
"""What a tool that pages may fill, which leaves room for a heading and for how to go on."""


class Tool(Struct, frozen=True):
    """A function that models may call, in seats to which the protocol grants its `group`.

    `parameters` is the JSON Schema of an object. `run` is awaited on trio with the model's
    arguments, and must not block. If it raises, the model is told why the call failed.
    """

    name: str
    description: str
    parameters: dict[str, Any]
    run: Callable[[dict[str, Any]], Awaitable[str]]
    group: str = "custom"


class Refused(Exception):
    """A call cannot be answered. The message tells the model why, and what to try."""


class Broken(Refused):
    """A call failed through no mistake of the model's, so the user is told too."""


def object_schema(
    required: dict[str, dict[str, Any]], **optional: dict[str, Any]
) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": required | optional,
        "required": list(required),
        "additionalProperties": False,
    }
