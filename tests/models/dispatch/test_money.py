"""What a run is charged, through the real SDKs, against fakes that bill by the vendors' rules."""

import json
import multiprocessing
import re
import signal
import threading

import httpx2
import pytest
import trio

from runtime.cli.format.costs import costs, table
from runtime.cli.format.summary import _cost, _tokens
from runtime.cli.session.preflight import about_cost
from runtime.engine.estimate import estimate
from runtime.journal import events as ev
from runtime.journal.spending import spent
from runtime.models.dispatch.attempt import MAX_ATTEMPTS
from runtime.models.pool import Models
from runtime.models.providers.api import ApiProvider
from runtime.models.spec import parse_spec
from runtime.protocols.language.schema import restore
from runtime.service.mcp.outline import outline
from runtime.settings import Limit, Settings
from runtime.values.calls import Usage
from tests.support import fake_http
from tests.support.calls import CLAUDE, Run, ask
from tests.support.cli import moot_here
from tests.support.debates import debate
from tests.support.fake_chat import KEY as CHAT_KEY
from tests.support.fake_chat import rejection
from tests.support.fake_claude import KEY, FakeClaude
from tests.support.runs import open_bench

OPUS = "anthropic:claude-opus-5-6"
QUESTION = "Should we move the queue to Postgres?"


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("OPENROUTER_API_KEY", CHAT_KEY)


def providers(respond, specs=(CLAUDE, OPUS)):
    client = httpx2.AsyncClient(transport=fake_http.mock_transport(respond))
    return {spec: ApiProvider(parse_spec(spec), http_client=client) for spec in specs}


def calls(nursery, respond, spec=CLAUDE, settings=None, **setup):
    return Run(nursery, Models(settings or Settings(), providers(respond, [spec])), **setup)


async def hold(fake, protocol="vote", **options):
    if not options.get("lines"):
        options = {"model": CLAUDE, "lead_model": OPUS} | options
    return await debate(protocol, providers=providers(fake.respond), settings=Settings(), **options)


def billed(fake, whole_only=False):
    """By the fake's own count."""
    total = 0
    for each in fake.requests:
        if each.usage and not (whole_only and each.fault):
            names = ("input", "output", "cache_read_input", "cache_creation_input")
            usage = Usage(*(each.usage[f"{name}_tokens"] for name in names))
            total += Models(Settings()).price(f"anthropic:{each.model}").cost(usage)
    return total


def out_until(end, fault):
    return FakeClaude(duration=0.2, faults=lambda _: fault if trio.current_time() < end else None)


@pytest.mark.parametrize("fault", ["error_event", "cut", "disconnect", "529"])
async def test_a_short_outage_is_probed_one_call_at_a_time_and_costs_little(
    autojump_clock, nursery, fault
):
    fake = out_until(20, fault)
    run = calls(nursery, fake.respond)
    answers = await run.together([ask(str(n)) for n in range(12)])
    assert all(isinstance(answer, ev.ModelCall) for answer in answers)
    assert len({each.prompt for each in fake.requests if 0.3 < each.at < 20}) == 1
    charged = spent(run.journal.events)
    assert billed(fake) <= charged.cost + charged.unsettled + 1e-9
    assert charged.unsettled < 0.5  # Of 10. Twelve whole reservations would be 2.


async def test_a_long_outage_pauses_as_one_with_the_budget_nearly_whole(autojump_clock):
    fake = out_until(1_000, "error_event")
    paused = await hold(fake, question=QUESTION, parameters={"seats": 7})
    assert (paused.result.cause, paused.result.usage.cost) == ("provider", 0)
    assert 0 < paused.result.usage.unsettled < 0.3
    assert len(fake.requests) <= 7 + 9
    await trio.sleep(1_000)
    assert (await hold(fake, lines=paused.lines)).result.status == "complete"


async def at_once(runs, each):
    outcomes = {}

    async def make(run):
        outcomes[run] = await run.together([ask(str(n)) for n in range(each)])

    async with trio.open_nursery() as nursery:
        for run in runs:
            nursery.start_soon(make, run)
    return [outcome for run in runs for outcome in outcomes[run]]


async def test_debates_in_one_process_share_the_probe_and_pause_together(autojump_clock, nursery):
    fake = out_until(1_000, "error_event")
    models = Models(Settings(), providers(fake.respond))
    outcomes = await at_once([Run(nursery, models) for _ in range(4)], 2)
    assert {why.cause for why in outcomes} == {"provider"}
    assert len(fake.requests) <= 8 + 10
    assert trio.current_time() < 200
    assert (await Run(nursery, models, budget=0).call()).cause == "budget"


async def test_one_debates_request_that_always_fails_stops_no_other(autojump_clock, nursery):
    fake = FakeClaude(faults=lambda body: "500" if "Poison" in str(body) else None)
    models = Models(Settings(), providers(fake.respond))
    nursery.start_soon(Run(nursery, models).call, "a", ask("Poison"))
    await trio.sleep(5)
    assert models.outages[CLAUDE].on
    assert (await Run(nursery, models).call("a")).reply.stop == "end"
    assert trio.current_time() < 15


