"""OpenAI's Responses API, with nothing stored at the server."""

from typing import Any

import msgspec
from msgspec import Struct

from runtime.models.providers.wire.common import (
    Assembler,
    Json,
    Target,
    Wire,
    arguments_of,
    as_native,
    native_content,
    tool_schema,
    typed_by,
    usage_of,
)
from runtime.values.calls import Reply, Request, Stop, ToolRound, ToolUse, Usage
from runtime.values.text import EMPTY, Text

_STOPS: dict[str | None, Stop] = {"max_output_tokens": "length", "content_filter": "refused"}
_BREAKPOINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}


def _body(request: Request, target: Target) -> Json:
    schema, stated = typed_by(request, target, enforce=not request.unenforced, bounds=True)
    parts = [
        {"type": "input_text", "text": f"{text}\n\n"} | (_BREAKPOINT if marked else {})
        for text, marked in target.parts(request, stated)
    ]
    items: list[Json] = [{"role": "user", "content": parts}]
    for past in request.rounds:
        items += _items_of(past, target.model)
    body: Json = {
        "model": target.model,
        "input": items,
        "max_output_tokens": request.max_tokens,
        "stream": True,
        "store": False,
    }
    if request.system.strip():
        body["instructions"] = request.system
    if tools := target.tools(request):
        body["tools"] = [
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool_schema(tool),
                "strict": False,
            }
            for tool in tools
        ]
        if request.tools_closed and target.takes("tool_choice"):
            body["tool_choice"] = "none"
    if target.takes("effort"):
        body["reasoning"] = {"effort": request.effort}
        if tools:
            body["include"] = ["reasoning.encrypted_content"]
    if target.takes("cache"):
        # A write costs extra, so the whole prompt is written only for a tool loop's next round.
        looping = request.rounds and not request.tools_closed
        body["prompt_cache_options"] = {"mode": "implicit" if looping else "explicit"}
    if schema:
        typed = {"type": "json_schema", "name": "reply", "strict": True, "schema": schema}
        body["text"] = {"format": typed}
    return body


def _items_of(past: ToolRound, model: str) -> list[Json]:
    reply = past.reply
    if not reply.tool_uses:
        return []  # Another provider's paused search cannot be taken up.
    if not (said := native_content(reply, f"responses:{model}")):
        said = [{"role": "assistant", "content": reply.text}] if reply.text else []
        said += [
            {
                "type": "function_call",
                "call_id": use.id,
                "name": use.name,
                "arguments": arguments_of(use),
            }
            for use in reply.tool_uses
        ]
    return said + [
        {
            "type": "function_call_output",
            "call_id": use.id,
            "output": f"Error: {result.text}" if result.failed else result.text,
        }
        for use, result in zip(reply.tool_uses, past.results, strict=True)
    ]


class _Cached(Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Usage(Struct):
    input_tokens: int = 0
    output_tokens: int = 0
    input_tokens_details: _Cached | None = None


class _Incomplete(Struct):
    reason: str | None = None


class _Response(Struct):
    status: str | None = None
    output: list[Json] | None = None
    usage: _Usage | None = None
    incomplete_details: _Incomplete | None = None
    error: Any = None


class _Part(Struct):
    text: str = ""
    refusal: str = ""


class _Item(Struct):
    type: str
    content: list[_Part] | None = None
    phase: str | None = None
    call_id: str = ""
    name: str = ""
    arguments: str = ""


class _ResponseAssembler(Assembler):
    """The last event holds the whole response, so the deltas only show progress."""

    def prepare(self) -> None:
        self._items: list[Json] = []
        self._response = _Response()

    def feed(self, data: Any) -> None:
        match data:
            case {"type": str(kind), "delta": str(delta)} if delta:
                self._advance(len(delta), delta if kind == "response.output_text.delta" else "")
            case {"type": "response.output_item.added"}:
                self._advance(1, "")
            case {"type": "response.output_item.done", "item": dict(item)}:
                self._items.append(item)
                self._advance(1, "")
            case {
                "type": "response.completed" | "response.incomplete" | "response.failed",
                "response": response,
            }:
                self._end(response)
            case {"object": "response"}:
                self._end(data)
            case {"type": "error"} | {"error": dict() | str()}:
                raise self._server.stream_error(data, begun=self.begun)

    def reply(self, *, done: bool) -> Reply | None:
        if not self.ended:
            return None
        output, usage = self._response.output or self._items, self._usage()
        items = msgspec.convert(output, list[_Item])
        # A model may announce what it is about to do, in a message of its own.
        said = [item for item in items if item.type == "message" and item.phase != "commentary"]
        parts = [part for item in said for part in item.content or ()]
        texts = [part.text for part in parts if part.text]
        text = Text("\n\n".join(texts[-1:] if self._request.schema else texts).strip())
        reason = (self._response.incomplete_details or _Incomplete()).reason
        stop = "end" if self._response.status == "completed" else _STOPS.get(reason, "malformed")
        refusal = "".join(part.refusal for part in parts)
        if refusal or stop == "refused":
            return Reply(EMPTY, "refused", usage, refusal=refusal or reason or "")
        calls = [item for item in items if item.type == "function_call"]
        if stop != "end" or not calls:
            return Reply(text, stop, usage)
        try:
            uses = tuple(
                ToolUse(c.call_id, c.name, msgspec.json.decode(c.arguments or "{}", type=dict))
                for c in calls
            )
        except (ValueError, RecursionError):
            return Reply(EMPTY, "malformed", usage)
        # Nothing is stored, so reasoning can be sent back only in its encrypted form.
        kept = [i for i in output if i["type"] != "reasoning" or i.get("encrypted_content")]
        return Reply(text, "tools", usage, uses, as_native(f"responses:{self._server.model}", kept))

    def _advance(self, size: int, shown: str) -> None:
        self.size += size
        self.begun = True
        self._progress.content(shown)

    def _end(self, response: object) -> None:
        self._response = msgspec.convert(response, _Response)
        if self._response.error or self._response.status == "failed":
            raise self._server.stream_error(self._response.error, begun=self.begun)
        self.ended = True

    def _usage(self) -> Usage | None:
        if not (counters := self._response.usage):
            return None
        cached = counters.input_tokens_details or _Cached()
        return usage_of(
            counters.input_tokens,
            counters.output_tokens,
            cached.cached_tokens,
            cached.cache_write_tokens,
        )


WIRE = Wire("/responses", "/models", _body, _ResponseAssembler)
