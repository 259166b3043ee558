"""A model's configured rate limit, held across every worker."""

from collections import Counter
from contextlib import suppress
from functools import partial

import trio

from runtime.cluster.postgres.database import Database, patiently
from runtime.service.backend import Unavailable
from runtime.settings import Limit

_MINUTE = 60

# An allowance is kept as the moment at which it will be full again, on the database's clock.
# A request books its share at once, which keeps waiting workers in order without polling.
_BOOK = """
    INSERT INTO moot.limits AS held (model, quota, full_at)
    VALUES (%(model)s, %(quota)s, date_part('epoch', now()) + %(seconds)s)
    ON CONFLICT (model, quota) DO UPDATE
    SET full_at = greatest(held.full_at, date_part('epoch', now())) + %(seconds)s
    RETURNING full_at - date_part('epoch', now()) AS refill
"""


class ClusterLimit:
    """A `SharedLimit`. While the database is down, calls to a limited model wait for it."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._owed: Counter[tuple[str, int]] = Counter()
        """Tokens used beyond the estimates, by model and size of allowance."""

    async def acquire(self, spec: str, limit: Limit, tokens: int) -> None:
        wait = 0.0
        demands = (("requests", 1, limit.requests), ("tokens", tokens, limit.tokens))
        for quota, amount, size in demands:
            if size:
                share = amount * _MINUTE / size
                refill = await patiently(partial(self._book, spec, quota, share))
                # A request larger than the whole allowance goes when the allowance is full.
                wait = max(wait, refill - max(share, _MINUTE))
        await trio.sleep(wait)

    def correct(self, spec: str, limit: Limit, excess: int) -> None:
        if limit.tokens:
            self._owed[spec, limit.tokens] += excess

    async def settle(self) -> None:
        """Book the corrections so far. Those that an outage holds up stay owed."""
        with suppress(Unavailable):
            for (spec, size), excess in list(self._owed.items()):
                if excess:
                    await self._book(spec, "tokens", excess * _MINUTE / size)
                    self._owed[spec, size] -= excess

    async def _book(self, model: str, quota: str, seconds: float) -> float:
        [row] = await self._database.run(_BOOK, model=model, quota=quota, seconds=seconds)
        return float(row.refill)
