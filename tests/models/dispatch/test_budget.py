import random

import pytest
import trio
import trio.testing
from hypothesis import given, settings
from hypothesis import strategies as st

from runtime.journal.events import CallReserved, Flagged
from runtime.models.dispatch.budget import TOKENS_PER_DOLLAR, worst_case
from runtime.models.dispatch.calls import Spent, spent
from runtime.models.pool import Models
from runtime.models.provider import ProviderError
from runtime.settings import Settings
from runtime.values.calls import Profile, Reply, Usage
from runtime.values.text import Text
from tests.support.calls import CLAUDE, Act, Run, Timed, ask, failing

HAIKU = "anthropic:claude-haiku-5-5"
ONE = 0.17
"""Room for the worst case of one short call to CLAUDE, whose 16,000 tokens out cost 0.16."""


def pool(provider):
    return Models(Settings(), dict.fromkeys((CLAUDE, HAIKU, "mine:x", "local"), provider))


async def test_calls_that_do_not_fit_together_take_turns(nursery, autojump_clock):
    provider = Timed()
    run = Run(nursery, pool(provider), budget=2 * ONE)
    await run.together([ask(key) for key in "abcde"])
    assert provider.times == [0, 0, 5, 5, 10]
    assert spent(run.journal.events) == Spent(cost=0.0015, tokens=550)


async def test_a_call_that_cannot_fit_alone_pauses_until_the_budget_is_raised(
    nursery, autojump_clock
):
    provider = Timed()
    run = Run(nursery, pool(provider), budget=0.02, fallbacks={"ann": "local"})
    why = await run.call()
    assert (why.cause, provider.started, run.events(CallReserved)) == ("budget", [], [])
    assert "--budget" in str(why)
    assert (await Run(nursery, pool(provider), run.store.lines, budget=ONE).call()).cost


async def test_the_reservation_is_durable_before_the_request_is_sent(nursery, autojump_clock):
    provider, commits = Timed(), []
    run = Run(nursery, pool(provider))

    async def commit():
        commits.append((len(run.store.lines), len(provider.started)))

    run.store.commit = commit
    await run.call()
    assert commits == [(2, 0), (3, 1)]


@pytest.mark.parametrize(
    "act",
    [Act(Reply(Text("Yes."))), failing(ProviderError("Cut", retryable=True, usage=None))],
    ids=["answered", "failed"],
)
async def test_the_worst_case_stays_charged_when_no_usage_arrives(nursery, autojump_clock, act):
    run = Run(nursery, pool(Timed(act)), budget=ONE)
    await run.call()
    assert (await run.call("b")).cause == "budget"
    assert spent(run.journal.events) == Spent(unsettled=run.events(CallReserved)[0].cost)


async def test_a_refused_request_costs_nothing_and_a_broken_one_what_it_used(
    nursery, autojump_clock
):
    refused = ProviderError("Busy", retryable=True)
    broken = ProviderError("Cut", retryable=True, usage=Usage(1_000))
    run = Run(nursery, pool(Timed(failing(refused), failing(broken))), budget=ONE)
    await run.call()
    assert spent(run.journal.events) == Spent(cost=0.0023, tokens=1_110)


async def test_an_attempt_lost_with_its_process_stays_charged(nursery, autojump_clock):
    first = Run(nursery, pool(Timed()))
    await first.call()
    crashed = first.store.lines[:2]
    assert (await Run(nursery, pool(Timed()), crashed, budget=ONE).call()).cause == "budget"
    keyless = Run(nursery, Models(Settings()), crashed)
    assert (await keyless.call()).cause == "provider"
    resumed = Run(nursery, pool(Timed()), keyless.store.lines)
    await resumed.call()
    assert spent(resumed.journal.events) == Spent(0.0003, 110, first.events(CallReserved)[0].cost)


async def test_a_model_without_a_price_is_capped_in_tokens_and_flagged_once(
    nursery, autojump_clock
):
    provider = Timed(then=Act(Reply(Text("Yes."), usage=Usage(1_000, 16_000))))
    run = Run(nursery, pool(provider), budget=36_000 / TOKENS_PER_DOLLAR)
    first, _, why = [await run.call(key, spec="mine:x") for key in "abc"]
    assert first.cost is None
    assert why.cause == "budget"
    assert "36,000 tokens" in str(why)
    assert [flag.kind for flag in run.events(Flagged)] == ["unknown_price"]


async def test_a_free_model_runs_on_no_budget(nursery, autojump_clock):
    run = Run(nursery, pool(Timed()), budget=0)
    assert (await run.call(spec="local")).cost == 0
    assert run.events(Flagged) == []


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.text(), st.integers(1, 300))
def test_the_worst_case_covers_a_token_for_every_byte(text, times):
    request = ask(text * times, max_tokens=0)
    worst = worst_case(request, Profile(10**9, 1), None)
    assert worst.tokens >= len(request.prompt.encode())


class Greedy(Timed):
    """Bills up to the most that a request allows, and often fails to say what it billed."""

    def __init__(self, rng):
        super().__init__()
        self.rng, self.bills = rng, []

    async def complete(self, request, progress):
        rng = self.rng
        sent = rng.choice([len(request.prompt.encode()), request.tokens])
        output = rng.choice([request.max_tokens, rng.randrange(request.max_tokens)])
        usage = Usage(output=output, **{rng.choice(["input", "cache_write"]): sent})
        self.bills.append(usage)
        await trio.sleep(rng.choice([1, 2, 3, 1e4]))
        told = rng.choice([usage, usage, None])
        if rng.random() < 0.3:
            raise ProviderError("Cut", retryable=True, usage=told)
        return Reply(Text("Yes."), usage=told)


@settings(derandomize=True, deadline=None, max_examples=120)
@given(
    seed=st.integers(0, 2**32),
    budget=st.floats(0, 3),
    spec=st.sampled_from([CLAUDE, HAIKU, "mine:x"]),
    sizes=st.lists(st.sampled_from([10, 5_000, 60_000]), min_size=1, max_size=12),
    crashes=st.lists(st.floats(0, 10), max_size=3),
)
def test_spend_never_passes_the_budget(seed, budget, spec, sizes, crashes):
    provider = Greedy(random.Random(seed))
    requests = [ask("é" * size, str(key), cache=(0,)) for key, size in enumerate(sizes)]

    async def main():
        lines = ()
        for lifetime in (*crashes, 1e6):
            with trio.move_on_after(lifetime):
                async with trio.open_nursery() as nursery:
                    run = Run(nursery, pool(provider), lines, budget=budget)
                    await run.together(requests, spec)
            lines = run.store.lines
        assert trio.current_time() < 1e6, "the calls never ended"
        return spent(run.journal.events), pool(provider).price(spec)

    charged, price = trio.run(main, clock=trio.testing.MockClock(autojump_threshold=0))
    if price:
        billed = sum(map(price.cost, provider.bills))
        assert billed - 1e-8 <= charged.cost + charged.unsettled <= budget + 1e-8
    else:
        billed = sum(usage.total for usage in provider.bills)
        assert billed <= charged.unpriced <= round(budget * TOKENS_PER_DOLLAR)
