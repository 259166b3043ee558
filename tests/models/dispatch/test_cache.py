import pytest
import trio
from msgspec.structs import replace

from runtime.models.pool import Models
from runtime.models.provider import ProviderError
from runtime.settings import Price, Settings
from runtime.values.calls import ToolSpec
from runtime.values.text import Text
from tests.support.calls import CLAUDE, Act, Run, Timed, ask, failing

OPUS = "anthropic:claude-opus-5-6"
LATER = ProviderError("Later", retryable=True, retry_after=50)
NOTES = "notes " * 6_000
PAPERS = "papers " * 1_000


def start(nursery, provider, **settings):
    providers = dict.fromkeys((CLAUDE, OPUS, "mine:x"), provider)
    return Run(nursery, Models(Settings(**settings), providers))


def siblings(keys, *shared):
    return [ask(*shared, key, cache=tuple(range(len(shared)))) for key in keys]


async def test_one_call_goes_ahead_and_the_rest_follow_at_its_first_content(
    nursery, autojump_clock
):
    provider = Timed()
    await start(nursery, provider).together(siblings("abcd", NOTES))
    assert provider.times == [0, 1, 1, 1]


@pytest.mark.parametrize(("idle", "gap"), [(290, 0), (300, 1)])
async def test_a_prefix_is_warm_for_five_minutes_from_the_start_of_its_last_use(
    nursery, autojump_clock, idle, gap
):
    provider = Timed()
    run = start(nursery, provider)
    await run.together(siblings("ab", NOTES), gap=200)
    await trio.sleep_until(200 + idle)
    await run.together(siblings("cd", NOTES))
    assert provider.times[3] - provider.times[2] == gap


async def test_a_cold_extension_of_a_warm_prefix_is_written_once(nursery, autojump_clock):
    provider = Timed()
    run = start(nursery, provider)
    await run.together(siblings("a", NOTES))
    await run.together(siblings("bcd", NOTES, PAPERS))
    assert provider.times == [0, 5, 6, 6]


async def test_a_call_waits_for_a_shorter_prefix_that_it_did_not_mark(nursery, autojump_clock):
    provider = Timed()
    requests = [ask(NOTES, "a", cache=(0,)), ask(NOTES, PAPERS, "b", cache=(1,))]
    await start(nursery, provider).together(requests, gap=0.1)
    assert provider.times == [0, 1]


async def test_a_prefix_further_back_than_the_provider_looks_is_not_waited_for(
    nursery, autojump_clock
):
    provider = Timed()
    requests = [ask(NOTES, "a", cache=(0,)), ask(NOTES, *["x"] * 25, "b", cache=(25,))]
    await start(nursery, provider).together(requests, gap=0.1)
    assert provider.times == [0, 0.1]


@pytest.mark.parametrize(
    ("shared", "own", "times"), [(NOTES, PAPERS, [0, 1, 1, 1]), (PAPERS, NOTES, [0, 1, 1, 2])]
)
async def test_a_second_wait_for_a_nested_prefix_must_be_worth_it(
    nursery, autojump_clock, shared, own, times
):
    provider = Timed()
    requests = siblings("ab", shared, "ann " + own) + siblings("cd", shared, "bob " + own)
    await start(nursery, provider).together(requests)
    assert provider.times == times


async def test_another_call_goes_ahead_when_the_first_fails(nursery, autojump_clock):
    provider = Timed(failing(LATER, 2))
    await start(nursery, provider).together(siblings("abcd", NOTES))
    assert provider.times[:4] == [0, 2, 3, 3]


async def test_all_go_on_after_a_second_failure(nursery, autojump_clock):
    provider = Timed(failing(LATER, 2), failing(LATER, 2))
    await start(nursery, provider).together(siblings("abcde", NOTES))
    assert provider.times[:5] == [0, 2, 4, 4, 4]


async def test_all_go_on_when_the_first_stalls(nursery, autojump_clock):
    provider = Timed(Act(first_content=100, seconds=100))
    await start(nursery, provider).together(siblings("abc", NOTES))
    assert provider.times == pytest.approx([0, 11, 11], abs=0.1)


async def test_a_first_call_that_the_limiter_holds_up_has_not_stalled(nursery, autojump_clock):
    provider = Timed()
    models = Models(Settings(), {CLAUDE: provider})
    (await models.open(CLAUDE)).limiter.back_off(50)
    await Run(nursery, models).together(siblings("ab", NOTES))
    assert provider.times == [50, 51]


async def test_a_bad_key_is_tried_by_one_call_only(nursery, autojump_clock):
    provider = Timed(then=failing(ProviderError("The key was refused")))
    await start(nursery, provider).together(siblings("abcd", NOTES))
    assert provider.times == [0]


async def test_debates_share_a_prefix_and_outlive_each_other(nursery, autojump_clock):
    provider = Timed()
    models = Models(Settings(), {CLAUDE: provider})
    async with trio.open_nursery() as doomed:
        doomed.start_soon(Run(doomed, models).together, siblings("a", NOTES))
        await trio.sleep(0.25)
        nursery.start_soon(Run(nursery, models).together, siblings("b", NOTES))
        await trio.sleep(0.25)
        doomed.cancel_scope.cancel()
    await trio.sleep(10)
    assert provider.times == [0, 0.5]


@pytest.mark.parametrize(
    "change",
    [
        {"schema": Text("{}")},
        {"system": Text("Judge.")},
        {"effort": "high"},
        {"web_search": True},
        {"tools": (ToolSpec("read", "files", Text("Reads."), Text("{}")),)},
        {"cache": ()},
    ],
    ids=lambda change: next(iter(change)),
)
async def test_a_call_that_would_miss_the_cache_does_not_wait(nursery, autojump_clock, change):
    provider = Timed()
    first, second = siblings("ab", NOTES)
    await start(nursery, provider).together([first, replace(second, **change)], gap=0.1)
    assert provider.times == [0, 0.1]


async def test_each_model_has_its_own_cache(nursery, autojump_clock):
    provider = Timed()
    run = start(nursery, provider)
    await run.together(siblings("a", NOTES))
    await run.together(siblings("bc", NOTES), OPUS)
    assert provider.times == [0, 5, 6]


async def test_a_prefix_too_short_to_cache_holds_nobody_up(nursery, autojump_clock):
    provider = Timed()
    await start(nursery, provider).together(siblings("ab", "A short note."))
    assert provider.times == [0, 0]


@pytest.mark.parametrize(("price", "gap"), [(Price(1, 2), 0), (Price(1, 2, cache_read=0.1), 1)])
async def test_other_providers_wait_only_if_their_price_shows_a_cache(
    nursery, autojump_clock, price, gap
):
    provider = Timed()
    run = start(nursery, provider, prices={"mine:x": price})
    await run.together(siblings("ab", NOTES), "mine:x")
    assert provider.times == [0, gap]
