"""What a model provider is: one attempt at one request."""

from collections.abc import Mapping
from typing import Protocol

from runtime.values.calls import Profile, Reply, Request, Usage
from runtime.values.errors import MootError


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


class Provider(Protocol):
    """One model. Retries, time limits, rate limits and the budget are handled around it."""

    async def profile(self) -> Profile:
        """What the model can do. Makes no paid call."""

    async def complete(self, request: Request, progress: Progress) -> Reply:
        """Return a whole reply, never part of one, or raise `ProviderError`."""

    async def aclose(self) -> None: ...
