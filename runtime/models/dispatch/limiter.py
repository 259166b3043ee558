"""When one model may be sent its next request, for all the debates in a process."""

import math
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Protocol

import trio

from runtime.settings import Limit

_ANTHROPIC, _OPENAI = "anthropic-ratelimit-{0}-{1}", "x-ratelimit-{1}-{0}"
_HEADERS = [
    (quota, form.format(quota, "limit"), form.format(quota, "remaining"))
    for form, quotas in (
        (_ANTHROPIC, ("requests", "tokens", "input-tokens", "output-tokens")),
        (_OPENAI, ("requests", "tokens")),
    )
    for quota in quotas
]


class SharedLimit(Protocol):
    """Holds a configured limit across processes."""

    async def acquire(self, spec: str, limit: Limit, tokens: int) -> None:
        """Return once one more request of about `tokens` fits in `limit`, and count it."""

    def correct(self, spec: str, limit: Limit, excess: int) -> None:
        """A request used `excess` more tokens than were counted for it, or fewer if negative."""


class _Bucket:
    """An allowance that refills evenly over a minute."""

    def __init__(self, size: float, level: float) -> None:
        self.size = size
        self._level = level
        self._at = trio.current_time()

    def take(self, amount: float) -> None:
        now = trio.current_time()
        self._level = min(self.size, self._level + (now - self._at) * self.size / 60) - amount
        self._at = now

    def ready_at(self, amount: float) -> float:
        # A request larger than the whole allowance goes when the bucket is full.
        return self._at + (min(amount, self.size) - self._level) * 60 / self.size


def _demand(quota: str, requests: int, tokens: int) -> int:
    # Output cannot be known beforehand, so a request only needs some of that quota to be left.
    return requests if quota in ("requests", "output-tokens") else tokens


def _quotas(headers: Mapping[str, str]) -> Iterator[tuple[str, int, int]]:
    """Each quota that a response reports, with its size and what is left of it."""
    found = {name.lower(): value for name, value in headers.items()}
    for quota, size_header, left_header in _HEADERS:
        try:
            size, left = int(found[size_header]), int(found[left_header])
        except (KeyError, ValueError):
            continue
        if 0 < size < 1e15 and 0 <= left < 1e15:
            yield quota, size, left


def token_limit(headers: Mapping[str, str]) -> int | None:
    """The most input that the key may send in a minute, if the response tells."""
    sizes = (size for quota, size, _ in _quotas(headers) if quota in ("tokens", "input-tokens"))
    return min(sizes, default=None)


class _Turns:
    """A lock that goes round the debates that wait for it, however many calls each has."""

    def __init__(self) -> None:
        self._held = False
        self._waiting: dict[object, deque[trio.Event]] = {}

    async def acquire(self, debate: object) -> None:
        if not self._held:
            self._held = True
            return
        turn = trio.Event()
        self._waiting.setdefault(debate, deque()).append(turn)
        try:
            await turn.wait()
        except BaseException:
            if turn.is_set():  # The turn came in the same instant as the cancellation.
                self.release()
            else:
                self._waiting[debate].remove(turn)
                if not self._waiting[debate]:
                    del self._waiting[debate]
            raise

    def release(self) -> None:
        if not self._waiting:
            self._held = False
            return
        debate = next(iter(self._waiting))
        queue = self._waiting.pop(debate)
        queue.popleft().set()
        if queue:
            self._waiting[debate] = queue


class Limiter:
    """Paces one model by the user's limit, the provider's headers, and any refusal for haste.

    `admission` counts the calls in flight to all models.
    """

    def __init__(
        self, spec: str, limit: Limit | None, admission: trio.Semaphore, shared: SharedLimit | None
    ) -> None:
        self._spec = spec
        self._limit = limit
        self._admission = admission
        self._shared = shared
        sizes = {"requests": limit.requests, "tokens": limit.tokens} if limit else {}
        self._configured = {quota: _Bucket(size, size) for quota, size in sizes.items() if size}
        self._reported: dict[str, _Bucket] = {}
        self._unseen: dict[Permit, int] = {}
        """Tokens of the requests that no response's headers can have counted yet."""
        self._closed_until = -math.inf
        self._turns = _Turns()
        self._nap: trio.CancelScope | None = None

    async def acquire(self, debate: object, tokens: int) -> "Permit":
        """Wait for leave to send about `tokens`. The permit must be released."""
        await self._turns.acquire(debate)
        try:
            # The turn is held across a round of the event loop, so other work runs within a burst.
            await trio.lowlevel.checkpoint()
            if self._shared and self._limit:
                await self._rest(tokens)
                await self._shared.acquire(self._spec, self._limit, tokens)
            await self._admit(tokens)
        finally:
            self._turns.release()
        for bucket, amount in self._demands(tokens):
            bucket.take(amount)
        permit = Permit(self, tokens)
        self._unseen[permit] = tokens
        return permit

    def back_off(self, seconds: float) -> None:
        """Send nothing for a while, for any debate."""
        self._closed_until = max(self._closed_until, trio.current_time() + seconds)

    async def _admit(self, tokens: int) -> None:
        # No place is held while resting, so a throttled model does not keep the others out.
        while True:
            await self._rest(tokens)
            if self._admission.value:
                return self._admission.acquire_nowait()
            await self._admission.acquire()
            if self._ready_at(tokens) <= trio.current_time():
                return None
            self._admission.release()

    async def _rest(self, tokens: int) -> None:
        while (ready := self._ready_at(tokens)) > trio.current_time():
            with trio.CancelScope(deadline=ready) as self._nap:
                await trio.sleep_forever()

    def _ready_at(self, tokens: int) -> float:
        ready = self._closed_until
        for bucket, amount in self._demands(tokens):
            ready = max(ready, bucket.ready_at(amount))
        return ready

    def _demands(self, tokens: int) -> Iterator[tuple[_Bucket, int]]:
        for quota, bucket in self._configured.items():
            yield bucket, _demand(quota, 1, tokens)
        for quota, bucket in self._reported.items():
            # No wait makes room for more than the whole limit. The server decides, and at once.
            if (amount := _demand(quota, 1, tokens)) <= bucket.size:
                yield bucket, amount

    def _observe(self, permit: "Permit", headers: Mapping[str, str]) -> None:
        self._unseen.pop(permit, None)
        for quota, size, left in _quotas(headers):
            tokens = sum(each for each in self._unseen.values() if each <= size)
            self._reported[quota] = _Bucket(size, left - _demand(quota, len(self._unseen), tokens))
        self._wake()

    def _release(self, permit: "Permit", excess: int) -> None:
        self._unseen.pop(permit, None)
        self._admission.release()
        if self._shared and self._limit and excess:
            self._shared.correct(self._spec, self._limit, excess)
        if bucket := self._configured.get("tokens"):
            bucket.take(excess)
            self._wake()

    def _wake(self) -> None:
        if self._nap:
            self._nap.cancel()
            self._nap = None


class Permit:
    """Leave to have one request in flight."""

    def __init__(self, limiter: Limiter, tokens: int) -> None:
        self._limiter = limiter
        self.tokens = tokens

    def observe(self, headers: Mapping[str, str]) -> None:
        """Follow the rate limits that the request's response reports."""
        self._limiter._observe(self, headers)

    def release(self, used: int | None) -> None:
        """`used` replaces the estimate of the request's tokens, when it is known."""
        self._limiter._release(self, 0 if used is None else used - self.tokens)
