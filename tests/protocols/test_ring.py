import re
from pathlib import Path

from runtime.models.testing.scripted import fake_reply
from tests.support.debates import asks_for, debate, fields

RING = Path(__file__).with_name("ring.toml")
SEATS = [f"scout_{letter}" for letter in "abcdef"]


async def ring(script=None, **options):
    return await debate(RING, script, question="What should we name it?", **options)


async def test_a_new_shape_runs_with_no_code_of_its_own():
    run = await ring()

    assert (run.result.status, run.result.turns) == ("complete", 50)
    order = list(dict.fromkeys((turn.phase, turn.round) for turn in run.turns()))
    assert order == [("offer", 1), ("reply", 1), ("offer", 2), ("reply", 2), ("choice", 1)]
    assert {t.recipient for t in run.turns(sender="scout_a")} == {"scout_f", "scout_b"}
    assert run.result.verdict.answer in SEATS
    assert run.turns()[0].text in run.text("transcript.md")


async def test_a_dm_reaches_its_two_ends_and_the_judges_and_nobody_else():
    run = await ring()

    for turn in run.turns(phase="offer", round=1):
        readers = {call.seat for call in run.calls() if turn.text in call.request.prompt}
        assert readers == {turn.sender, turn.recipient, "arbiter_a", "arbiter_b"}


async def test_anonymous_requests_carry_no_author_label_even_when_a_turn_is_signed():
    def script(request):
        return fake_reply(request) + ("" if request.schema else " Signed, Scout C (scout_c).")

    run = await ring(script, max_redos=0)

    for call in run.calls():
        sent = call.request.system + call.request.prompt + (call.request.schema or "")
        assert not re.search("scout", sent, re.I), call.key
    assert 'author="Participant ' in run.calls(phase="choice")[0].request.prompt


async def test_an_alias_in_a_reply_is_recorded_as_the_seat_behind_it():
    def script(request):
        return fields(request, answer="Participant 4") if asks_for(request, "answer") else "Go on."

    run = await ring(script, max_redos=0, parameters={"laps": 1})

    chosen = run.calls(seat=run.result.verdict.answer)[0]
    assert "You are Participant 4." in chosen.request.prompt


async def test_each_reader_gets_its_own_order_which_the_seed_decides():
    def orders(run):
        calls = sorted(run.calls(phase="choice"), key=lambda call: call.seat)
        return [re.findall(r"<turn .*>", call.request.prompt) for call in calls]

    first, second = orders(await ring(seed=1))

    assert first != second
    assert sorted(first) == sorted(second)
    assert orders(await ring(seed=1)) == [first, second]
    assert orders(await ring(seed=2))[0] != first