async def test_nor_does_it_stop_one_that_comes_during_its_last_attempt(autojump_clock, nursery):
    fake = FakeClaude(duration=10, faults=lambda body: "cut" if "Poison" in str(body) else None)
    models = Models(Settings(), providers(fake.respond))
    nursery.start_soon(Run(nursery, models).call, "a", ask("Poison"))
    while len(fake.requests) < MAX_ATTEMPTS:  # noqa: ASYNC110
        await trio.sleep(1)
    assert isinstance(await Run(nursery, models).call("a"), ev.ModelCall)


async def test_an_outage_that_uses_up_the_budget_is_still_called_an_outage(autojump_clock, nursery):
    run = calls(nursery, out_until(1_000, "error_event").respond, budget=0.08)
    why = await run.call()
    assert why.cause == "provider"
    assert "Overloaded" in str(why)
    assert len(run.events(ev.CallFailed)) < 10


async def test_a_stream_that_breaks_late_is_charged_for_the_time_it_had_to_think(
    autojump_clock, nursery
):
    run = calls(nursery, FakeClaude(duration=100, faults=["cut"]).respond)
    await run.call()
    assert 0.16 < spent(run.journal.events).unsettled < run.events(ev.CallReserved)[0].cost


async def test_four_deaths_in_mid_phase_leave_enough_to_finish(autojump_clock):
    fake = FakeClaude(duration=10)

    async def killed_among_the_challenges(lines):
        def watch(journal):
            def see(event):
                if isinstance(event, ev.CallReserved) and event.phase == "challenge":
                    life.deadline = min(life.deadline, trio.current_time() + 1)
                    written[:] = journal._store.lines

            journal.observers.append(see)

        written = []
        with trio.CancelScope() as life:
            await hold(fake, "four_position", on_journal=watch, lines=lines)
        return written

    lines = ()
    for _ in range(4):
        lines = await killed_among_the_challenges(lines)
    result = (await hold(fake, "four_position", lines=lines)).result
    assert result.status == "complete"
    assert result.usage.unsettled > 4
    assert billed(fake) <= result.usage.cost + result.usage.unsettled <= 10


async def test_cost_and_input_are_one_figure_each_wherever_they_are_shown(autojump_clock):
    fake = FakeClaude(faults=["cut", None, "reset", "cut"], shortest_cached=10)
    held = await hold(fake, question=f"{QUESTION} {'It is slow. ' * 600}")
    usage, total = held.result.usage, costs(held.events)[-1]
    assert usage.cost == pytest.approx(billed(fake, whole_only=True), abs=1e-6)
    assert billed(fake) - usage.cost <= usage.unsettled < 0.1
    whole = [each.usage for each in fake.requests if not each.fault]
    sent = sum(n for each in whole for name, n in each.items() if name.endswith("input_tokens"))
    assert sent > usage.input_tokens
    saved = json.loads(held.text("result.json"))["usage"]
    figures = (usage.cost, usage.unsettled, sent)
    assert (saved["cost"], saved["unsettled"], saved["total_input_tokens"]) == figures
    assert (total.cost, total.unsettled, total.total_input_tokens) == figures
    row = next(line for line in table(costs(held.events)) if line.startswith("total")).split()
    assert (row[3], *row[7:9]) == (f"{sent:,}", f"${usage.cost:.4f}", f"${usage.unsettled:.4f}")
    assert _tokens(usage).startswith(f"{sent:,} in (")
    assert "unsettled" in _cost(usage)
    assert outline(held.result, None).unsettled == round(usage.unsettled, 4)


async def test_a_debate_that_fits_its_budget_runs_though_one_whole_allowance_would_not(
    autojump_clock,
):
    fake = FakeClaude()
    held = await hold(fake, question=QUESTION, budget=0.25, screen=True)
    assert held.result.status == "complete"
    assert 2_000 < fake.requests[0].body["max_tokens"] < 12_500


async def test_a_reply_that_the_budget_cut_short_pauses_and_is_asked_again_in_full(
    autojump_clock, nursery
):
    fake = FakeClaude(lambda body: "word " * 4_000)
    run = calls(nursery, fake.respond, budget=0.04)
    assert (await run.call()).cause == "budget"
    assert spent(run.journal.events).cost == pytest.approx(billed(fake))
    resumed = calls(nursery, fake.respond, lines=run.store.lines)
    assert (await resumed.call()).reply.stop == "end"


async def test_a_debate_that_its_budget_cannot_finish_pauses_before_the_first_call(
    autojump_clock, tmp_path
):
    (tmp_path / "long.md").write_text("The queue is slow on Mondays.\n\n" * 10_000)
    fake = FakeClaude()
    paused = await hold(fake, question=QUESTION, documents=[tmp_path / "long.md"], budget=0.1)
    assert (paused.result.cause, fake.requests) == ("budget", [])
    assert "estimated at" in paused.result.reason
    assert (await hold(fake, lines=paused.lines, budget=10)).result.status == "complete"


