import gc
import weakref
from itertools import pairwise

import pytest
import trio

from runtime.models.dispatch.limiter import Limiter
from runtime.models.pool import Models
from runtime.models.provider import ProviderError
from runtime.settings import Limit, Settings
from runtime.values.calls import Reply, Usage
from runtime.values.text import Text
from tests.support.calls import CLAUDE, Act, Run, Timed, ask, failing

OPUS = "anthropic:claude-opus-5-6"


def pool(provider, other=None, shared=None, **settings):
    providers = {CLAUDE: provider, OPUS: other or provider}
    return Models(Settings(**settings), providers, shared_limit=shared)


def asks(name, count, padding=""):
    return [ask(padding, f"{name}{number}") for number in range(count)]


async def test_calls_in_flight_are_bounded_across_debates_and_models(nursery, autojump_clock):
    provider = Timed()
    models = pool(provider, max_calls=3)
    async with trio.open_nursery() as debates:
        for spec in (CLAUDE, CLAUDE, OPUS):
            debates.start_soon(Run(nursery, models).together, asks("a", 4), spec)
    assert (provider.peak, trio.current_time()) == (3, 20)


async def test_one_debates_many_calls_leave_room_for_anothers(nursery, autojump_clock):
    provider = Timed()
    models = pool(provider, max_calls=16)
    nursery.start_soon(Run(nursery, models).together, asks("a", 40))
    await trio.sleep(1)
    await Run(nursery, models).together(asks("b", 4))
    assert [at for at, key in provider.started if key[0] == "b"] == [1] * 4


async def test_a_configured_request_limit_paces_calls_once_the_allowance_is_used(
    nursery, autojump_clock
):
    provider = Timed()
    await Run(nursery, pool(provider, limits={CLAUDE: Limit(requests=2)})).together(asks("a", 4))
    assert provider.times == [0, 0, 30, 60]


async def test_a_configured_token_limit_counts_what_calls_really_used(nursery, autojump_clock):
    provider = Timed(Act(Reply(Text("Yes."), usage=Usage(1_000, 8_000))))
    run = Run(nursery, pool(provider, limits={CLAUDE: Limit(tokens=6_000)}))
    await run.call("a")
    await run.call("b")
    assert provider.times == pytest.approx([0, 35], abs=0.5)


async def test_a_request_larger_than_the_limit_is_not_held_for_ever(nursery, autojump_clock):
    provider = Timed()
    run = Run(nursery, pool(provider, limits={CLAUDE: Limit(tokens=100)}))
    await run.together(asks("a", 2, "x" * 35_000))
    assert provider.times[1] < 120


@pytest.mark.parametrize(
    ("size", "left", "limit", "wait"),
    [
        ("anthropic-ratelimit-requests-limit", "anthropic-ratelimit-requests-remaining", 3, 20),
        (
            "anthropic-ratelimit-input-tokens-limit",
            "anthropic-ratelimit-input-tokens-remaining",
            30_000,
            20,
        ),
        ("X-RateLimit-Limit-Requests", "X-RateLimit-Remaining-Requests", 6, 10),
        ("x-ratelimit-limit-tokens", "x-ratelimit-remaining-tokens", 20_000, 30),
    ],
)
async def test_rate_limit_headers_are_followed(nursery, autojump_clock, size, left, limit, wait):
    provider = Timed(Act(headers={size: str(limit), left: "0"}))
    await Run(nursery, pool(provider)).together(asks("a", 3, "x" * 35_000), gap=1)
    assert provider.times == pytest.approx([0, wait, 2 * wait], abs=0.2)


def requests_left(limit, left):
    return {"x-ratelimit-limit-requests": limit, "x-ratelimit-remaining-requests": left}


async def test_better_news_in_a_later_response_ends_the_wait(nursery, autojump_clock):
    class Relenting(Timed):
        async def complete(self, request, progress):
            reply = await super().complete(request, progress)
            progress.headers(requests_left("1000", "999"))
            return reply

    provider = Relenting(Act(headers=requests_left("1", "0")))
    await Run(nursery, pool(provider)).together(asks("a", 2), gap=1)
    assert provider.times == [0, 5]


