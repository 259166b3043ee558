"""A broken rule is redone, then flagged."""

import pytest

from runtime.journal import events as ev
from tests.support.debates import debate
from tests.support.scripts import RING, ByKey

DM = "probe/1/member_a/to/member_b"
FLAT = "This is a probe of quite enough words, but it ends without asking anything."
SEND_BACK = {"send_back": True, "reason": "It says one thing thrice."}


async def test_only_the_draft_that_breaks_a_rule_goes_back_with_the_reason():
    held = await debate(RING, ByKey({DM: FLAT}))
    [redo] = held.calls(purpose="redo")
    assert redo.key == f"{DM}/redo1"
    assert FLAT in redo.request.prompt
    assert "It does not end with a question." in redo.request.prompt
    assert held.turns(key=DM)[0].text == redo.reply.text
    assert not held.flags("rule")
    assert [call.key for call in held.calls() if FLAT in call.request.prompt] == [redo.key]


@pytest.mark.parametrize("redos", [0, 1, 3])
async def test_after_its_redos_a_turn_stands_with_a_flag_that_judge_and_reader_see(redos):
    held = await debate(RING, ByKey({f"{DM}*": FLAT}), max_redos=redos)
    assert len(held.calls(purpose="redo")) == redos
    assert held.turns(key=DM)[0].text == FLAT
    assert [flag.turn for flag in held.flags("rule")] == [DM]
    assert "Broken rule: It does not end" in held.calls(seat="synthesizer")[0].request.prompt
    assert held.result.status == "complete"


async def test_when_a_redo_fails_the_draft_before_it_stands():
    held = await debate(RING, ByKey({DM: FLAT, f"{DM}/redo*": ""}))
    assert held.turns(key=DM)[0].text == FLAT
    assert (held.result.status, len(held.flags("rule"))) == ("complete", 1)


async def test_the_leads_review_sends_a_draft_back_and_reviews_the_redo():
    held = await debate(RING, ByKey({f"{DM}/review": SEND_BACK}), review=True)
    [redo] = held.calls(purpose="redo")
    assert "It says one thing thrice." in redo.request.prompt
    assert len(held.calls(purpose="review")) == len(held.turns(phase="probe")) + 1
    assert not held.flags("rule")


async def test_a_review_that_fails_is_flagged_and_holds_nothing_up():
    held = await debate(RING, ByKey({f"{DM}/review*": "Looks bad to me."}), review=True)
    assert [flag.seat for flag in held.flags("unreviewed")] == ["member_a"]
    assert not held.calls(purpose="redo")
    assert held.result.status == "complete"


async def test_one_lost_dm_is_reported_and_its_author_stays():
    held = await debate(RING, ByKey({f"{DM}*": ""}))
    assert [flag.turn for flag in held.flags("missing")] == [DM]
    assert not held.of(ev.SeatDropped)
    assert not held.turns(phase="answer", sender="member_b", recipient="member_a")
    assert held.result.status == "degraded"
