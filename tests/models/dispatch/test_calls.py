import pytest
import trio
import trio.lowlevel

from runtime.journal.events import CallFailed, CallReserved, Flagged, ModelCall
from runtime.models.pool import Models
from runtime.models.provider import ProviderError
from runtime.models.testing.scripted import ScriptedProvider
from runtime.settings import Endpoint, Limit, Settings
from runtime.values.calls import MAX_REPLY_BYTES, Reply, ToolResult, ToolRound, Usage
from runtime.values.text import Text
from tests.support.calls import CLAUDE, Act, Run, Timed, ask, failing

OPUS = "anthropic:claude-opus-5-6"
OVERLOADED = ProviderError("Overloaded", retryable=True)
BAD_KEY = ProviderError("The key was refused")


def pool(provider, spare=None, **settings):
    return Models(Settings(**settings), {CLAUDE: provider, OPUS: spare or Timed()})


async def test_an_answer_is_recorded_with_its_cost_and_what_the_cache_saved(
    nursery, autojump_clock
):
    usage = Usage(input=1_000, output=500, cache_read=100_000)
    run = Run(nursery, pool(Timed(Act(Reply(Text("Yes."), usage=usage)))))
    answer = await run.call()
    assert [type(event) for event in run.journal.events[1:]] == [CallReserved, ModelCall]
    assert (answer.cost, answer.saved, answer.seconds) == (0.017, 0.19, 5)


async def test_a_recorded_call_is_not_made_again(nursery, autojump_clock):
    provider = Timed()
    first = Run(nursery, pool(provider))
    answer, same = await first.together([ask("a"), ask("a")])
    again = await Run(nursery, pool(provider), first.store.lines).call()
    assert answer == same == again
    assert len(provider.started) == 1


async def test_a_replay_answers_from_the_journal_and_stops_at_its_end(nursery, autojump_clock):
    live = Run(nursery, pool(Timed()))
    answer = await live.call()
    replay = Run(nursery, None, live.store.lines)
    assert (await replay.call("b")).cause == "end_of_journal"
    assert await replay.call() == answer
    assert replay.calls.mismatches == []


async def test_a_changed_request_is_reported_once_and_gets_the_recorded_answer(
    nursery, autojump_clock
):
    run, heard = Run(nursery, pool(Timed())), []
    run.calls.on_mismatch = heard.append
    answer = await run.call()
    for _ in range(2):
        assert await run.call(request=ask("reworded")) == answer
    assert heard == run.calls.mismatches
    assert [(m.recorded, m.request) for m in heard] == [(answer, ask("reworded"))]


async def test_a_refused_mismatch_is_refused_to_a_restarted_actor_too(nursery, autojump_clock):
    run = Run(nursery, pool(Timed()))
    run.calls.on_mismatch = lambda mismatch: 1 / 0
    await run.call()
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            await run.call(request=ask("reworded"))
    assert len(run.calls.mismatches) == 1


async def test_an_outage_gets_ten_attempts_with_growing_waits_and_then_pauses(
    nursery, autojump_clock
):
    provider = Timed(then=failing(OVERLOADED))
    run = Run(nursery, pool(provider))
    why = await run.call()
    assert why.cause == "provider"
    assert all(part in str(why) for part in (CLAUDE, "10 times", "Overloaded", "resume"))
    *waits, last = [event.retry_in for event in run.events(CallFailed)]
    ceilings = [0.5, 1, 2, 4, 8, 16, 30, 30, 30]
    assert all(top / 2 <= wait <= top for wait, top in zip(waits, ceilings, strict=True))
    assert last is None
    assert provider.times[-1] == pytest.approx(sum(waits), abs=0.01)


async def test_jitter_depends_only_on_the_seed_and_the_key(nursery, autojump_clock):
    async def waits(seed, key):
        run = Run(nursery, pool(Timed(*[failing(OVERLOADED)] * 3)), seed=seed)
        await run.call(key)
        return [event.retry_in for event in run.events(CallFailed)]

    first = await waits(1, "a")
    assert first == await waits(1, "a")
    assert first not in (await waits(2, "a"), await waits(1, "b"))