@pytest.mark.parametrize(
    "pair", [("0", "0"), ("nan", "1"), ("5", "-1"), ("9" * 400, "0"), ("", "")]
)
async def test_senseless_headers_are_ignored(nursery, autojump_clock, pair):
    provider = Timed(Act(headers=requests_left(*pair)))
    await Run(nursery, pool(provider)).together(asks("a", 2), gap=1)
    assert provider.times == [0, 1]


async def test_a_429_holds_back_every_debate_on_that_model_and_no_other(nursery, autojump_clock):
    refusal = ProviderError("Slow down", retryable=True, rate_limited=True, retry_after=40)
    provider, other = Timed(failing(refusal)), Timed()
    models = pool(provider, other, max_calls=1)
    async with trio.open_nursery() as debates:
        for spec in (CLAUDE, CLAUDE, OPUS):
            debates.start_soon(Run(nursery, models).call, "a", None, spec)
            await trio.sleep(1)
    assert other.times == [2]
    assert 40 <= provider.times[1] <= 44


async def test_a_call_that_waited_for_a_place_heeds_a_429_that_came_meanwhile(
    nursery, autojump_clock
):
    refusal = ProviderError("Slow down", retryable=True, rate_limited=True, retry_after=40)
    provider = Timed(failing(refusal, 5))
    await Run(nursery, pool(provider, max_calls=1)).together(asks("a", 2))
    assert provider.times[1] >= 45


@pytest.mark.parametrize(
    "settings", [{"max_calls": 1}, {"limits": {CLAUDE: Limit(requests=1)}}], ids=["full", "paced"]
)
async def test_debates_take_turns_however_many_calls_each_has_waiting(
    nursery, autojump_clock, settings
):
    provider = Timed()
    models = pool(provider, **settings)
    async with trio.open_nursery() as debates:
        for name, count in (("a", 7), ("b", 2), ("c", 2)):
            debates.start_soon(Run(nursery, models).together, asks(name, count))
            await trio.sleep(1)
    assert "".join(key[0] for _, key in provider.started) == "aa" + "abc" * 2 + "aaa"


async def test_a_shared_limit_is_asked_before_each_call_to_a_limited_model(nursery, autojump_clock):
    asked, corrections = [], []

    class Cluster:
        async def acquire(self, spec, limit, tokens):
            asked.append((spec, limit, tokens))
            await trio.sleep(7)

        def correct(self, spec, limit, excess):
            corrections.append(excess)

    provider, limit = Timed(), Limit(requests=100)
    run = Run(nursery, pool(provider, shared=Cluster(), limits={CLAUDE: limit}))
    answered = await run.call("a")
    await run.call("b", spec=OPUS)
    assert corrections == [answered.usage.total - ask("a").tokens]
    assert asked == [(CLAUDE, limit, ask("a").tokens)]
    assert provider.times == [7, 12]


@pytest.mark.parametrize("lifetime", [0, 1, 5, 6, 10, 100])
async def test_a_debate_leaves_nothing_in_the_pool_whenever_it_is_cancelled(
    nursery, autojump_clock, lifetime
):
    models = pool(Timed(), max_calls=2)
    requests = [ask("notes " * 2_000, str(key), cache=(0,)) for key in range(6)]
    with trio.move_on_after(lifetime):
        async with trio.open_nursery() as own:
            run = Run(own, models)
            calls = weakref.ref(run.calls)
            await run.together(requests)
    del run, own
    began = trio.current_time()
    await Run(nursery, models).together(requests)
    assert trio.current_time() - began <= 16
    gc.collect()
    assert calls() is None


async def test_other_tasks_run_between_the_calls_of_a_burst():
    admission, places = trio.Semaphore(50), [50]
    limiter = Limiter(CLAUDE, None, admission, None)
    async with trio.open_nursery() as nursery:
        for _ in range(50):
            nursery.start_soon(limiter.acquire, "debate", 10)
        while places[-1]:
            await trio.lowlevel.checkpoint()
            places.append(admission.value)
    assert max(before - after for before, after in pairwise(places)) == 1
