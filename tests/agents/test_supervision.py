"""Crashes, cancellation and stopping, seen through whole runs."""

import pytest
import trio

from runtime.agents.debater import Cue, Debater
from runtime.agents.steps.step import StepRunner
from runtime.engine import run as runs
from runtime.journal import events as ev
from runtime.models.provider import ProviderError
from runtime.models.testing.scripted import ScriptedProvider, fake_reply
from runtime.values.errors import MootError
from runtime.values.gates import Answer
from runtime.workspace.writer import MemoryWriter
from tests.support.debates import debate
from tests.support.scripts import RING, ByKey

TOO_MANY = {f"{number}.md": f"Note {number}." for number in range(1001)}


async def slowly(request):
    await trio.sleep(10)
    return fake_reply(request)


def crash(monkeypatch, owner, name, when, times=1):
    """Makes a method raise a second into its work, while its calls are in flight."""
    original, left = getattr(owner, name), [None] * times

    async def fragile(*arguments):
        if not (left and when(*arguments)):
            return await original(*arguments)
        left.pop()
        with trio.move_on_after(1):
            await original(*arguments)
        raise RuntimeError("Out of the blue.")

    monkeypatch.setattr(owner, name, fragile)


def answering(_, message):
    return isinstance(message, Cue) and message.message.key == "answer/1/member_b/cue"


def said(held):
    return sorted((call.key, call.digest) for call in held.calls()), held.files["ruling.md"]


@pytest.mark.parametrize(
    ("actor", "owner", "name", "when"),
    [
        ("member_b", Debater, "receive", answering),
        ("lead", StepRunner, "take", lambda runner, _: runner._phase.id == "answer"),
        ("synthesizer", MemoryWriter, "write", lambda *_: True),
    ],
    ids=["debater", "lead", "synthesizer"],
)
async def test_a_crashed_actor_is_rebuilt_and_nothing_is_repeated(
    actor, owner, name, when, monkeypatch, autojump_clock
):
    undisturbed, script = await debate(RING), ByKey({"*": slowly})
    crash(monkeypatch, owner, name, when)
    held = await debate(RING, script)
    assert [event.actor for event in held.of(ev.ActorStarted, restarts=1)] == [actor]
    assert said(held) == said(undisturbed)
    assert len(script.asked) == len(undisturbed.calls())
    assert len(held.turns()) == len(undisturbed.turns())


async def test_an_actor_that_keeps_crashing_fails_the_run_which_can_be_resumed(
    monkeypatch, autojump_clock
):
    crash(monkeypatch, Debater, "receive", answering, times=4)
    first = await debate(RING, ByKey({"*": slowly}))
    assert (first.result.status, first.result.cause) == ("failed", "crash")
    assert "member_b" in first.result.reason
    assert "Out of the blue" in first.result.reason
    assert len(first.of(ev.ActorStarted, actor="lead")) == 1
    assert len(first.calls(phase="answer", seat="member_b")) == 2, "what was in flight is kept"
    assert (await debate(RING, lines=first.lines)).result.status == "complete"


async def test_a_synthesizer_that_keeps_crashing_is_one_error(monkeypatch, autojump_clock):
    crash(monkeypatch, MemoryWriter, "write", lambda *_: True, times=4)
    with pytest.raises(MootError, match=r"workspace could not be written.*Out of the blue"):
        await debate(RING)


@pytest.fixture
def meddle(monkeypatch):
    """Runs `action(run)` that many seconds into the next run; at once for 0."""
    advance = runs.Run.advance

    def plan(seconds, action):
        async def later(run):
            await trio.sleep(seconds)
            action(run)

        async def meddled(run):
            async with trio.open_nursery() as nursery:
                nursery.start_soon(later, run) if seconds else action(run)
                return await advance(run)

        monkeypatch.setattr(runs.Run, "advance", meddled)

    return plan


async def test_cancelling_gives_up_the_calls_in_flight_and_crashes_nobody(meddle, autojump_clock):
    meddle(15, runs.Run.cancel)
    held = await debate(RING, ByKey({"*": slowly}))
    assert (held.result.status, trio.current_time()) == ("cancelled", 15)
    assert {event.reason for event in held.of(ev.ActorStopped)} == {"cancelled", "stopped"}
    assert "incomplete" in held.text("ruling.md")


async def test_cancelling_overrules_a_pause_that_waits_for_its_last_calls(
    meddle, monkeypatch, autojump_clock
):
    async def hold(run, _):
        with trio.move_on_after(1):
            await hold_debate(run)
        raise runs.Suspended("budget", "It is spent.")

    hold_debate = runs.hold_debate
    monkeypatch.setattr(runs, "hold_debate", hold)
    meddle(5, runs.Run.cancel)
    assert (await debate(RING, ByKey({"*": slowly}))).result.status == "cancelled"


@pytest.mark.parametrize(("at", "grace", "calls"), [(0, 60, 0), (5, 60, 3), (5, 1, 0)])
async def test_stopping_lets_calls_land_within_its_grace_and_starts_none(
    at, grace, calls, meddle, autojump_clock
):
    meddle(at, lambda run: run.stop(grace))
    held = await debate(RING, ByKey({"*": slowly}))
    assert (held.result.status, held.result.cause) == ("paused", "stopped")
    assert len(held.calls()) == calls


async def test_one_seats_outage_cancels_no_other_seats_call(autojump_clock):
    async def refuse(_):
        await trio.sleep(1)
        return ProviderError("No such model.")

    held = await debate(RING, ByKey({"*member_a": refuse, "*": slowly}))
    assert (held.result.status, held.result.cause) == ("paused", "provider")
    assert {call.seat for call in held.calls()} == {"member_b", "member_c"}


@pytest.mark.parametrize("error", [OSError("No route."), ProviderError("No route.")])
async def test_a_provider_that_cannot_give_its_profile_is_one_clear_error(error):
    class Broken(ScriptedProvider):
        async def profile(self):
            raise error

    with pytest.raises(MootError, match="No route"):
        await debate(RING, providers={"scripted": Broken()})


@pytest.mark.parametrize(
    "answer", [True, Answer(note=5), Answer(edits={"1": "No."}), Answer(documents=TOO_MANY)]
)
async def test_an_answer_that_cannot_be_used_is_never_recorded(answer):
    asked = []

    async def on_gate(gate):
        asked.append(gate.id)
        return answer

    keywords = {"question": "Should we?", "gates": "ask", "on_gate": on_gate}
    held = await debate("four_position", **keywords)
    assert (held.result.status, held.result.cause, asked) == ("failed", "error", ["documents"])
    assert not held.of(ev.GateAnswered)


async def test_a_lone_surrogate_in_an_answer_crashes_nothing():
    answers = {"question": Answer(edits={"question": "Move \ud800 it?"})}
    answers["documents"] = Answer(documents={"a.md": "It is slow."})
    answers["cases"] = Answer()
    held = await debate("four_position", question="Move? Or not?", gates="pause", answers=answers)
    assert held.result.question == "Move \ufffd it?"