@pytest.mark.parametrize(
    ("asked", "low", "high"),
    [(7, 7, 7.7), (1e9, 120, 120), (float("nan"), 0.25, 0.5), (-3, 0.25, 0.5)],
)
async def test_retry_after_is_honoured_within_reason(nursery, autojump_clock, asked, low, high):
    provider = Timed(failing(ProviderError("Busy", retryable=True, retry_after=asked)))
    await Run(nursery, pool(provider)).call()
    assert low <= provider.times[1] <= high


@pytest.mark.parametrize("outcome", [BAD_KEY, KeyError("oops"), "a bare string"])
async def test_a_failure_that_retrying_cannot_help_pauses_at_once(nursery, autojump_clock, outcome):
    run = Run(nursery, pool(Timed(then=failing(outcome))))
    assert (await run.call()).cause == "provider"
    assert len(run.events(CallFailed)) == 1


async def test_a_model_that_cannot_be_opened_pauses_with_the_reason(nursery, autojump_clock):
    why = await Run(nursery, Models(Settings())).call()
    assert why.cause == "provider"
    assert "ANTHROPIC_API_KEY" in str(why)


async def test_a_server_that_is_still_loading_is_waited_for(nursery, autojump_clock):
    class Loading(Timed):
        async def profile(self):
            if trio.current_time() < 3:
                raise OVERLOADED
            return await super().profile()

    assert (await Run(nursery, pool(Loading())).call()).reply.text == "Yes."


async def test_errors_lose_their_secrets_and_their_bulk(nursery, autojump_clock, monkeypatch):
    monkeypatch.setenv("HOUSE", "open-sesame-123")
    error = ProviderError("open-sesame-123 \ud800 was refused " + "x" * 100_000)
    endpoints = {"http://localhost:1/v1": Endpoint(key_env="HOUSE")}
    run = Run(nursery, pool(Timed(failing(error)), endpoints=endpoints))
    told = str(await run.call()).encode() + b"".join(run.store.lines)
    assert b"was refused" in told
    assert b"sesame" not in told
    assert len(told) < 6_000


async def test_an_attempt_that_hangs_is_ended_and_its_text_withdrawn(nursery, autojump_clock):
    provider, shown = Timed(Act(seconds=1e6)), []
    run = Run(nursery, pool(provider, call_timeout=20), on_text=lambda _, text: shown.append(text))
    await run.call()
    assert [event.seconds for event in run.events(CallFailed)] == [21]  # From its last content.
    assert shown == ["Yes.", None, "Yes."]


@pytest.mark.parametrize(("work", "failures"), [(19, 0), (21, 10)])
async def test_time_in_a_providers_queue_does_not_count(nursery, autojump_clock, work, failures):
    class Queueing(Timed):
        async def complete(self, request, progress):
            progress.queued()
            await trio.sleep(500)
            progress.taken()
            return await super().complete(request, progress)

    run = Run(nursery, pool(Queueing(then=Act(seconds=work)), call_timeout=20))
    await run.call()
    assert len(run.events(CallFailed)) == failures


async def test_a_broken_display_costs_no_reply(nursery, autojump_clock):
    run = Run(nursery, pool(Timed()), on_text=lambda call, text: 1 / 0)
    assert (await run.call()).reply.text == "Yes."


