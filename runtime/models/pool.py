"""The models of one process, shared by all its debates."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from types import MappingProxyType
from typing import TYPE_CHECKING, Self, TypeVar

import trio
from msgspec import Struct

from runtime.models.dispatch.cache import PromptCache
from runtime.models.dispatch.limiter import Limiter, SharedLimit
from runtime.models.dispatch.outage import Outage
from runtime.models.prices import listing, needs_listing, price_of
from runtime.models.provider import Provider, ProviderContext, Spec
from runtime.models.registry import APIS, PROVIDERS, kind_of
from runtime.models.spec import parse_spec
from runtime.settings import Price, Settings
from runtime.system.secrets import scrub
from runtime.values.calls import Profile
from runtime.values.errors import InputError, MootError

if TYPE_CHECKING:
    from runtime.models.providers.local import Download

__all__ = ["Model", "Models", "SharedLimit"]

T = TypeVar("T")


class Model(Struct, frozen=True):
    """A provider, with what governs the calls to it."""

    provider: Provider
    profile: Profile
    price: Price | None
    limiter: Limiter
    cache: PromptCache | None
    timeout: float


class Models:
    """Makes each provider when it is first needed, and closes those that it made.

    `providers` are the caller's own, under any spec. They win over the built-in ones. A process
    that `serves_others` refuses the models that run under its user's own login.
    """

    def __init__(
        self,
        settings: Settings,
        providers: Mapping[str, Provider] = MappingProxyType({}),
        on_download: "Callable[[Download], None] | None" = None,
        shared_limit: SharedLimit | None = None,
        *,
        serves_others: bool = False,
    ) -> None:
        for name in settings.agents:
            if not (name in PROVIDERS and PROVIDERS[name].personal):
                known = " and ".join(prefix for prefix, kind in PROVIDERS.items() if kind.personal)
                raise InputError(f"The settings have [agents.{name}], but the agents are {known}.")
        for name in settings.endpoints:
            if "://" not in name and name not in APIS:
                raise InputError(
                    f"The settings have [endpoints.{name}], which is neither a base URL that "
                    f"starts http:// or https://, nor one of {', '.join(APIS)}."
                )
        self._serves_others = serves_others
        self.settings = settings
        self._plugged = dict(providers)
        self._context = ProviderContext(settings, on_download)
        self._shared_limit = shared_limit
        self._prices = self._respelled(settings.prices)
        self._limits = self._respelled(settings.limits)
        self._admission = trio.Semaphore(settings.max_calls)
        self._models: dict[str, Model] = {}
        self._opening: defaultdict[str, trio.Lock] = defaultdict(trio.Lock)
        self._made: dict[str, Provider] = {}
        self.outages: defaultdict[str, Outage] = defaultdict(Outage)
        """By spec. A model that is down may never have been opened."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        made, self._made, self._models = self._made, {}, {}
        # Shielded, so that a cancelled run still ends its engine and its connections.
        with trio.move_on_after(10, shield=True):
            async with AsyncExitStack() as closing:
                for provider in made.values():
                    closing.push_async_callback(provider.aclose)

    async def profile(self, spec: str) -> Profile:
        """What the model can do. Raises `InputError` if it cannot be used here."""
        try:
            return (await self.open(spec)).profile
        except MootError:
            raise
        except Exception as error:  # A plugged-in provider may raise anything.
            cause = scrub(repr(error), self.secrets())
            raise InputError(
                f"The model {spec} cannot be used: its provider raised {cause} when asked for its "
                "profile. Mend that, or choose another model."
            ) from error

    def price(self, spec: str) -> Price | None:
        """The user's price, else the bundled one. None when it is unknown."""
        name = self._spelling(spec)
        return self._prices.get(name) or price_of(name)

    def available(self, spec: str) -> bool:
        """Whether what the model needs is in place. It loads no SDK and contacts nothing."""
        try:
            self.require(spec)
        except InputError:
            return False
        return True

    def withheld(self, spec: str) -> bool:
        """Whether it would lend the user's own login to others."""
        kind = kind_of(spec)
        return self._serves_others and bool(kind and kind.personal) and not self.plugged(spec)

    def plugged(self, spec: str) -> bool:
        return spec in self._plugged

    def secrets(self) -> list[str]:
        """The values of the variables that hold the keys of endpoints."""
        names = [endpoint.key_env for endpoint in self.settings.endpoints.values()]
        return [value for name in names if (value := os.environ.get(name))]

    async def open(self, spec: str) -> Model:
        if model := self._models.get(spec):
            return model
        self.require(spec)
        name = self._spelling(spec)
        async with self._opening[name]:
            if name not in self._models:
                provider = self._plugged.get(name) or self._made.get(name)
                if provider is None:
                    if needs_listing(name):
                        await trio.to_thread.run_sync(listing, name, abandon_on_cancel=True)
                    provider = self._made[name] = self._make(parse_spec(name))
                self._models[name] = self._govern(name, provider, await provider.profile())
        self._models[spec] = self._models[name]
        return self._models[name]

    def _govern(self, spec: str, provider: Provider, profile: Profile) -> Model:
        kind, price = kind_of(spec), self.price(spec)
        caches = (kind and kind.caches) or (price and price.cache_read is not None)
        timeout = self.settings.call_timeout
        if kind and spec not in self._plugged:
            timeout = kind.timeout(parse_spec(spec), self.settings)
        limiter = Limiter(spec, self._limits.get(spec), self._admission, self._shared_limit)
        return Model(provider, profile, price, limiter, PromptCache() if caches else None, timeout)

    def require(self, spec: str) -> None:
        """As `available`, but it raises `InputError` with what is missing."""
        if self.withheld(spec):
            raise InputError(
                f"{spec} runs under one person's login, so a server never offers it. "
                "Choose a model that takes an API key."
            )
        if spec not in self._plugged:
            parsed = parse_spec(spec)
            if cause := PROVIDERS[parsed.kind].missing(parsed, self.settings):
                raise InputError(cause)

    def _make(self, spec: Spec) -> Provider:
        return PROVIDERS[spec.kind].create(spec, self._context)

    def _spelling(self, spec: str) -> str:
        try:
            return spec if spec in self._plugged else str(parse_spec(spec))
        except InputError:
            return spec

    def _respelled(self, by_spec: Mapping[str, T]) -> dict[str, T]:
        return {self._spelling(spec): value for spec, value in by_spec.items()}
