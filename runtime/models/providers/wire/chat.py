"""OpenAI's Chat Completions, as the many servers that copy it really speak it."""

import re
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
    text_parts,
    tool_schema,
    typed_by,
    usage_of,
)
from runtime.values.calls import Reply, Request, Stop, ToolRound, ToolUse
from runtime.values.text import EMPTY, Text

_STOPS: dict[str, Stop] = {
    "length": "length",
    "max_tokens": "length",
    "model_length": "context",
    "content_filter": "refused",
    "safety": "refused",
    "refusal": "refused",
    "tool_calls": "tools",
    "malformed_function_call": "malformed",
}
"""Any other reason is taken as the end, for servers have many words for that."""
_GAVE_UP = ("error", "abort", "insufficient_system_resource")
# A server without a parser for the model's reasoning leaves it at the head of the text.
_THINKING = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)", re.DOTALL)
_LEAST_CUT = 2_048
_TICKS_PER_DOLLAR = 10**10  # xAI's unit


def _body(request: Request, target: Target) -> Json:
    tools = target.tools(request)
    # Many servers enforce a schema by a grammar, which leaves no way to call a tool.
    enforce = not tools or request.tools_closed
    prompt: str | list[Json]
    if target.routed_claude:
        enforce = enforce and not request.unenforced
        schema, stated = typed_by(request, target, enforce=enforce, bounds=False)
        prompt = text_parts(request, target, stated)
    else:
        schema, stated = typed_by(request, target, enforce=enforce, bounds=True)
        prompt = f"{request.prompt}\n\n{stated}" if stated else request.prompt
    messages: list[Json] = [{"role": "user", "content": prompt}]
    if request.system:
        messages.insert(0, {"role": "system", "content": request.system})
    for past in request.rounds:
        messages += _messages_of(past, target.model)
    # OpenAI rejects the older name for reasoning models, and Ollama ignores the newer.
    limit = "max_tokens" if target.takes("max_tokens") else "max_completion_tokens"
    body = {"model": target.model, "messages": messages, "stream": True, limit: request.max_tokens}
    if target.takes("stream_options"):
        body["stream_options"] = {"include_usage": True}
    if tools:
        body["tools"] = [
            {
                "type": "function",
                "function": {
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool_schema(tool),
                },
            }
            for tool in tools
        ]
        if target.takes("tool_choice"):
            body["tool_choice"] = "none" if request.tools_closed else "auto"
    if schema:
        typed = {"name": "reply", "strict": True, "schema": schema}
        body["response_format"] = {"type": "json_schema", "json_schema": typed}
    return body


def _messages_of(past: ToolRound, model: str) -> list[Json]:
    uses = past.reply.tool_uses
    if not uses:
        return []  # Another provider's paused search cannot be taken up.
    said = native_content(past.reply, f"chat:{model}") or [_said(past.reply.text, uses)]
    return said + [
        {
            "role": "tool",
            "tool_call_id": use.id,
            "content": f"Error: {result.text}" if result.failed else result.text,
        }
        for use, result in zip(uses, past.results, strict=True)
    ]


def _said(text: str, uses: tuple[ToolUse, ...]) -> Json:
    calls = [
        {
            "id": use.id,
            "type": "function",
            "function": {"name": use.name, "arguments": arguments_of(use)},
        }
        for use in uses
    ]
    return {"role": "assistant", "content": str(text), "tool_calls": calls}


class _Function(Struct):
    name: str | None = None
    arguments: str | Json | None = None


