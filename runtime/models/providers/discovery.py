"""What a server says about one of its models, in whichever dialect it speaks."""

import re
from typing import Any

from msgspec import Struct

from runtime.models.provider import ProviderError
from runtime.models.providers.sdk import Sdk
from runtime.settings import Endpoint, Feature
from runtime.values.calls import DEFAULT_MAX_TOKENS, Profile

CAREFUL_CONTEXT = 8_192
# Ollama lists no context, and silently cuts a prompt that passes its default one.
_OLLAMA_CONTEXT = 4_096
# As vLLM, OpenRouter, Groq and Mistral name it.
_CONTEXT_FIELDS = ("max_model_len", "context_length", "context_window", "max_context_length")
# OpenRouter takes these after any name, and does not list them.
_VARIANT = re.compile(r":(nitro|floor|online|exacto)$")


class Facts(Struct, frozen=True):
    context: int | None = None
    max_output: int | None = None
    assumed_context: int = CAREFUL_CONTEXT
    tools: bool = True
    effort: bool = True
    web_search: bool = False
    unlisted: bool = False

    def profile(self, endpoint: Endpoint, without: frozenset[Feature]) -> Profile:
        """Settings fill in what the server left out, and can lower what it told."""
        told = filter(None, (self.context, endpoint.context))
        context = min(told, default=self.assumed_context)
        return Profile(
            context=context,
            max_output=min(self.max_output or DEFAULT_MAX_TOKENS, context // 4),
            small=endpoint.small,
            tools=self.tools and "tools" not in without,
            web_search=self.web_search and "web_search" not in without,
            unlisted=self.unlisted,
        )


async def discover(sdk: Sdk, model: str, listing: str, root: str, assumed: int) -> Facts:
    """Read the list of models at the path `listing`. `root` is the URL above `/v1`.

    Raises a retryable `ProviderError` while the server is down: a guess would be journalled,
    and would size every prompt of the run.
    """
    entries = _items(await _fetch(sdk, listing), "data")
    # llama-server answers to any name.
    if any(_dig(entry, "owned_by") == "llamacpp" for entry in entries):
        properties = await _fetch(sdk, f"{root}/props")
        return Facts(
            context=_size(properties, "default_generation_settings", "n_ctx"),
            tools=_dig(properties, "chat_template_caps", "supports_tool_calls") is not False,
        )
    entry = _entry(entries, model) or _entry(entries, _VARIANT.sub("", model))
    if context := _size(entry, "max_input_tokens"):  # Anthropic
        effort = _dig(entry, "capabilities", "effort", "supported") is not False
        return Facts(context, _size(entry, "max_tokens"), effort=effort, web_search=True)
    if _dig(entry, "owned_by") == "library":
        return Facts(assumed_context=_OLLAMA_CONTEXT)
    if _dig(entry, "owned_by") == "organization_owner":
        assumed = await _loaded_in_lm_studio(sdk, model, root) or assumed
    parameters = _dig(entry, "supported_parameters")
    return Facts(
        context=next(filter(None, (_size(entry, field) for field in _CONTEXT_FIELDS)), None),
        max_output=_size(entry, "top_provider", "max_completion_tokens")
        or _size(entry, "max_completion_tokens"),
        assumed_context=assumed,
        tools=(not isinstance(parameters, list) or "tools" in parameters)
        and _dig(entry, "capabilities", "function_calling") is not False,
        unlisted=bool(entries) and entry is None,
    )


def _entry(entries: list[Any], model: str) -> Any:
    # An alias is listed under the dated id that it stands for, or beside it.
    name = re.compile(rf"{re.escape(model)}(:latest|-\d{{8}})?")
    for entry in entries:
        if name.fullmatch(str(_dig(entry, "id"))) or model in _items(entry, "aliases"):
            return entry
    return None


async def _loaded_in_lm_studio(sdk: Sdk, model: str, root: str) -> int | None:
    """The context that the model was loaded with. Only LM Studio's own API tells it."""
    for entry in _items(await _fetch(sdk, f"{root}/api/v1/models"), "models"):
        for instance in _items(entry, "loaded_instances"):
            if _dig(instance, "id") == model:
                return _size(instance, "config", "context_length")
    return None


async def _fetch(sdk: Sdk, path: str) -> Any:
    try:
        return await sdk.get(path)
    except ProviderError as error:
        if error.retryable:
            raise
        return None  # A server need not list its models, nor a key be allowed to read them.


def _dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _items(value: Any, key: str) -> list[Any]:
    found = _dig(value, key)
    return found if isinstance(found, list) else []


def _size(value: Any, *keys: str) -> int | None:
    found = _dig(value, *keys)
    return found if type(found) is int and found > 0 else None
