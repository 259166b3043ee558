"""A model behind HTTP: a row of `registry.APIS`, spoken to in one of the wire formats."""

from collections.abc import Mapping
from functools import partial
from importlib.util import find_spec
from types import MappingProxyType, ModuleType
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from runtime.models.api import Api, variable
from runtime.models.prices import context_of
from runtime.models.provider import (
    Partial,
    Progress,
    ProviderContext,
    ProviderError,
    Spec,
    missing_extra,
)
from runtime.models.providers import clients
from runtime.models.providers.discovery import CAREFUL_CONTEXT, Facts, discover
from runtime.models.providers.sdk import Sdk
from runtime.models.providers.server import Garbled, Server
from runtime.models.providers.step_down import StepDown
from runtime.models.providers.wire import chat, messages, responses
from runtime.models.providers.wire.common import Json, Target
from runtime.models.registry import APIS
from runtime.models.spec import is_base_url
from runtime.settings import Endpoint, Feature, Settings
from runtime.values.calls import Profile, Reply, Request
from runtime.values.text import EMPTY

if TYPE_CHECKING:
    import httpx2

_WIRES = {"messages": messages.WIRE, "chat": chat.WIRE, "responses": responses.WIRE}
_CURRENT_MODELS = ("claude-opus-5-6", "claude-sonnet-5-6", "claude-fable-5-2", "claude-haiku-5-5")
_CURRENT = Facts(context=1_000_000, max_output=128_000, web_search=True)
_CLAUDE_CONTEXT = 200_000
_AZURE_HOSTS = (
    ".openai.azure.com",
    ".openai.azure.us",
    ".cognitiveservices.azure.com",
    ".services.ai.azure.com",
    ".azure-api.net",
)


class _Place(Struct, frozen=True):
    """A spec's row, as its address and the user's settings change it."""

    api: Api
    endpoint: Endpoint
    server: Server
    needs_key: bool
    own: bool
    """The address is the one that the row's variables are meant for."""
    at_vendor: bool
    listed_as: str
    """The spec to look its context up by. A server of the user's own may run it with less."""

    @property
    def without(self) -> frozenset[Feature]:
        no_tools: tuple[Feature, ...] = () if self.endpoint.tools else ("tools", "web_search")
        return frozenset((*self.api.without, *self.endpoint.without, *no_tools))

    @property
    def assumed(self) -> Facts:
        """What is known of the model without asking its server."""
        if self.api.wire == "messages" and self.server.model.endswith(_CURRENT_MODELS):
            return _CURRENT
        if self.api.wire == "messages" and "claude-" in self.server.model:
            context = context_of(self.listed_as) or _CLAUDE_CONTEXT
            return Facts(assumed_context=context, web_search=True)
        return Facts(assumed_context=context_of(self.listed_as) or self.api.context)


def _place(spec: Spec, endpoints: Mapping[str, Endpoint]) -> _Place:
    api = APIS[spec.kind]
    url = spec.url or api.base_url
    own, at_vendor = _same(url, api.base_url), not api.url or _same(url, api.url)
    # Only exactly this address: a near match must not get its key.
    named = endpoints.get(spec.kind, Endpoint()) if own else Endpoint()
    endpoint = next((found for at, found in endpoints.items() if _same(at, url)), named)
    key_env = endpoint.key_env or (api.key_env if own else "")
    needs_key = bool(endpoint.key_env) or (own and at_vendor and not api.keyless)
    if api.takes_url and not at_vendor:
        api = _compatible(api, url)
    api = replace(api, wire=endpoint.wire or api.wire) if api.client == "openai" else api
    server = Server(spec.model, url, key_env, spec.kind)
    listed_as = str(spec if at_vendor else replace(spec, url=url))
    return _Place(api, endpoint, server, needs_key, own, at_vendor, listed_as)


def _compatible(api: Api, url: str) -> Api:
    """OpenAI's row for another address. The host chooses a dialect, never where a key goes."""
    host = (urlsplit(url).hostname or "") if is_base_url(url) else ""
    if host.endswith(f".{urlsplit(api.url).hostname}"):  # One of its regions.
        return api
    if host.endswith(_AZURE_HOSTS):
        return replace(api, wire="chat", without=("max_tokens",))
    return replace(api, wire="chat", context=CAREFUL_CONTEXT, lists_models=True)