class _Call(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    extra_content: Any = None


class _Part(Struct):
    type: str = "text"
    text: str | None = None
    thinking: Any = None


class _Delta(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    reasoning_details: list[Json] | None = None
    tool_calls: list[_Call] | None = None


class _Choice(Struct):
    delta: _Delta | None = None
    message: _Delta | None = None
    finish_reason: str | None = None


class _Cached(Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: _Cached | None = None
    prompt_cache_hit_tokens: int | None = None
    cost: Any = None
    cost_details: Any = None
    is_byok: bool | None = None
    cost_in_usd_ticks: Any = None

    def dollars(self) -> float | None:
        """What the server says that the call cost."""
        if _is_amount(self.cost_in_usd_ticks):
            return float(self.cost_in_usd_ticks) / _TICKS_PER_DOLLAR
        parts = [self.cost]
        if self.is_byok:  # With the user's own key, OpenRouter's `cost` is only its fee.
            details = self.cost_details if isinstance(self.cost_details, dict) else {}
            parts.append(details.get("upstream_inference_cost"))
        return float(sum(parts)) if all(map(_is_amount, parts)) else None


def _is_amount(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < 1e15


class _Groq(Struct):
    usage: _Usage | None = None
    error: Any = None


class _Chunk(Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    x_groq: _Groq | None = None
    error: Any = None


class _PartialUse(Struct):
    id: str
    name: str = ""
    arguments: bytearray = bytearray()
    extra_content: Any = None


class _CompletionAssembler(Assembler):
    def prepare(self) -> None:
        self._text = bytearray()
        self._reasoning = bytearray()
        self._details: list[Json] = []
        self._refusal = ""
        self._uses: list[_PartialUse] = []
        self._use_at: dict[int | None, _PartialUse] = {}
        self._cost: float | None = None
        self._finish_reason = ""

    def feed(self, data: Any) -> None:
        chunk = None if isinstance(data, list) else msgspec.convert(data, _Chunk)
        if chunk is None or chunk.error:  # Gemini puts its errors in an array.
            raise self._server.stream_error(data, begun=self.begun)
        if chunk.x_groq and chunk.x_groq.error:
            raise self._server.broken(f"stopped its reply early ({chunk.x_groq.error!s:.200})")
        for choice in (chunk.choices or ())[:1]:
            reason = (choice.finish_reason or "").lower()
            if reason in _GAVE_UP:
                raise self._server.broken("gave up in the middle of its reply")
            if choice.delta:
                self._extend(choice.delta)
            elif choice.message and not self.begun:
                self._extend(choice.message)
                reason = reason or "stop"
            self._finish_reason = reason or self._finish_reason
        usage = chunk.usage or (chunk.x_groq.usage if chunk.x_groq else None)
        if usage and usage.prompt_tokens:
            self._count(usage, usage.prompt_tokens)

    def reply(self, *, done: bool) -> Reply | None:
        if not (self._finish_reason or (done and self.begun)):
            return None
        self._check_for_a_cut()
        return msgspec.structs.replace(self._outcome(), usage=self.usage, cost=self._cost)

    def _outcome(self) -> Reply:
        reason = self._finish_reason.partition(":")[0]
        stop = _STOPS.get(reason, "end")
        if self._refusal or stop == "refused":
            return Reply(EMPTY, "refused", refusal=self._refusal or self._finish_reason)
        text = Text(_THINKING.sub("", self._text.decode()).strip())
        # Some servers finish with "stop" after a tool call.
        if stop == "tools" or (stop == "end" and self._uses):
            return self._tool_calls(text)
        reasoning = self._reasoning.decode().strip()
        # LM Studio's grammar starts while the model still thinks, so the JSON is filed there.
        if not text and stop == "end" and self._request.schema and reasoning.startswith("{"):
            text = Text(reasoning)
        return Reply(text, stop)

    def _tool_calls(self, text: Text) -> Reply:
        try:
            uses = tuple(
                ToolUse(use.id, use.name, msgspec.json.decode(use.arguments or b"{}", type=dict))
                for use in self._uses
            )
        except (ValueError, RecursionError):
            uses = ()
        if not uses:
            return Reply(EMPTY, "malformed")
        # DeepSeek, OpenRouter and Gemini each refuse the next round without their own field.
        said = _said(text, uses)
        if self._reasoning:
            said["reasoning_content"] = self._reasoning.decode()
        if self._details:
            said["reasoning_details"] = self._details
        for call, use in zip(said["tool_calls"], self._uses, strict=True):
            if use.extra_content:
                call["extra_content"] = use.extra_content
        plain = said == _said(text, uses)
        native = EMPTY if plain else as_native(f"chat:{self._server.model}", [said])
        return Reply(text, "tools", tool_uses=uses, native=native)

    def _extend(self, delta: _Delta) -> None:
        before, shown = self.size, delta.content or ""
        if isinstance(shown, list):
            self.size += sum(len(str(part.thinking)) for part in shown if part.thinking)
            shown = "".join(part.text or "" for part in shown if part.type == "text")
        self._text += (encoded := shown.encode())
        self._reasoning += (delta.reasoning_content or "").encode()
        self._refusal += delta.refusal or ""
        self.size += len(encoded) + len(
            delta.refusal or delta.reasoning or delta.reasoning_content or ""
        )
        for detail in delta.reasoning_details or ():
            self._add_detail(detail)
        for call in delta.tool_calls or ():
            self._extend_call(call)
        if self.size > before:
            self.begun = True
            self._progress.content(shown)

    def _add_detail(self, detail: Json) -> None:
        """A block of reasoning comes in pieces, and its signature covers the whole."""
        self.size += len(detail.get("text") or detail.get("data") or " ")
        last = self._details[-1] if self._details else {}
        continues = last.get("index") == detail.get("index") and not last.get("signature")
        if continues and last.get("type") == detail.get("type") == "reasoning.text":
            text = (last.get("text") or "") + (detail.get("text") or "")
            last |= {name: value for name, value in detail.items() if value} | {"text": text}
        else:
            self._details.append(detail)

    def _extend_call(self, call: _Call) -> None:
        function, use = call.function or _Function(), self._use_at.get(call.index)
        # Some servers give every call the same index or none, and tell them apart by id.
        if use is None or (call.id and function.name and call.id != use.id):
            use = _PartialUse(call.id or f"call_{len(self._request.rounds)}_{len(self._uses)}")
            self._use_at[call.index] = use
            self._uses.append(use)
        use.name = use.name or function.name or ""
        use.extra_content = call.extra_content or use.extra_content
        given = function.arguments or ""
        piece = given.encode() if isinstance(given, str) else msgspec.json.encode(given)
        use.arguments += piece
        self.size += len(piece) + 1

    def _count(self, counters: _Usage, prompt: int) -> None:
        cached = counters.prompt_tokens_details or _Cached()
        # xAI and Gemini count reasoning in the total alone.
        output = max(counters.completion_tokens or 0, (counters.total_tokens or 0) - prompt)
        read = cached.cached_tokens or counters.prompt_cache_hit_tokens  # DeepSeek's name
        self.usage = usage_of(prompt, output, read, cached.cache_write_tokens)
        if (cost := counters.dollars()) is not None:
            self._cost = cost

    def _check_for_a_cut(self) -> None:
        """Ollama cuts a prompt to its context, a power of two, and only the usage shows it."""
        sent = self._request.tokens
        if not self.usage or sent < _LEAST_CUT:
            return
        read = self.usage.total - self.usage.output
        at_a_limit = read.bit_count() == 1 and not self._server.key(required=False)
        if read < sent * (0.9 if at_a_limit else 0.5):
            what = (
                f"read {read:,} tokens of a prompt of about {sent:,}, so its server seems to have "
                "cut the rest. Raise the server's context, or set the endpoint's `context` to it."
            )
            self._progress.notice("cut", self._server.says(what))


WIRE = Wire("/chat/completions", "/models", _body, _CompletionAssembler)
