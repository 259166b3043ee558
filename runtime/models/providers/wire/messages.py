"""Anthropic's Messages API."""

import re
from itertools import groupby
from typing import Any

import msgspec
from msgspec import Struct

from runtime.models.providers.wire.common import (
    CACHE_MARK,
    Assembler,
    Json,
    Target,
    Wire,
    as_native,
    native_content,
    text_parts,
    tool_schema,
    typed_by,
)
from runtime.values.calls import Reply, Request, Stop, ToolRound, ToolUse, Usage
from runtime.values.text import EMPTY, Text

MAX_WEB_SEARCHES = 5
"""The most searches that one request may make."""

_WEB_SEARCH = {"type": "web_search_20250305", "name": "web_search", "max_uses": MAX_WEB_SEARCHES}
_STOPS: dict[str, Stop] = {
    "end_turn": "end",
    "stop_sequence": "end",
    "max_tokens": "length",
    "tool_use": "tools",
    "pause_turn": "paused",
    "refusal": "refused",
    "model_context_window_exceeded": "context",
    "schema_enforcement_failed": "malformed",
}
_SEARCHING = ("server_tool_use", "web_search_tool_result")


def _body(request: Request, target: Target) -> Json:
    body: Json = {"model": target.model, "max_tokens": request.max_tokens, "stream": True}
    if request.system.strip():
        body["system"] = request.system
    config: Json = {"effort": request.effort} if target.takes("effort") else {}
    schema, stated = typed_by(request, target, enforce=not request.unenforced, bounds=False)
    if schema:
        config["format"] = {"type": "json_schema", "schema": schema}
    if config:
        body["output_config"] = config
    tools: list[Json] = [
        {"name": tool.name, "description": tool.description, "input_schema": tool_schema(tool)}
        for tool in target.tools(request)
    ]
    if request.web_search and target.takes("web_search"):
        tools.append(_WEB_SEARCH)
    if tools:
        body["tools"] = tools
        if request.tools_closed and target.takes("tool_choice"):
            body["tool_choice"] = {"type": "none"}
    body["messages"] = _messages(request, target, stated)
    return body


def _messages(request: Request, target: Target, stated: str) -> list[Json]:
    messages: list[Json] = [{"role": "user", "content": text_parts(request, target, stated)}]
    results: list[Json] = []
    for past in request.rounds:
        if said := _said(target.model, past.reply):
            if messages[-1]["role"] == "assistant":  # A paused reply and its sequel are one turn.
                said = messages.pop()["content"] + said
            messages.append({"role": "assistant", "content": said})
        if results := _results(past):
            messages.append({"role": "user", "content": results})
    if results and not request.tools_closed and target.takes("cache"):
        results[-1] |= CACHE_MARK  # For the loop's next round.
    return messages


def _said(model: str, reply: Reply) -> list[Any]:
    """An earlier reply: verbatim if this model wrote it, and otherwise without its thinking."""
    if content := native_content(reply, model):
        return content
    if not reply.tool_uses:
        return []  # Another model's paused search cannot be taken up.
    text = [{"type": "text", "text": reply.text}] if reply.text else []
    return text + [
        {"type": "tool_use", "id": _plain(use.id), "name": use.name, "input": use.arguments}
        for use in reply.tool_uses
    ]


def _results(past: ToolRound) -> list[Json]:
    return [
        {
            "type": "tool_result",
            "tool_use_id": _plain(use.id),
            "content": result.text if result.text.strip() else "(no output)",
            "is_error": result.failed,
        }
        for use, result in zip(past.reply.tool_uses, past.results, strict=True)
    ]


