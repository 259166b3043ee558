"""Chat completions: OpenAI, Ollama, vLLM, OpenRouter, llama-server and their like."""

import os
from collections.abc import Mapping
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING, Any

import msgspec

from runtime.models.provider import Progress, ProviderContext, Spec, missing_extra
from runtime.models.providers.discovery import Facts, discover
from runtime.models.providers.openai_stream import CompletionAssembler
from runtime.models.providers.sdk import Body, Sdk
from runtime.models.providers.server import Server, endpoint_at, missing_key, same_address
from runtime.models.providers.strict import strict_schema
from runtime.settings import Endpoint, Settings
from runtime.values.calls import Profile, Reply, Request, ToolRound

if TYPE_CHECKING:
    import httpx2

_OPENAI = "https://api.openai.com/v1"
_OPENAI_HOSTS = (".openai.com/", ".openai.azure.com/")
_AT_OPENAI = Facts(assumed_context=128_000)


def create(spec: Spec, context: ProviderContext) -> "OpenAIProvider":
    return OpenAIProvider(spec.model, spec.url, context.settings.endpoints)


def missing(spec: Spec, settings: Settings) -> str:
    if not find_spec("openai"):
        return missing_extra(spec, "openai")
    url = spec.url or _base_url()
    usual = "OPENAI_API_KEY" if same_address(url, _OPENAI) else ""
    return missing_key(spec, endpoint_at(url, settings.endpoints).key_env or usual)


def _base_url() -> str:
    return os.environ.get("OPENAI_BASE_URL") or _OPENAI


class OpenAIProvider:
    """`url` is a base URL. None means OPENAI_BASE_URL, or else OpenAI itself."""

    def __init__(
        self,
        model: str,
        url: str | None,
        endpoints: Mapping[str, Endpoint],
        *,
        http_client: "httpx2.AsyncClient | None" = None,
    ) -> None:
        home = _base_url()
        url = url or home
        self._at_home = same_address(url, home)
        # This only chooses a dialect. It has no say in where a key goes.
        self._at_openai = any(host in url for host in _OPENAI_HOSTS)
        self._endpoint = endpoint_at(url, endpoints)
        key_env = self._endpoint.key_env or ("OPENAI_API_KEY" if self._at_home else "")
        self._server = Server(model, url, key_env)
        self._sdk = Sdk(self._server, _load, self._build, http_client)
        self._facts = _AT_OPENAI if self._at_openai else None

    async def profile(self) -> Profile:
        if self._facts is None:
            root = self._server.url.rstrip("/").removesuffix("/v1")
            self._facts = await discover(self._sdk, self._server.model, "/models", root)
        return msgspec.structs.replace(self._facts.profile(self._endpoint), web_search=False)

    async def complete(self, request: Request, progress: Progress) -> Reply:
        assembler = CompletionAssembler(self._server, progress, len(request.rounds))
        body = Body(self._body(request))
        return await self._sdk.stream("/chat/completions", body, assembler, progress)

    async def aclose(self) -> None:
        await self._sdk.aclose()

    def _build(self, **options: Any) -> Any:
        openai, url = _load(), self._server.url
        required = bool(self._endpoint.key_env) or (self._at_home and same_address(url, _OPENAI))
        # Given no key, the SDK would fall back on OPENAI_API_KEY or OPENAI_ADMIN_KEY.
        key = self._server.key(required=required) or "none"
        headers: dict[str, object] = {}
        if not self._at_home:
            custom = os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
            names = [line.partition(":")[0].strip() for line in custom if ":" in line]
            names = [name for name in names if name.lower() != "authorization"]
            headers = dict.fromkeys([*names, "OpenAI-Organization", "OpenAI-Project"], openai.omit)
            headers["Authorization"] = f"Bearer {key}"
        return openai.AsyncOpenAI(
            api_key=key, admin_api_key=key, base_url=url, default_headers=headers, **options
        )

    def _body(self, request: Request) -> dict[str, Any]:
        messages: list[dict[str, Any]] = [{"role": "user", "content": request.prompt}]
        if request.system:
            messages.insert(0, {"role": "system", "content": request.system})
        for past in request.rounds:
            messages += _messages_of(past)
        body: dict[str, Any] = {
            "model": self._server.model,
            "messages": messages,
            "stream": True,
            "stream_options": {"include_usage": True},
            # OpenAI rejects the older name for reasoning models, and Ollama ignores the newer.
            "max_completion_tokens" if self._at_openai else "max_tokens": request.max_tokens,
        }
        if request.tools:
            body["tool_choice"] = "none" if request.tools_closed else "auto"
            body["tools"] = [
                {
                    "type": "function",
                    "function": {
                        "name": tool.name,
                        "description": tool.description,
                        "parameters": msgspec.Raw(str(tool.schema)),
                    },
                }
                for tool in request.tools
            ]
        # Other servers enforce a schema by a grammar, which leaves no way to call a tool.
        enforce = self._at_openai or not request.tools or request.tools_closed
        small = self._endpoint.small
        schema = request.schema and strict_schema(request.schema, bounds=True, small=small)
        if enforce and schema:
            typed = {"name": "reply", "strict": True, "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": typed}
        return body


def _load() -> ModuleType:
    import openai

    return openai


def _messages_of(past: ToolRound) -> list[dict[str, Any]]:
    uses = past.reply.tool_uses
    if not uses:
        return []  # Another provider's paused search cannot be taken up.
    calls = [
        {
            "id": use.id,
            "type": "function",
            "function": {
                "name": use.name,
                "arguments": msgspec.json.encode(use.arguments, enc_hook=str).decode(),
            },
        }
        for use in uses
    ]
    return [
        {"role": "assistant", "content": past.reply.text, "tool_calls": calls},
        *(
            {
                "role": "tool",
                "tool_call_id": use.id,
                "content": f"Error: {result.text}" if result.failed else result.text,
            }
            for use, result in zip(uses, past.results, strict=True)
        ),
    ]
