"""A reply from the chunks of a chat completion."""

import re
from typing import Any

import msgspec
from msgspec import Struct

from runtime.models.provider import Progress
from runtime.models.providers.server import Server
from runtime.values.calls import Reply, Stop, ToolUse, Usage
from runtime.values.text import EMPTY, Text

_STOPS: dict[str, Stop] = {
    "stop": "end",
    "eos": "end",
    "tool_calls": "tools",
    "length": "length",
    "content_filter": "refused",
}
# A server without a parser for the model's reasoning leaves it at the head of the text.
_THINKING = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)", re.DOTALL)


class _Function(Struct):
    name: str | None = None
    arguments: str | None = None


class _Call(Struct):
    index: int = 0
    id: str | None = None
    function: _Function = msgspec.field(default_factory=_Function)


class _ChoiceDelta(Struct):
    content: str | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[_Call] | None = None


class _Choice(Struct):
    delta: _ChoiceDelta | None = None
    finish_reason: str | None = None


class _Cached(Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _Cached | None = None


class _Chunk(Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None


class _PartialUse(Struct):
    id: str
    name: str = ""
    arguments: bytearray = bytearray()


_decode = msgspec.json.Decoder(_Chunk).decode


class CompletionAssembler:
    """`round_` keeps apart the ids that are made up for tool calls which have none."""

    def __init__(self, server: Server, progress: Progress, round_: int) -> None:
        self._server = server
        self._progress = progress
        self._round = round_
        self._text = bytearray()
        self._uses: list[_PartialUse] = []
        self._use_at: dict[int, _PartialUse] = {}
        self._refused = False
        self._usage: Usage | None = None
        self._finish_reason: str | None = None
        self.size = 0
        self.ended = False

    def feed(self, data: bytes) -> None:
        self.ended = self.ended or data == b"[DONE]"
        if self.ended:
            return
        chunk = _decode(data)
        if chunk.error:
            raise self._server.stream_error(data, begun=self.size > 0)
        if chunk.usage and chunk.usage.prompt_tokens:
            self._usage = _usage(chunk.usage)
        for choice in (chunk.choices or ())[:1]:
            if choice.finish_reason in ("error", "abort"):
                raise self._server.broken("gave up in the middle of its reply")
            self._finish_reason = choice.finish_reason or self._finish_reason
            if choice.delta:
                self._extend(choice.delta)

    def reply(self) -> Reply | None:
        if not self._finish_reason:
            return None
        stop = "refused" if self._refused else _STOPS.get(self._finish_reason, "malformed")
        if stop in ("refused", "malformed"):
            return Reply(EMPTY, stop, self._usage)
        text = Text(_THINKING.sub("", self._text.decode()).strip())
        # Some servers finish with "stop" after a tool call.
        if stop == "length" or (stop == "end" and not self._uses):
            return Reply(text, stop, self._usage)
        try:
            uses = tuple(
                ToolUse(use.id, use.name, msgspec.json.decode(use.arguments or b"{}", type=dict))
                for use in self._uses
            )
        except (ValueError, RecursionError):
            uses = ()
        if not uses:
            return Reply(EMPTY, "malformed", self._usage)
        return Reply(text, "tools", self._usage, uses)

    def _extend(self, delta: _ChoiceDelta) -> None:
        before = self.size
        self._text += (shown := (delta.content or "").encode())
        self._refused = self._refused or bool(delta.refusal)
        hidden = delta.refusal or delta.reasoning or delta.reasoning_content or ""
        self.size += len(shown) + len(hidden)
        for call in delta.tool_calls or ():
            use = self._use_at.get(call.index)
            # Some servers give every call the same index, and tell them apart by id.
            if use is None or (call.id and call.function.name and call.id != use.id):
                use = _PartialUse(call.id or f"call_{self._round}_{len(self._uses)}")
                self._use_at[call.index] = use
                self._uses.append(use)
            use.name = use.name or call.function.name or ""
            use.arguments += (piece := (call.function.arguments or "").encode())
            self.size += len(piece) + 1
        if self.size > before:
            self._progress.content(delta.content or "")


def _usage(counters: _Usage) -> Usage:
    """Here the prompt's count includes what was cached."""
    cached = counters.prompt_tokens_details or _Cached()
    read, written = cached.cached_tokens or 0, cached.cache_write_tokens or 0
    fresh = (counters.prompt_tokens or 0) - read - written
    return Usage(*(max(n, 0) for n in (fresh, counters.completion_tokens or 0, read, written)))
