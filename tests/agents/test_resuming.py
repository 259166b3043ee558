"""What is recorded is final, and the rest is made anew."""

import json

import pytest

from runtime.journal import events as ev
from runtime.models.provider import ProviderError
from runtime.models.testing.scripted import ScriptedProvider
from runtime.tools import Tool
from runtime.values.calls import Profile, Reply, ToolUse
from runtime.values.errors import InputError
from runtime.values.gates import Answer
from runtime.values.text import EMPTY
from tests.support.debates import debate
from tests.support.scripts import RING, SMALL, ByKey

DOWN = ProviderError("The key was refused.")
EVENTFUL = {
    "opening/1/member_a": Reply(EMPTY, "tools", tool_uses=(ToolUse("u", "look", {}),)),
    "opening/1/member_b": "",
    "probe/1/member_a/to/member_b": "Too short.",
    "probe/1/member_b/to/member_c": "",
    "probe/1/member_b/to/member_c/try2": "",
    "answer/1/member_c/*": "",
    "challenge/1/purist/to/hybrid": "Too short.",
}


def workspace(held):
    """Without usage, which counts the attempts of both processes."""
    return held.files | {"result.json": json.loads(held.files["result.json"]) | {"usage": None}}


@pytest.mark.slow
@pytest.mark.parametrize("protocol", [RING, "four_position"], ids=["ring", "four_position"])
async def test_resuming_from_every_event_repeats_nothing_and_gives_the_same_workspace(protocol):
    async def hold(**keywords):
        script = ByKey(EVENTFUL)

        async def look(arguments):
            script.asked.append("opening/1/member_a/tool1")
            return "It is 42."

        async def on_gate(gate):
            script.asked.append(gate.id)
            pruned = {"2": "Settled."} if gate.kind == "select" else {}
            return Answer(note=f"Mind the {gate.id}.", deselect=pruned)

        tools = [Tool("look", "Looks.", {"type": "object"}, look)]
        return await debate(
            protocol, script, tools=tools, on_gate=on_gate, **keywords
        ), script.asked

    whole, everything = await hold(parameters=SMALL[protocol], review=True, audit=True)
    assert whole.calls(purpose="redo")
    for cut in range(1, whole.of(ev.Concluded)[0].seq + 1):
        resumed, asked = await hold(lines=whole.lines[:cut])
        had = [
            e.key
            for e in whole.events[:cut]
            if type(e) in (ev.ModelCall, ev.ToolCall, ev.GateAnswered)
        ]
        assert sorted(had + asked) == sorted(everything), cut
        assert workspace(resumed) == workspace(whole), cut
        assert not resumed.mismatches, cut


async def test_a_turn_that_failed_the_run_gets_two_more_tries_on_each_resume():
    script = ByKey({"ruling/*/try5": {"answer": "no"}, "ruling/*": ""})
    first = await debate(RING, script)
    second = await debate(RING, script, lines=first.lines)
    third = await debate(RING, script, lines=second.lines)
    ends = [
        (held.result.status, len(held.calls(phase="ruling"))) for held in (first, second, third)
    ]
    assert ends == [("failed", 2), ("failed", 4), ("complete", 5)]
    assert "Resume the run" in first.result.reason
    assert first.flags("incomplete")
    assert not third.mismatches


async def test_that_resume_does_not_retry_a_seat_which_the_step_had_gone_on_without():
    first = await debate(RING, ByKey({"answer/1/member_[ac]/*": ""}))
    assert (first.result.status, first.of(ev.SeatDropped)[0].seat) == ("failed", "member_a")
    script = ByKey()
    second = await debate(RING, script, lines=first.lines)
    assert {key.split("/")[2] for key in script.asked} == {"member_c", "synthesizer"}
    assert (second.result.status, second.mismatches) == ("degraded", [])


@pytest.mark.parametrize(
    ("lines", "forgone"),
    [
        ({"answer/1/member_a/to/member_b*": ""}, "answer/1/member_a/to/member_b"),
        ({"answer/1/member_a/*/redo*": "", "answer/1/member_a/*": "Short."}, "answer/1/member_a"),
    ],
    ids=["missing turn", "failed redo"],
)
async def test_nor_anything_else_that_later_turns_were_built_on(lines, forgone):
    first = await debate(RING, ByKey(lines | {"answer/1/member_[bc]/*": ""}))
    assert first.result.status == "failed"
    script = ByKey()
    second = await debate(RING, script, lines=first.lines)
    assert not [key for key in script.asked if key.startswith(forgone)]
    assert (second.result.status, second.mismatches) == ("degraded", [])


async def test_a_larger_model_does_not_bring_back_a_seat_that_a_small_one_lost():
    tiny = ScriptedProvider(profile=Profile(context=300, max_output=50))
    providers = {"scripted": ScriptedProvider(ByKey({"ruling/*": DOWN})), "tiny": tiny}
    first = await debate(RING, providers=providers, seats={"member_a": "tiny"})
    script = ByKey()
    second = await debate(RING, script, lines=first.lines, model="scripted")
    assert (script.asked, second.mismatches) == (["ruling/1/synthesizer"], [])


async def test_a_run_goes_on_without_a_seat_whose_provider_is_gone():
    script = ByKey({"probe/1/member_a/*": DOWN})
    first = await debate(RING, script)
    assert (first.result.status, first.result.cause) == ("paused", "provider")
    assert not first.flags("dropped")
    second = await debate(RING, script, lines=first.lines, without=["member_a"])
    assert second.result.status == "degraded"
    assert "took the seat out" in second.flags("dropped")[0].text


@pytest.mark.parametrize(
    ("protocol", "lines", "seat", "refusal"),
    [
        (RING, {"opening/1/member_a*": "", "probe/*": DOWN}, "member_b", "two debaters"),
        ("judged", {"ruling/*": DOWN}, "judge", "verdict"),
    ],
    ids=["debater", "judge"],
)
async def test_taking_out_a_seat_that_cannot_be_spared_is_refused(protocol, lines, seat, refusal):
    first = await debate(protocol, ByKey(lines))
    with pytest.raises(InputError, match=refusal):
        await debate(protocol, lines=first.lines, without=[seat])
