"""Four-position debates through the real SDK, against the strict fake Messages API."""

import os
import re
from collections import Counter
from unittest import mock

import httpx2
import pytest
import trio

from runtime.journal import events as ev
from runtime.models.provider import Spec
from runtime.models.providers.api import ApiProvider
from runtime.models.spec import DEFAULT_DEBATER, DEFAULT_LEAD
from runtime.settings import Settings
from runtime.values.gates import Answer
from tests.support.debates import debate
from tests.support.fake_answers import blocks_of, default_answer
from tests.support.fake_claude import RETRYABLE, STALLS, FakeClaude
from tests.support.scheduling import run_seeded
from tests.support.scripts import SMALL

SEATS = ("maximalist", "purist", "hybrid", "economist")


def seat_of(body):
    return next(text for text in blocks_of(body) if text.startswith("You are ")).split()[2]


async def hold(http_client=None, **keywords):
    providers = {
        spec: ApiProvider(Spec("anthropic", spec.partition(":")[2]), http_client=http_client)
        for spec in (DEFAULT_DEBATER, DEFAULT_LEAD)
    }
    try:
        return await debate(
            "four_position",
            providers=providers,
            settings=Settings(call_timeout=60),
            model=DEFAULT_DEBATER,
            lead_model=DEFAULT_LEAD,
            parameters=SMALL["four_position"],
            screen=True,
            review=True,
            **keywords,
        )
    finally:
        for provider in providers.values():
            await provider.aclose()


def on_loopback(fake, **keywords):
    with fake.serve() as url, mock.patch.dict(os.environ, fake.environment(url)):
        return trio.run(lambda: hold(**keywords))


@pytest.fixture(scope="module")
def wire():
    """The debate, and the prompts that the server received from each seat."""
    fake = FakeClaude()
    held = on_loopback(fake, answers={"threads": Answer(deselect={"2": "Settled."})})
    assert held.result.status == "complete"
    assert {request.status for request in fake.requests} == {200}
    prompts = {name: [] for name in (*SEATS, "lead", "synthesizer", "outsider", "examiner")}
    for request in fake.requests:
        prompts[seat_of(request.body)].append(request.prompt)
    return held, prompts


def test_there_are_12_challenges_12_defenses_and_8_cues_for_defense_and_rebuttal(wire):
    held, _ = wire
    pairs = Counter((a, b) for a in SEATS for b in SEATS if a != b)
    for phase in ("challenge", "defense"):
        assert Counter((turn.sender, turn.recipient) for turn in held.turns(phase=phase)) == pairs
    cues = [c for c in held.of(ev.Message, kind="cue") if c.phase in ("defense", "rebuttal")]
    assert sorted((cue.sender, cue.recipient) for cue in cues) == sorted(
        ("lead", seat) for seat in SEATS * 2
    )


def test_papers_are_written_blind_and_then_read_by_all(wire):
    held, prompts = wire
    for seat in SEATS:
        first, *_, last = prompts[seat]
        papers = [paper.text for paper in held.turns(phase="paper")]
        assert [(paper in first, paper in last) for paper in papers] == [(False, True)] * 4


def test_a_dm_is_in_its_recipients_requests_and_in_no_third_debaters(wire):
    held, prompts = wire
    for dm in (*held.turns(phase="challenge"), *held.turns(phase="defense")):
        readers = {seat for seat in SEATS if any(dm.text in prompt for prompt in prompts[seat])}
        assert readers == {dm.sender, dm.recipient}


def test_fresh_actors_take_the_seats_in_round_two(wire):
    held, _ = wire
    for seat in SEATS:
        steps = [
            *held.of(ev.ActorStarted, actor=seat),
            *held.of(ev.ActorStopped, actor=seat),
            *held.turns(phase="paper", sender=seat),
            *held.turns(phase="rebuttal", sender=seat),
            *held.of(ev.Message, key=f"challenge/1/{seat}/cue"),
        ]
        assert [getattr(e, "phase", type(e)) for e in sorted(steps, key=lambda e: e.seq)] == [
            *(ev.ActorStarted, "paper", ev.ActorStopped),
            *(ev.ActorStarted, "challenge", "rebuttal", ev.ActorStopped),
        ]


def test_every_debater_has_stopped_before_the_synthesis_and_before_any_file(wire):
    held, _ = wire
    last_stop = max(event.seq for event in held.of(ev.ActorStopped) if event.actor in SEATS)
    assert last_stop < held.of(ev.CallReserved, seat="synthesizer")[0].seq
    assert last_stop < held.of(ev.FileWritten)[0].seq


def test_a_pruned_thread_is_in_no_debaters_request(wire):
    held, prompts = wire
    [threads] = held.of(ev.Listed, phase="threads")
    [pruned] = threads.pruned
    for seat in SEATS:
        assert not any(pruned.text in prompt or pruned.name in prompt for prompt in prompts[seat])
        assert all(kept.text in prompts[seat][-1] for kept in threads.items)


def test_a_seat_that_keeps_returning_nothing_gives_a_degraded_debate():
    fake = FakeClaude(faults=lambda body: "empty_reply" if seat_of(body) == "purist" else None)
    held = on_loopback(fake)
    assert held.result.status == "degraded"
    assert [seat_of(request.body) for request in fake.requests].count("purist") == 2
    assert len(held.turns(phase="challenge")) == 6
    assert held.flags("dropped")[0].text in held.text(held.result.summary)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 6))]
)
def test_with_three_requests_in_ten_failing_no_seat_is_lost_and_no_text_is_partial(
    seed, monkeypatch
):
    whole = set()

    def answer(body):
        whole.add(text := default_answer(body))
        return text

    kinds = (*RETRYABLE, *STALLS)
    fake = FakeClaude(answer, duration=5, fault_rate=0.3, fault_kinds=kinds, seed=seed)
    for name, value in fake.environment("http://fake.invalid").items():
        monkeypatch.setenv(name, value)
    held = run_seeded(seed, hold, httpx2.AsyncClient(transport=fake.transport))

    faults = [request.fault for request in fake.requests if request.fault]
    assert len(held.of(ev.CallFailed)) == len(faults) > len(fake.requests) / 6
    assert (held.result.status, held.result.turns) == ("complete", 34)
    assert all(call.reply.text in whole for call in held.calls())
    messages = {part.strip() for text in whole for part in re.split(r"## To \w+", text)}
    assert all(turn.fields or turn.text in messages for turn in held.turns())
