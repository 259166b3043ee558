"""One attempt at a call: a provider under a limit on its silence and on its size."""

import math
import random
from collections.abc import Callable, Mapping

import trio
from msgspec.structs import replace

from runtime.models.dispatch.cache import Lease
from runtime.models.dispatch.limiter import Permit, token_limit
from runtime.models.pool import Model
from runtime.models.provider import OVER_RATE_ADVICE, ProviderError
from runtime.values.calls import MAX_REPLY_BYTES, Reply, Request
from runtime.values.errors import MootError
from runtime.values.text import EMPTY, LEAN, Text

MAX_ATTEMPTS = 10
FIRST_DELAY, MAX_DELAY = 0.5, 30.0
MAX_RETRY_AFTER = 120.0


def delay(error: ProviderError, attempt: int, seed: str) -> float:
    """Seconds to wait after a failed attempt, the first being 1."""
    jitter = random.Random(f"{seed}:{attempt}").random()
    if error.retry_after is not None and error.retry_after >= 0:
        return min(error.retry_after * (1 + jitter / 10), MAX_RETRY_AFTER)
    return min(FIRST_DELAY * 2.0 ** (attempt - 1), MAX_DELAY) * (1 - jitter / 2)


def as_failure(error: Exception) -> ProviderError:
    """Whatever a provider raised, as a `ProviderError`. Only its own are worth retrying."""
    if isinstance(error, ProviderError):
        return error
    if isinstance(error, MootError):
        return ProviderError(str(error), usage=None)
    return ProviderError(f"The provider raised {error!r}", usage=None)


class Attempt:
    """Runs the provider, and is the `Progress` that it reports to."""

    def __init__(
        self, model: Model, permit: Permit, lease: Lease | None, show: Callable[[str], None]
    ) -> None:
        self._model = model
        self._permit = permit
        self._lease = lease
        self._show = show
        self._scope = trio.CancelScope()
        self._streamed = 0
        self.notices: dict[str, str] = {}

    async def run(self, request: Request) -> Reply | ProviderError:
        self.taken()
        if self._lease:
            self._lease.sent()
        try:
            with self._scope:
                reply = _bounded(await self._model.provider.complete(request, self))
                self.content("")  # A provider need not stream.
                return reply
        except Exception as error:
            return self._never_fits(as_failure(error))
        if self._streamed > MAX_REPLY_BYTES:
            return Reply(EMPTY, "malformed")
        return ProviderError(
            f"Nothing more of the reply came for {self._model.timeout:g} seconds "
            "(call_timeout in the settings).",
            retryable=True,
            usage=None,
        )

    def _never_fits(self, error: ProviderError) -> ProviderError:
        """No wait helps a request that is larger than the whole rate limit."""
        limit, tokens = token_limit(error.headers), self._permit.tokens
        if not (error.rate_limited and limit and tokens * LEAN > limit):
            return error
        return ProviderError(
            f"One request of about {tokens:,} tokens is above the key's whole rate limit of "
            f"{limit:,} a minute. {OVER_RATE_ADVICE}"
        )

    def queued(self) -> None:
        self._scope.deadline = math.inf

    def taken(self) -> None:
        self._scope.deadline = trio.current_time() + self._model.timeout

    def headers(self, headers: Mapping[str, str]) -> None:
        self._permit.observe(headers)

    def notice(self, topic: str, text: str) -> None:
        self.notices[topic] = text

    def content(self, text: str) -> None:
        self.taken()
        if self._lease:
            self._lease.answered()
        self._streamed += len(text)
        if self._streamed > MAX_REPLY_BYTES:
            self._scope.cancel()
        elif text:
            self._show(text)


def _bounded(reply: object) -> Reply:
    """The reply as the journal can take it. A plugged-in provider may have used plain strings."""
    if not isinstance(reply, Reply):
        raise ProviderError(
            f"The provider returned {type(reply).__name__}, not a Reply.", usage=None
        )
    text = reply.text
    if len(text.encode(errors="replace")) > MAX_REPLY_BYTES:
        return Reply(EMPTY, "malformed", reply.usage)
    if type(text) is Text and type(reply.native) is Text:
        return reply
    return replace(reply, text=Text(text.strip()), native=Text(reply.native) or EMPTY)
