"""Tool calls in plain text, for a program that takes one prompt and gives one reply.

Moot runs the tools, not the program. So a seat reads only what it was granted, without secrets,
and the journal has all that it read.
"""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from runtime.values.calls import Block, Reply, Request, ToolUse, Usage
from runtime.values.text import Text

_HOW = """\
Before you give the reply described above, you can have the tools below run for you. They are the \
only way to the material that they describe: no tool of your own reaches it. To use them, reply \
with one JSON object like this and nothing else. You will then be asked again, with the results.

{"tool_calls": [{"name": "TOOL", "arguments": {}}]}"""
_CLOSED = "You can use no more tools. Give the reply described above now."
_START = re.compile(r'\{\s*"tool_calls"\s*:')


class _Call(Struct):
    name: str
    arguments: dict[str, Any] = {}


class _Calls(Struct):
    tool_calls: list[_Call]


def tools_open(request: Request) -> bool:
    return bool(request.tools) and not request.tools_closed


def prompt_with_tools(request: Request) -> str:
    """The user message, then the tool loop so far, then the tools on offer."""
    return "\n\n".join(_parts(request))


def _parts(request: Request) -> Iterator[str]:
    yield request.prompt
    for past in request.rounds:
        for use, result in zip(past.reply.tool_uses, past.results, strict=True):
            call = msgspec.json.encode(_Call(use.name, use.arguments)).decode()
            outcome = "It failed" if result.failed else "Its result"
            body = Text(f"You called {call}. {outcome}:\n{result.text}")
            yield Block(Text('passages name="from a tool"'), body).render()
    if tools_open(request):
        yield _HOW
        for tool in request.tools:
            yield f"{tool.name}: {tool.description}\nArguments: {tool.schema}"
    elif request.tools:
        yield _CLOSED


def as_reply(text: str, request: Request, usage: Usage | None = None) -> Reply:
    """Text that ends in a list of tool calls asks for them. Any other is the reply itself."""
    start = _START.search(text) if request.tools else None
    if not start:
        return Reply(Text(text), usage=usage)
    try:
        calls = msgspec.json.decode(text[start.start() :].rstrip("` \n"), type=_Calls).tool_calls
    except (msgspec.DecodeError, RecursionError):
        calls = []
    if not calls:
        # Prose may quote a call. With nothing before it, it is a broken call and no turn.
        is_prose = text[: start.start()].strip() not in ("", "```", "```json")
        return Reply(Text(text), "end" if is_prose else "malformed", usage)
    uses = tuple(
        ToolUse(f"call_{len(request.rounds)}_{number}", call.name, call.arguments)
        for number, call in enumerate(calls)
    )
    return Reply(Text(text), "tools", usage, uses)