def _same(one: str, other: str) -> bool:
    return one.rstrip("/") == other.rstrip("/")


def create(spec: Spec, context: ProviderContext) -> "ApiProvider":
    return ApiProvider(spec, context.settings.endpoints)


def missing(spec: Spec, settings: Settings) -> str:
    place = _place(spec, settings.endpoints)
    api, key_env = place.api, place.server.key_env
    if api.extra and not _installed(api.extra[1]):
        return missing_extra(spec, api.extra[0])
    if place.needs_key and not variable(key_env):
        return f"{spec} needs a key. Set {key_env}, or choose another model."
    if api.needs and not any(map(variable, api.needs)):
        return f"{spec} is not set up. Set {' or '.join(api.needs)}, or choose another model."
    return ""


def _installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:  # Its parent package is missing.
        return False


def assume(spec: Spec, settings: Settings) -> Profile | None:
    """What the model is taken to do, if its server cannot be asked."""
    place = _place(spec, settings.endpoints)
    return place.assumed.profile(place.endpoint, place.without) if missing(spec, settings) else None


class ApiProvider:
    def __init__(
        self,
        spec: Spec,
        endpoints: Mapping[str, Endpoint] = MappingProxyType({}),
        *,
        http_client: "httpx2.AsyncClient | None" = None,
    ) -> None:
        self._place = place = _place(spec, endpoints)
        self._wire = _WIRES[place.api.wire]
        load = partial(clients.sdk_of, place.api.client)
        self._sdk = Sdk(place.server, load, self._build, http_client)
        self._step_down = StepDown(place.server, self._wire)
        self._facts: Facts | None = None

    async def profile(self) -> Profile:
        return (await self._learn()).profile(self._place.endpoint, self._place.without)

    async def complete(self, request: Request, progress: Progress) -> Reply:
        place = self._place
        without = place.without
        if self._facts and not self._facts.effort:
            without |= {"effort"}

        async def post(body: Json) -> Reply:
            assembler = self._wire.assembler(place.server, request, progress)
            body |= clients.own_fields(place.api.client, place.server.model)
            try:
                return await self._sdk.stream(self._wire.path, body, assembler, progress)
            except Garbled:
                return Reply(EMPTY, "malformed")
            except ProviderError as error:
                if error.partial:
                    error.partial = Partial(assembler.size, assembler.usage)
                raise

        small = place.endpoint.small and place.api.wire == "chat"
        prefix = place.api.claude_prefix
        routed = bool(prefix) and place.server.model.startswith(prefix)
        target = Target(place.server.model, without, small, routed)
        return await self._step_down.send(request, target, progress, post)

    async def aclose(self) -> None:
        await self._sdk.aclose()

    async def _learn(self) -> Facts:
        if self._facts is None:
            place, assumed = self._place, self._place.assumed
            if not place.api.lists_models or (place.at_vendor and assumed is _CURRENT):
                return assumed
            root = place.server.url.rstrip("/").removesuffix("/v1")
            try:
                facts = await discover(
                    self._sdk, place.server.model, self._wire.listing, root, assumed.assumed_context
                )
            except ProviderError:
                if assumed is _CURRENT:
                    return _CURRENT
                raise
            is_claude = assumed.web_search
            if facts.context is None and is_claude:
                facts = replace(assumed, unlisted=facts.unlisted)
            searches = facts.web_search and place.api.wire == "messages"
            self._facts = replace(facts, web_search=searches)
        return self._facts

    def _build(self, sdk: ModuleType, **options: Any) -> Any:
        place = self._place
        key = place.server.key(required=place.needs_key)
        # Another provider that speaks OpenAI's language gets none of OpenAI's variables.
        own = place.own and place.server.provider == place.api.client
        login = clients.Login(place.server.model, key, own)
        build = getattr(clients, place.api.client)
        return build(sdk, login, base_url=place.server.url or None, **options)