def _plain(identifier: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", identifier)


class _Searches(Struct):
    web_search_requests: int | None = None


class _Counters(Struct):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    server_tool_use: _Searches | None = None


class _Message(Struct):
    usage: _Counters | None = None


class _Refusal(Struct):
    category: str | None = None
    explanation: str | None = None


class _Delta(Struct, gc=False):
    text: str | None = None
    thinking: str | None = None
    signature: str | None = None
    partial_json: str | None = None
    citation: Any = None
    stop_reason: str | None = None
    stop_details: _Refusal | None = None


class _Event(Struct, gc=False):
    type: str
    index: int = 0
    delta: _Delta | None = None
    content_block: dict[str, Any] | None = None
    message: _Message | None = None
    usage: _Counters | None = None


class _MessageAssembler(Assembler):
    def prepare(self) -> None:
        self._blocks: dict[int, dict[str, Any]] = {}
        # Bytes grow in place, where a list of deltas would cost an object for every few letters.
        self._fields: dict[tuple[int, str], bytearray] = {}
        self._stop_reason: str | None = None
        self._refusal = _Refusal()

    def feed(self, data: Any) -> None:
        event = msgspec.convert(data, _Event)
        match event.type:
            case "content_block_delta" if event.delta:
                self._extend(event.index, event.delta)
            case "content_block_start" if event.content_block:
                self._start(event.index, event.content_block)
            case "message_start" if event.message:
                self._count(event.message.usage)
            case "message_delta" if event.delta:
                self._stop_reason = event.delta.stop_reason or self._stop_reason
                self._refusal = event.delta.stop_details or self._refusal
                self._count(event.usage)
            case "message_stop":
                self.ended = True
            case "error":
                raise self._server.stream_error(data, begun=self.begun)
        self.begun = bool(self.usage or self._blocks)

    def reply(self, *, done: bool) -> Reply | None:
        if not (self.ended and self._stop_reason):
            return None
        # A reason from a later API cannot be trusted to mean that the text is whole.
        stop = _STOPS.get(self._stop_reason, "malformed")
        if stop == "refused":
            why = filter(None, (self._refusal.category, self._refusal.explanation))
            return Reply(EMPTY, stop, self.usage, refusal=": ".join(why))
        if stop == "malformed":
            return Reply(EMPTY, stop, self.usage)
        try:
            content = self._content(with_inputs=stop in ("end", "tools", "paused"))
            uses = tuple(
                msgspec.convert({**block, "arguments": block.get("input")}, ToolUse)
                for block in content
                if block["type"] == "tool_use" and stop == "tools"
            )
        except (ValueError, RecursionError):
            return Reply(EMPTY, "malformed", self.usage)
        if stop == "tools" and not uses:
            return Reply(EMPTY, "malformed", self.usage)
        native = EMPTY
        # Beyond the loop's needs, this is the journal's only record of queries and sources.
        if stop in ("tools", "paused") or any(b["type"] in _SEARCHING for b in content):
            native = as_native(self._server.model, content)
        return Reply(self._text(content), stop, self.usage, uses, native)

    def _start(self, index: int, block: dict[str, Any]) -> None:
        if not isinstance(block["type"], str):
            raise TypeError("a block has no type")
        self._blocks[index] = block
        self.size += len(msgspec.json.encode(block))
        for name in ("text", "thinking", "signature"):
            if name in block:
                self._fields[index, name] = bytearray(block[name] or "", "utf-8")
        self._progress.content(block.get("text") or "")

    def _extend(self, index: int, delta: _Delta) -> None:
        block = self._blocks[index]
        if delta.text:
            self._append(index, "text", delta.text)
        elif delta.thinking:
            self._append(index, "thinking", delta.thinking)
        elif delta.signature:
            self._append(index, "signature", delta.signature)
        elif delta.partial_json:
            self._append(index, "input", delta.partial_json)
        elif delta.citation:
            block["citations"] = [*(block.get("citations") or ()), delta.citation]
            self.size += len(msgspec.json.encode(delta.citation))
        else:
            return
        self._progress.content(delta.text or "")

    def _append(self, index: int, name: str, piece: str) -> None:
        encoded = piece.encode()
        self.size += len(encoded)
        self._fields.setdefault((index, name), bytearray()).extend(encoded)

    def _count(self, counters: _Counters | None) -> None:
        """Counters are cumulative, and an event may leave any of them out."""
        if counters:
            known, searches = self.usage or Usage(), counters.server_tool_use or _Searches()
            self.usage = Usage(
                _latest(counters.input_tokens, known.input),
                _latest(counters.output_tokens, known.output),
                _latest(counters.cache_read_input_tokens, known.cache_read),
                _latest(counters.cache_creation_input_tokens, known.cache_write),
                _latest(searches.web_search_requests, known.web_searches),
            )

    def _content(self, *, with_inputs: bool) -> list[dict[str, Any]]:
        for (index, name), value in self._fields.items():
            if name != "input":
                self._blocks[index][name] = value.decode()
            elif with_inputs:
                self._blocks[index][name] = msgspec.json.decode(value)
        # The API sends empty text blocks, but does not take them back.
        return [b for b in self._blocks.values() if b["type"] != "text" or b.get("text")]

    def _text(self, content: list[dict[str, Any]]) -> Text:
        """Citations split a passage into blocks, and searches come between passages."""
        passages = [
            "".join(block["text"] for block in run).strip()
            for is_text, run in groupby(content, key=lambda block: block["type"] == "text")
            if is_text
        ]
        return Text("\n\n".join(passages[-1:] if self._request.schema else passages).strip())


def _latest(reported: int | None, known: int) -> int:
    return known if reported is None else max(reported, 0)


WIRE = Wire("/v1/messages", "/v1/models?limit=1000", _body, _MessageAssembler)
