"""What a model provider is: one attempt at one request."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple, Protocol

from msgspec import Struct

from runtime.settings import Settings
from runtime.values.calls import Profile, Reply, Request, Usage
from runtime.values.errors import MootError

if TYPE_CHECKING:
    from runtime.models.providers.local.download import Download

OVER_RATE_ADVICE = "Use fewer documents, or a key or a model with a higher limit."


class Spec(Struct, frozen=True):
    kind: str
    model: str
    """The model, the command's name, or the local model's source (empty for the default)."""
    url: str | None = None

    def __str__(self) -> str:
        """One spelling for all the ways to write this spec."""
        name = f"{self.kind}:{self.model}" if self.model else self.kind
        return f"{name}@{self.url.rstrip('/')}" if self.url else name


class ProviderContext(NamedTuple):
    """What a provider may be made with, besides its spec."""

    settings: Settings
    on_download: "Callable[[Download], None] | None" = None


class Partial(Struct, frozen=True):
    """What had arrived of a reply when its stream ended, and the model's work with it."""

    size: int = 0
    """Bytes of content."""
    counted: Usage | None = None
    """The usage so far, if the stream began by telling it."""


class ProviderError(MootError):
    """An attempt ended without a whole reply.

    `usage` is what the attempt is known to have cost: the default, nothing, for a request that
    was turned away, and None when it may have been billed for an unknown amount.
    """

    def __init__(
        self,
        message: str,
        *,
        retryable: bool = False,
        retry_after: float | None = None,
        rate_limited: bool = False,
        usage: Usage | None = Usage(),  # noqa: B008
    ) -> None:
        super().__init__(message)
        self.retryable = retryable
        self.retry_after = retry_after
        self.rate_limited = rate_limited
        self.usage = usage
        self.partial: Partial | None = None
        """Bounds an unknown `usage`."""
        self.headers: Mapping[str, str] = {}
        """Of the response that turned the request away."""


class Progress(Protocol):
    """How a provider reports on an attempt while it runs."""

    def queued(self) -> None:
        """The attempt waits its turn inside the provider. Its time limit stops until `taken`."""

    def taken(self) -> None:
        """The wait is over, and the time limit starts afresh."""

    def headers(self, headers: Mapping[str, str]) -> None:
        """The response's headers arrived, with any rate limits."""

    def content(self, text: str) -> None:
        """More of the reply arrived. `text` is empty for content that is not shown."""

    def notice(self, topic: str, text: str) -> None:
        """The user should know this about the model. A run says so once for each topic."""


class Provider(Protocol):
    """One model. Retries, time limits, rate limits and the budget are handled around it."""

    async def profile(self) -> Profile:
        """What the model can do. Makes no paid call."""

    async def complete(self, request: Request, progress: Progress) -> Reply:
        """Return a whole reply, never part of one, or raise `ProviderError`."""

    async def aclose(self) -> None: ...


def missing_extra(spec: Spec, extra: str) -> str:
    return (
        f"{spec} needs the `{extra}` extra, which is not installed. "
        f'In a clone of Moot, run: pip install ".[{extra}]"'
    )
