"""Cache-aware dispatch: one call writes a cold prefix while the others that share it wait.

A provider's cache entry can be read only once the response that writes it has begun, so calls
that start together would all pay to write it.

If the writer fails, another takes its place. After a second failure or a stall, they all go.
"""

import math
from collections import OrderedDict
from typing import Literal, NamedTuple

import trio

from runtime.values.calls import Request

LIFE = 300.0
"""Seconds that an entry lasts, from the start of the last request that used it."""

WORTH = 1_024
"""Fewer tokens than this are not worth a wait, and may be too few to be cached at all."""

STALL = 10.0
"""Seconds that a writer has to begin its reply, plus one for each `_READING_SPEED` tokens."""

_READING_SPEED = 10_000
_LOOK_BACK = 20
"""How many blocks before a mark the provider looks for an entry."""

_MAX_ENTRIES = 10_000


class _Prefix(NamedTuple):
    id: int
    tokens: int
    marked: bool


def _prefixes(request: Request) -> list[_Prefix]:
    """Those that the request could read from the cache, longest first."""
    if not request.cache:
        return []
    # A collision costs at most one needless wait or write, so Python's own hash will do.
    options = (request.effort, request.web_search, request.tools_closed)
    chain = hash((request.system, request.enforced_schema, request.tools, options))
    tokens = request.system.tokens + sum(
        tool.description.tokens + tool.schema.tokens for tool in request.tools
    )
    marks = sorted(set(request.cache), reverse=True)
    found = []
    for index, block in enumerate(request.blocks[: marks[0] + 1]):
        chain = hash((chain, block.label, block.body))
        tokens += block.tokens
        if marks[-1] < index:
            marks.pop()
        if tokens >= WORTH and marks[-1] - index < _LOOK_BACK:
            found.append(_Prefix(chain, tokens, index == marks[-1]))
    return found[::-1]


class PromptCache:
    """What one model's cache is believed to hold, and who is writing to it."""

    def __init__(self) -> None:
        self._expiry: OrderedDict[int, float] = OrderedDict()
        self._writers: dict[int, Lease] = {}

    async def enter(self, request: Request) -> "Lease":
        """Wait while another call writes a prefix that this one reads. The visit must be left."""
        prefixes = _prefixes(request)
        waited, failures = False, 0
        while True:
            now = trio.current_time()
            warm = next((p for p in prefixes if self._expiry.get(p.id, -math.inf) > now), None)
            have = warm.tokens if warm else 0
            # Each wait lengthens the phase, so a second one must at least double what is read.
            wanted = have + max(WORTH, have if waited else 0)
            writer = next(
                (w for p in prefixes if p.tokens >= wanted and (w := self._writers.get(p.id))), None
            )
            if writer is None or failures == 2:
                break
            outcome = await writer._wait()
            if outcome == "stalled":
                break
            waited |= outcome == "written"
            failures += outcome == "failed"
        lease = Lease(self, [p.id for p in prefixes if p.marked or p is warm], request.tokens)
        lease.cached = have
        for prefix in prefixes:
            if prefix.marked and prefix.tokens > have:
                self._writers.setdefault(prefix.id, lease)
        return lease

    def _refresh(self, ids: list[int], until: float) -> None:
        for id in ids:
            self._expiry[id] = max(until, self._expiry.pop(id, until))
        now = trio.current_time()
        while self._expiry and (
            len(self._expiry) > _MAX_ENTRIES or next(iter(self._expiry.values())) <= now
        ):
            self._expiry.popitem(last=False)


class Lease:
    """One attempt's use of the cache."""

    def __init__(self, cache: PromptCache, ids: list[int], tokens: int) -> None:
        self._cache = cache
        self._ids = ids
        self.cached = 0
        """The tokens that it is expected to read from the cache."""
        self._patience = STALL + tokens / _READING_SPEED
        self._sent_at = math.inf
        self._outcome: Literal["written", "failed"] | None = None
        self._waiting = trio.lowlevel.ParkingLot()

    def sent(self) -> None:
        """Only from now can it stall: whatever held it up before would hold up the others too."""
        self._sent_at = trio.current_time()
        self._waiting.unpark_all()

    def answered(self) -> None:
        """The reply has begun, so the request's prefixes can be read."""
        if self._outcome is None:
            self._cache._refresh(self._ids, self._sent_at + LIFE)
            self._end("written")

    def leave(self) -> None:
        if self._outcome is None:
            self._end("failed")

    def _end(self, outcome: Literal["written", "failed"]) -> None:
        self._outcome = outcome
        for id in self._ids:
            if self._cache._writers.get(id) is self:
                del self._cache._writers[id]
        self._waiting.unpark_all()

    async def _wait(self) -> Literal["written", "failed", "stalled"]:
        while self._outcome is None:
            with trio.move_on_at(self._sent_at + self._patience) as patience:
                await self._waiting.park()
            if patience.cancelled_caught:
                return "stalled"
        return self._outcome