async def test_a_reply_over_the_size_limit_is_malformed_and_still_billed(nursery, autojump_clock):
    reply = Reply(Text("é" * (MAX_REPLY_BYTES // 2 + 1)), usage=Usage(1, 2))
    answer = await Run(nursery, pool(Timed(Act(reply)))).call()
    assert answer.reply == Reply(Text(), "malformed", Usage(1, 2))


async def test_an_endless_stream_is_cut_off(nursery, autojump_clock):
    class Endless(Timed):
        async def complete(self, request, progress):
            while True:
                progress.content("x" * 100_000)
                await trio.lowlevel.checkpoint()

    assert (await Run(nursery, pool(Endless())).call()).reply.stop == "malformed"


@pytest.mark.parametrize("stop", ["length", "context"])
async def test_any_whole_reply_is_recorded(nursery, autojump_clock, stop):
    answer = await Run(nursery, pool(ScriptedProvider([Reply(" \ud800 ", stop)]))).call()
    assert (answer.reply.text, answer.reply.stop) == ("\ufffd", stop)


async def test_a_fallback_takes_over_one_seat_for_good(nursery, autojump_clock):
    provider = Timed(*[failing(OVERLOADED)] * 10)
    run = Run(nursery, pool(provider), fallbacks={"ann": OPUS})
    answers = [await run.call("a"), await run.call("b"), await run.call("c", seat="bob")]
    assert [answer.model for answer in answers] == [OPUS, OPUS, CLAUDE]
    assert len(provider.started) == 11
    [flag] = run.events(Flagged)
    assert (flag.kind, flag.seat) == ("fallback", "ann")
    assert "Overloaded" in flag.text


async def test_when_the_fallback_fails_too_the_pause_names_both(nursery, autojump_clock):
    models = pool(Timed(failing(BAD_KEY)), Timed(failing(ProviderError("No such model"))))
    why = await Run(nursery, models, fallbacks={"ann": OPUS}).call()
    assert all(part in str(why) for part in (CLAUDE, "key was refused", OPUS, "No such model"))


async def test_native_content_goes_back_only_to_the_model_that_wrote_it(nursery, autojump_clock):
    reply = Reply(Text("Looking."), "tools", native=Text('[{"type":"thinking"}]'))
    provider, spare = Timed(Act(reply), failing(BAD_KEY)), Timed()
    run = Run(nursery, pool(provider, spare), fallbacks={"ann": OPUS})
    await run.call()
    request = ask("a", rounds=(ToolRound(reply, (ToolResult(Text("Found.")),)),))
    answer = await run.call("b", request)
    assert provider.requests[1].rounds[0].reply.native == reply.native
    assert spare.requests[0].rounds[0].reply.native == ""
    assert answer.request == request


async def test_a_request_asks_for_no_more_output_than_the_model_has(nursery, autojump_clock):
    provider = Timed()
    await Run(nursery, pool(provider)).call(request=ask("a", max_tokens=10**6))
    assert provider.requests[0].max_tokens == 128_000


@pytest.mark.parametrize(
    "settings", [{"max_calls": 1}, {"limits": {CLAUDE: Limit(requests=2)}}], ids=["full", "paced"]
)
async def test_halting_ends_every_wait_and_lets_attempts_in_flight_finish(
    nursery, autojump_clock, settings
):
    later = ProviderError("Later", retryable=True, retry_after=100)
    provider, ended = Timed(failing(later), Act(seconds=20)), {}
    models = pool(provider, **settings)
    run = Run(nursery, models)

    async def call(key):
        outcome = await run.call(key)
        ended[key] = (getattr(outcome, "cause", "answered"), trio.current_time())

    for key in ("backing off", "in flight", "waiting", "behind"):
        nursery.start_soon(call, key)
        await trio.sleep(1)
    run.calls.halt("Stopped by the user.")
    await trio.sleep(200)
    stopped = dict.fromkeys(("backing off", "waiting", "behind"), ("stopped", 4))
    assert ended == {"in flight": ("answered", 21), **stopped}
    assert str(await run.call("new")) == "Stopped by the user."
    assert (await run.call("in flight")).reply.text == "Yes."
    assert len(provider.started) == len(run.events(CallReserved)) == 2
    assert (await Run(nursery, models).call()).reply.text == "Yes."


async def test_the_first_pause_is_everyones_and_cancels_no_call_in_flight(nursery, autojump_clock):
    provider = Timed(Act(seconds=50), failing(OVERLOADED, 20), failing(BAD_KEY))
    run = Run(nursery, pool(provider))
    answer, *paused = await run.together([ask(key) for key in "abcd"], gap=1)
    assert answer.reply.text == "Yes."
    assert all("key was refused" in str(why) for why in paused)
    assert len(provider.started) == 3
    assert [event.retry_in for event in run.events(CallFailed)] == [None, None]
