"""Claude, and any other server that speaks the Messages API."""

import os
import re
from collections.abc import Mapping
from types import MappingProxyType, ModuleType
from typing import TYPE_CHECKING, Any

import msgspec

from runtime.models.provider import Progress, ProviderContext, ProviderError, Spec
from runtime.models.providers.claude_stream import MessageAssembler, Native
from runtime.models.providers.discovery import Facts, discover
from runtime.models.providers.sdk import Body, Sdk
from runtime.models.providers.server import Server, endpoint_at, missing_key, same_address
from runtime.models.providers.strict import strict_schema
from runtime.models.spec import has_anthropic_credentials
from runtime.settings import Endpoint, Settings
from runtime.values.calls import Profile, Reply, Request, ToolRound

if TYPE_CHECKING:
    import httpx2

MAX_WEB_SEARCHES = 5
"""The most searches that one request may make."""

_ANTHROPIC = "https://api.anthropic.com"
_CURRENT_MODELS = ("claude-opus-5-6", "claude-sonnet-5-6", "claude-fable-5-2", "claude-haiku-5-5")
_CURRENT = Facts(context=1_000_000, max_output=128_000, web_search=True)
_UNLISTED = Facts(assumed_context=200_000, web_search=True)
_WEB_SEARCH = {"type": "web_search_20250305", "name": "web_search", "max_uses": MAX_WEB_SEARCHES}
_STATED_SCHEMA = "The reply must fit this JSON Schema:\n"
_BREAKPOINT = {"type": "ephemeral"}


def create(spec: Spec, context: ProviderContext) -> "ClaudeProvider":
    return ClaudeProvider(spec.model, context.settings.endpoints)


def missing(spec: Spec, settings: Settings) -> str:
    url = _base_url()
    needs_key = same_address(url, _ANTHROPIC) and not has_anthropic_credentials()
    usual = "ANTHROPIC_API_KEY" if needs_key else ""
    return missing_key(spec, endpoint_at(url, settings.endpoints).key_env or usual)


def assume(spec: Spec, settings: Settings) -> Profile | None:
    """Without a key, what a Claude model is known to do."""
    facts = _CURRENT if spec.model in _CURRENT_MODELS else _UNLISTED
    return facts.profile(Endpoint()) if missing(spec, settings) else None


def _base_url() -> str:
    return os.environ.get("ANTHROPIC_BASE_URL") or _ANTHROPIC


class ClaudeProvider:
    """Takes its credentials and base URL from the SDK's usual environment variables."""

    def __init__(
        self,
        model: str,
        endpoints: Mapping[str, Endpoint] = MappingProxyType({}),
        *,
        http_client: "httpx2.AsyncClient | None" = None,
    ) -> None:
        url = _base_url()
        self._endpoint = endpoint_at(url, endpoints)
        self._at_anthropic = same_address(url, _ANTHROPIC)
        self._server = Server(model, url, self._endpoint.key_env or "ANTHROPIC_API_KEY")
        self._sdk = Sdk(self._server, _load, self._build, http_client)
        self._facts = _CURRENT if self._at_anthropic and model in _CURRENT_MODELS else None

    async def profile(self) -> Profile:
        return (await self._learn()).profile(self._endpoint)

    async def complete(self, request: Request, progress: Progress) -> Reply:
        model = self._server.model
        effort = model in _CURRENT_MODELS or (await self._learn()).effort
        assembler = MessageAssembler(self._server, progress, typed=bool(request.schema))
        body = Body(_body(model, request, effort=effort))
        return await self._sdk.stream("/v1/messages", body, assembler, progress)

    async def aclose(self) -> None:
        await self._sdk.aclose()

    async def _learn(self) -> Facts:
        if self._facts is None:
            model, root = self._server.model, self._server.url.rstrip("/")
            try:
                facts = await discover(self._sdk, model, "/v1/models?limit=1000", root)
            except ProviderError:
                if model in _CURRENT_MODELS:
                    return _CURRENT
                raise
            if facts.context is None and model in _CURRENT_MODELS:
                facts = _CURRENT
            elif facts.context is None and model.startswith("claude-"):
                facts = _UNLISTED
            self._facts = facts
        return self._facts

    def _build(self, **options: Any) -> Any:
        key = self._server.key(required=bool(self._endpoint.key_env))
        if not self._at_anthropic or os.environ.get("ANTHROPIC_BASE_URL") == "":
            options["base_url"] = self._server.url
        client = _load().AsyncAnthropic(api_key=key or None, **options)
        if not (client.api_key or client.auth_token or client.credentials):
            self._server.key(required=self._at_anthropic)
            client.api_key = "none"  # The SDK insists on one, though a local server may not.
        return client


def _load() -> ModuleType:
    import anthropic

    return anthropic


def _body(model: str, request: Request, *, effort: bool) -> dict[str, Any]:
    body: dict[str, Any] = {"model": model, "max_tokens": request.max_tokens, "stream": True}
    if request.system.strip():
        body["system"] = request.system
    config: dict[str, Any] = {"effort": request.effort} if effort else {}
    if request.enforced_schema and (schema := strict_schema(request.enforced_schema, bounds=False)):
        config["format"] = {"type": "json_schema", "schema": schema}
    if config:
        body["output_config"] = config
    tools: list[Mapping[str, object]] = [
        {"name": t.name, "description": t.description, "input_schema": msgspec.Raw(str(t.schema))}
        for t in request.tools
    ]
    if request.web_search:
        tools.append(_WEB_SEARCH)
    if tools:
        body["tools"] = tools
        if request.tools_closed:
            body["tool_choice"] = {"type": "none"}
    body["messages"] = _messages(model, request)
    return body


def _messages(model: str, request: Request) -> list[dict[str, Any]]:
    blocks: list[dict[str, Any]] = []
    for index, block in enumerate(request.blocks):
        if (text := block.render()) and not text.isspace():
            blocks.append({"type": "text", "text": text})
        if index in request.cache and blocks:
            blocks[-1]["cache_control"] = _BREAKPOINT
    if (
        request.schema
        and request.unenforced
        and (schema := strict_schema(request.schema, bounds=False))
    ):
        blocks.append({"type": "text", "text": _STATED_SCHEMA + bytes(schema).decode()})
    messages: list[dict[str, Any]] = [{"role": "user", "content": blocks}]
    results: list[dict[str, Any]] = []
    for past in request.rounds:
        if said := _said(model, past.reply):
            if messages[-1]["role"] == "assistant":  # A paused reply and its sequel are one turn.
                said = messages.pop()["content"] + said
            messages.append({"role": "assistant", "content": said})
        if results := _results(past):
            messages.append({"role": "user", "content": results})
    if results and not request.tools_closed:
        results[-1]["cache_control"] = _BREAKPOINT  # For the loop's next round.
    return messages


def _said(model: str, reply: Reply) -> list[Any]:
    """An earlier reply: verbatim if this model wrote it, and otherwise without its thinking."""
    if reply.native:
        native = msgspec.json.decode(reply.native.encode(), type=Native)
        if native.model == model:
            return native.content
    if not reply.tool_uses:
        return []  # Another model's paused search cannot be taken up.
    text = [{"type": "text", "text": reply.text}] if reply.text else []
    return text + [
        {"type": "tool_use", "id": _plain(use.id), "name": use.name, "input": use.arguments}
        for use in reply.tool_uses
    ]


def _results(past: ToolRound) -> list[dict[str, Any]]:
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
