"""From a model's reply to a turn, or to a failed turn with its cause."""

import json

import pytest

from runtime.models.testing.scripted import ScriptedProvider
from runtime.values.calls import Profile, Reply
from runtime.values.text import EMPTY, Text
from tests.support.debates import debate
from tests.support.scripts import RING, SMALL, ByKey

A = "ballot/1/voter_a"
NO = json.dumps(
    {"justification": "Three nines multiply to less.", "answer": "no", "would_change_if": ""}
)


async def vote(lines, **keywords):
    return await debate("vote", ByKey(lines), parameters=SMALL["vote"], **keywords)


@pytest.mark.parametrize(
    "reply",
    [
        f"```json\n{NO}\n```",
        f"Here is my ballot. {NO}",
        f'<think>Perhaps {{"answer": "yes"}}.</think>{NO}',
        f"\\boxed{{{NO}}}",
        NO.replace('"no"', '"No"'),
    ],
)
async def test_a_typed_reply_in_any_usual_wrapping_is_taken_at_once(reply):
    held = await vote({A: reply})
    [turn] = held.turns(sender="voter_a")
    assert turn.fields["answer"] == "no"
    assert len(held.calls(seat="voter_a")) == 1


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (NO.replace('"no"', '"maybe"'), "maybe"),
        ("Not recommended: no.", "JSON"),
        (NO.replace('"no"', '"yes"') + f"\nThat was the example. Mine is {NO}", "object"),
    ],
)
async def test_an_unreadable_reply_is_asked_for_again_with_the_reason(reply, reason):
    held = await vote({A: reply, f"{A}/try2": NO})
    first, second = held.calls(seat="voter_a")
    [added] = [block.body for block in second.request.blocks if block not in first.request.blocks]
    assert reason in added
    assert held.turns(sender="voter_a")[0].fields["answer"] == "no"
    assert held.result.status == "complete"


async def test_a_reply_that_was_cut_off_is_asked_for_again_with_more_room_however_whole_it_looks():
    held = await vote({A: Reply(Text(NO), "length")})
    first, second = held.calls(seat="voter_a")
    assert second.request.max_tokens == 2 * first.request.max_tokens
    assert held.turns(sender="voter_a")[0].fields["answer"] == "yes"


async def test_more_room_never_passes_what_the_model_can_write():
    profile = Profile(context=100_000, max_output=20_000)
    provider = ScriptedProvider(ByKey({A: Reply(Text(NO), "length")}), profile=profile)
    held = await vote({}, providers={"scripted": provider})
    assert [call.request.max_tokens for call in held.calls(seat="voter_a")] == [16_000, 20_000]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply(EMPTY), "empty"),
        (Reply(Text("null")), ""),
        (Reply(Text(NO), "length"), "cut off"),
        (Reply(Text(NO), "context"), "context"),
        (Reply(Text(NO), "malformed"), "format"),
    ],
)
async def test_a_second_unusable_reply_is_a_failed_turn_and_never_a_vote(reply, cause):
    held = await vote({f"{A}*": reply})
    assert [call.key for call in held.calls(seat="voter_a")] == [A, f"{A}/try2"]
    assert [turn.sender for turn in held.turns()].count("voter_a") == 0
    assert (held.result.status, held.result.verdict.answer) == ("degraded", "yes")
    [flag] = held.flags("dropped")
    assert flag.alert
    assert cause in flag.text


async def test_prose_that_is_only_thinking_is_an_empty_turn():
    held = await debate(RING, ByKey({"opening/1/member_a*": "<think>Hm.</think>"}))
    assert "empty" in held.flags("dropped")[0].text


async def test_material_that_does_not_fit_is_read_in_marked_excerpts_and_flagged():
    long = "Every word of this opening is here to fill the context. " * 400
    provider = ScriptedProvider(
        ByKey({"opening/1/member_a": long}), profile=Profile(context=4000, max_output=1000)
    )
    held = await debate(RING, providers={"scripted": provider}, max_redos=0)
    assert held.turns(key="opening/1/member_a")[0].text == long.strip()
    assert all(r.tokens + r.max_tokens <= 4000 for r in provider.requests)
    assert "synthesizer" in {flag.seat for flag in held.flags("excerpts")}
    assert long.strip() not in held.calls(seat="synthesizer")[0].request.prompt


async def test_a_second_try_still_fits_a_context_that_the_first_one_filled():
    long = "Every word of this opening is here to fill the context. " * 400
    script = ByKey({"opening/1/member_a": long, "ruling/1/synthesizer": "No JSON here."})
    provider = ScriptedProvider(script, profile=Profile(context=4000, max_output=1000))
    held = await debate(RING, providers={"scripted": provider}, max_redos=0)
    _, second = held.calls(seat="synthesizer")
    assert second.request.tokens + second.request.max_tokens <= 4000


async def test_a_seat_whose_model_cannot_hold_the_task_is_dropped_without_a_call():
    providers = {
        "scripted": ScriptedProvider(),
        "tiny": ScriptedProvider(profile=Profile(context=300, max_output=50)),
    }
    held = await vote({}, providers=providers, seats={"voter_a": "tiny"})
    assert not providers["tiny"].requests
    assert "does not fit" in held.flags("dropped")[0].text