@pytest.mark.parametrize("tells", ["in its headers", "in words"])
async def test_a_request_above_the_whole_rate_limit_pauses_at_once_and_delays_no_other(
    autojump_clock, nursery, tells
):
    limits = {
        f"anthropic-ratelimit-input-tokens-{part}": "30000" for part in ("limit", "remaining")
    }
    fake = FakeClaude(headers=limits)

    def respond(method, path, headers, content, now):
        if len(content) < 4 * 30_000:
            return fake.respond(method, path, headers, content, now)
        if tells == "in words":
            return rejection("Request too large for m on tokens per min: Limit 30000.", 429)
        refusal = rejection("This request would exceed your rate limit.", 429)
        return refusal._replace(headers=refusal.headers | limits | {"retry-after": "60"})

    models = Models(Settings(), providers(respond))
    small, large = Run(nursery, models), Run(nursery, models)
    await small.call("a")
    why = await large.call(request=ask("word " * 50_000))
    assert (why.cause, len(large.events(ev.CallFailed))) == ("provider", 1)
    assert "whole rate limit" in str(why)
    await small.call("b")
    assert trio.current_time() < 1


async def test_cache_reads_do_not_count_toward_the_rate_limit(autojump_clock, nursery):
    fake, shared = FakeClaude(), "word " * 10_000
    run = calls(nursery, fake.respond, settings=Settings(limits={CLAUDE: Limit(tokens=20_000)}))
    await run.together([ask(shared, str(n), cache=(0,)) for n in range(6)])
    assert sum(each.usage["cache_read_input_tokens"] for each in fake.requests) > 40_000
    assert trio.current_time() < 1


@pytest.mark.parametrize("model", ["anthropic/claude-sonnet-5.5", "nobody/knows"])
async def test_a_cost_that_the_provider_reports_is_the_cost_and_meets_the_cap(
    autojump_clock, nursery, model
):
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115, "cost": 0.6}
    choice = {"delta": {"content": "Yes."}, "finish_reason": "stop"}
    stream = f"data: {json.dumps({'choices': [choice], 'usage': usage})}\n\ndata: [DONE]\n\n"
    script = fake_http.Script(200, {"content-type": "text/event-stream"}, [(0, stream.encode())])
    spec = f"openrouter:{model}"
    run = calls(nursery, lambda *_: script, spec, budget=1)
    first, _, why = [await run.call(key, spec=spec) for key in "abc"]
    assert (first.cost, first.usage.output, why.cause) == (0.6, 105, "budget")


async def test_a_model_that_its_server_does_not_list_is_warned_of_before_any_call(autojump_clock):
    known, typo = "anthropic:claude-opus-5-5", "anthropic:claude-opsu-5-5"
    fake = FakeClaude(models=["claude-opus-5-5"])
    held = await debate(
        "judged",
        providers=providers(fake.respond, (known, typo)),
        model=known,
        seats={"judge": typo},
        question=QUESTION,
        budget=0,
        settings=Settings(),
    )
    setup = held.events[0].setup
    lines = about_cost(restore(setup.protocol), setup, estimate(setup, None))
    [warning] = [line for line in lines if line.startswith("Warning")]
    assert typo in warning
    assert [typo in flag.text for flag in held.flags("unlisted_model")] == [True]
    assert not fake.requests


@pytest.mark.slow
def test_four_real_kills_in_mid_phase_leave_enough_to_finish(tmp_path):
    def stall_the_challenges(body):
        reserved = re.findall(rb'"type":"call_reserved".*', bench.journal().read_bytes())
        if b'"phase":"challenge"' in reserved[-1]:
            bench.fake.duration = 10**6
            stalled.release()

    forks = multiprocessing.get_context("forkserver")  # Each life would import the SDK again.
    forks.set_forkserver_preload(["anthropic", "tests.support.cli", "runtime.engine.manager"])
    with open_bench(tmp_path, faults=stall_the_challenges) as bench:
        args = ("four_position", "--yes", "--out", "run")
        for _ in range(4):
            stalled = threading.Semaphore(0)
            life = forks.Process(
                target=moot_here, args=args, kwargs={"env": bench.env, "cwd": tmp_path}
            )
            life.start()
            try:
                assert stalled.acquire(timeout=240)
                while stalled.acquire(timeout=0.3):  # Until all the calls that may start have.
                    pass
            finally:
                life.kill()
                life.join()
            assert life.exitcode == -signal.SIGKILL
            args = ("resume", "run", "--yes")
        bench.fake.faults, bench.fake.duration = [], 0
        assert moot_here(*args, env=bench.env, cwd=tmp_path).code == 0
    usage = json.loads(bench.files()["result.json"])["usage"]
    assert usage["unsettled"] > 1
    assert billed(bench.fake) <= usage["cost"] + usage["unsettled"] <= 10
