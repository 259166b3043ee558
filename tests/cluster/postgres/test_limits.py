from types import SimpleNamespace

import pytest
import trio

from runtime.cluster.postgres import limits
from runtime.cluster.postgres.limits import ClusterLimit
from runtime.settings import Limit

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("cluster")]


@pytest.fixture
def waits(monkeypatch):
    """In whole minutes, which no delay of the test itself changes. Nothing really waits."""
    waits = []

    async def sleep(seconds):
        waits.append(round(seconds / 60))

    monkeypatch.setattr(limits, "trio", SimpleNamespace(sleep=sleep))
    return waits


async def test_workers_share_one_allowance_for_each_model(database, waits):
    for _ in range(3):
        await ClusterLimit(database).acquire("one", Limit(requests=1), 10)
    await ClusterLimit(database).acquire("other", Limit(requests=1), 10)
    assert waits == [0, 1, 2, 0]


async def test_a_request_larger_than_the_allowance_goes_when_it_is_full(database, waits):
    for tokens in (300, 100):
        await ClusterLimit(database).acquire("model", Limit(tokens=100), tokens)
    assert waits == [0, 3]


async def test_tokens_beyond_the_estimate_hold_up_other_workers(database, waits):
    first, limit = ClusterLimit(database), Limit(tokens=100)
    await first.acquire("model", limit, 50)
    first.correct("model", limit, 200)
    await first.settle()
    await first.settle()
    await ClusterLimit(database).acquire("model", limit, 50)
    assert waits == [0, 2]


async def test_a_call_waits_out_an_outage_instead_of_failing(database, site, waits):
    site.sql("ALTER TABLE moot.limits RENAME TO away")
    async with trio.open_nursery() as nursery:
        nursery.start_soon(ClusterLimit(database).acquire, "model", Limit(requests=1), 1)
        await trio.sleep(0.5)
        assert waits == []
        site.sql("ALTER TABLE moot.away RENAME TO limits")
    assert waits == [0]
