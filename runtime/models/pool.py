"""The models of one process, shared by all its debates."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from importlib.util import find_spec
from types import MappingProxyType
from typing import TYPE_CHECKING, Self, TypeVar

import trio
from msgspec import Struct

from runtime.models.dispatch.cache import PromptCache
from runtime.models.dispatch.limiter import Limiter, SharedLimit
from runtime.models.prices import price_of
from runtime.models.provider import Provider
from runtime.models.providers.server import endpoint_at, same_address
from runtime.models.spec import Spec, has_anthropic_credentials, parse_spec
from runtime.settings import Price, Settings
from runtime.system.processes import scrub
from runtime.text.names import nearest
from runtime.values.calls import Profile
from runtime.values.errors import InputError, MootError

if TYPE_CHECKING:
    from runtime.models.providers.local import Download

__all__ = ["Model", "Models", "SharedLimit"]

T = TypeVar("T")

_HOMES = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com/v1"}

_COMMAND_GRACE = 30
"""Lets a command's own time limit, with its better message, end it first."""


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

    `providers` are the caller's own, under any spec. They win over the built-in ones.
    """

    def __init__(
        self,
        settings: Settings,
        providers: Mapping[str, Provider] = MappingProxyType({}),
        on_download: "Callable[[Download], None] | None" = None,
        shared_limit: SharedLimit | None = None,
    ) -> None:
        self.settings = settings
        self._plugged = dict(providers)
        self._on_download = on_download
        self._shared_limit = shared_limit
        self._prices = self._respelled(settings.prices)
        self._limits = self._respelled(settings.limits)
        self._admission = trio.Semaphore(settings.max_calls)
        self._models: dict[str, Model] = {}
        self._opening: defaultdict[str, trio.Lock] = defaultdict(trio.Lock)
        self._made: dict[str, Provider] = {}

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
        """None when the price is unknown."""
        return price_of(self._spelling(spec), self._prices)

    def available(self, spec: str) -> bool:
        """Whether what the model needs is in place. It loads no SDK and contacts nothing."""
        try:
            if spec not in self._plugged:
                self._require(parse_spec(spec))
        except InputError:
            return False
        return True

    def plugged(self, spec: str) -> bool:
        return spec in self._plugged

    def secrets(self) -> list[str]:
        """The values of the variables that hold the keys of endpoints."""
        names = [endpoint.key_env for endpoint in self.settings.endpoints.values()]
        return [value for name in names if (value := os.environ.get(name))]

    async def open(self, spec: str) -> Model:
        if model := self._models.get(spec):
            return model
        parsed = None if spec in self._plugged else parse_spec(spec)
        if parsed:
            self._require(parsed)
        name = str(parsed or spec)
        async with self._opening[name]:
            if name not in self._models:
                provider = self._plugged.get(name) or self._made.get(name)
                if provider is None:
                    provider = self._made[name] = self._make(parse_spec(name))
                self._models[name] = self._govern(name, provider, await provider.profile())
        self._models[spec] = self._models[name]
        return self._models[name]

    def _govern(self, spec: str, provider: Provider, profile: Profile) -> Model:
        kind, _, name = spec.partition(":")
        price = self.price(spec)
        caches = kind == "anthropic" or (price is not None and price.cache_read is not None)
        command = self.settings.commands.get(name) if kind == "command" else None
        return Model(
            provider=provider,
            profile=profile,
            price=price,
            limiter=Limiter(spec, self._limits.get(spec), self._admission, self._shared_limit),
            cache=PromptCache() if caches else None,
            timeout=command.timeout + _COMMAND_GRACE if command else self.settings.call_timeout,
        )

    def _require(self, spec: Spec) -> None:
        if not _installed(spec):
            raise InputError(
                f"{spec} needs the `{spec.kind}` extra, which is not installed. "
                f'In a clone of Moot, run: pip install ".[{spec.kind}]"'
            )
        if spec.kind == "command" and spec.model not in self.settings.commands:
            known = nearest(spec.model, self.settings.commands) if self.settings.commands else ""
            raise InputError(
                f'No command "{spec.model}" is defined.{known} '
                f"Define it under [commands.{spec.model}] in the settings."
            )
        if (variable := self._key_variable(spec)) and not os.environ.get(variable, "").strip():
            raise InputError(f"{spec} needs a key. Set {variable}, or choose another model.")

    def _key_variable(self, spec: Spec) -> str:
        """The variable without which the model is sure to refuse. Other servers may need none."""
        if spec.kind not in _HOMES:
            return ""
        prefix, home = spec.kind.upper(), _HOMES[spec.kind]
        url = spec.url or os.environ.get(f"{prefix}_BASE_URL") or home
        if named := endpoint_at(url, self.settings.endpoints).key_env:
            return named
        has_token = spec.kind == "anthropic" and has_anthropic_credentials()
        return f"{prefix}_API_KEY" if same_address(url, home) and not has_token else ""

    def _make(self, spec: Spec) -> Provider:
        """Each provider imports its own SDK later, on a thread."""
        match spec.kind:
            case "anthropic":
                from runtime.models.providers.claude import ClaudeProvider

                return ClaudeProvider(spec.model, self.settings.endpoints)
            case "openai":
                from runtime.models.providers.openai import OpenAIProvider

                return OpenAIProvider(spec.model, spec.url, self.settings.endpoints)
            case "command":
                from runtime.models.providers.command import CommandProvider

                return CommandProvider(spec.model, self.settings.commands[spec.model])
            case "local":
                from runtime.models.providers.local import LocalProvider

                return LocalProvider(spec.model or None, self._on_download)

    def _spelling(self, spec: str) -> str:
        try:
            return spec if spec in self._plugged else str(parse_spec(spec))
        except InputError:
            return spec

    def _respelled(self, by_spec: Mapping[str, T]) -> dict[str, T]:
        return {self._spelling(spec): value for spec, value in by_spec.items()}


def _installed(spec: Spec) -> bool:
    if spec.kind == "local":
        from runtime.models.providers.local import is_installed

        return is_installed()
    return spec.kind != "openai" or find_spec("openai") is not None
