"""A reply from the events of the Messages API."""

from itertools import groupby
from typing import Any

import msgspec
from msgspec import Struct

from runtime.models.provider import Progress
from runtime.models.providers.server import Server
from runtime.values.calls import Reply, Stop, ToolUse, Usage
from runtime.values.text import EMPTY, Text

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


class Native(Struct, frozen=True):
    """What `Reply.native` holds. Thinking is valid only for the model that did it."""

    model: str
    content: list[Any]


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


class _Delta(Struct, gc=False):
    text: str | None = None
    thinking: str | None = None
    signature: str | None = None
    partial_json: str | None = None
    citation: Any = None
    stop_reason: str | None = None


class _Event(Struct, gc=False):
    type: str
    index: int = 0
    delta: _Delta | None = None
    content_block: dict[str, Any] | None = None
    message: _Message | None = None
    usage: _Counters | None = None


_decode = msgspec.json.Decoder(_Event).decode


class MessageAssembler:
    def __init__(self, server: Server, progress: Progress, *, typed: bool) -> None:
        self._server = server
        self._progress = progress
        self._typed = typed
        self._blocks: dict[int, dict[str, Any]] = {}
        # Bytes grow in place, where a list of deltas would cost an object for every few letters.
        self._fields: dict[tuple[int, str], bytearray] = {}
        self._usage: Usage | None = None
        self._stop_reason: str | None = None
        self.size = 0
        self.ended = False

    def feed(self, data: bytes) -> None:
        if self.ended:
            return
        event = _decode(data)
        match event.type:
            case "content_block_delta" if event.delta:
                self._extend(event.index, event.delta)
            case "content_block_start" if event.content_block:
                self._start(event.index, event.content_block, len(data))
            case "message_start" if event.message:
                self._count(event.message.usage)
            case "message_delta" if event.delta:
                self._stop_reason = event.delta.stop_reason or self._stop_reason
                self._count(event.usage)
            case "message_stop":
                self.ended = True
            case "error":
                raise self._server.stream_error(data, begun=bool(self._usage or self._blocks))

    def reply(self) -> Reply | None:
        if not (self.ended and self._stop_reason):
            return None
        # A reason from a later API cannot be trusted to mean that the text is whole.
        stop = _STOPS.get(self._stop_reason, "malformed")
        if stop in ("refused", "malformed"):
            return Reply(EMPTY, stop, self._usage)
        try:
            content = self._content(with_inputs=stop in ("end", "tools", "paused"))
            uses = tuple(
                msgspec.convert({**block, "arguments": block.get("input")}, ToolUse)
                for block in content
                if block["type"] == "tool_use" and stop == "tools"
            )
        except (ValueError, RecursionError):
            return Reply(EMPTY, "malformed", self._usage)
        if stop == "tools" and not uses:
            return Reply(EMPTY, "malformed", self._usage)
        native = EMPTY
        # Beyond the loop's needs, this is the journal's only record of queries and sources.
        if stop in ("tools", "paused") or any(b["type"] in _SEARCHING for b in content):
            native = Text(msgspec.json.encode(Native(self._server.model, content)).decode())
        return Reply(self._text(content), stop, self._usage, uses, native)

    def _start(self, index: int, block: dict[str, Any], size: int) -> None:
        if not isinstance(block["type"], str):
            raise TypeError("a block has no type")
        self._blocks[index] = block
        self.size += size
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
        self._progress.content(delta.text or "")

    def _append(self, index: int, name: str, piece: str) -> None:
        encoded = piece.encode()
        self.size += len(encoded)
        self._fields.setdefault((index, name), bytearray()).extend(encoded)

    def _count(self, counters: _Counters | None) -> None:
        """Counters are cumulative, and an event may leave any of them out."""
        if counters:
            known, searches = self._usage or Usage(), counters.server_tool_use or _Searches()
            self._usage = Usage(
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
        return Text("\n\n".join(passages[-1:] if self._typed else passages).strip())


def _latest(reported: int | None, known: int) -> int:
    return known if reported is None else max(reported, 0)
