import re
import sys

import pytest

from runtime.journal import events as ev
from runtime.models.spec import DEFAULT_DEBATER, DEFAULT_LEAD
from runtime.models.testing.scripted import ScriptedProvider, fake_reply
from runtime.settings import Command, Settings
from runtime.values.errors import InputError
from runtime.values.gates import Answer
from tests.support.debates import asks_for, debate, fields, speaker

QUESTION = "Cursors or offsets?"
RECORD = ".coord/debate_cursors-or-offsets.md"


def changing(**changes):
    """A model that sets these fields wherever they are asked for."""

    def script(request):
        mine = {name: value for name, value in changes.items() if asks_for(request, name)}
        return fields(request, **mine) if mine else fake_reply(request)

    return script


def models(*specs, script=None):
    return {spec: ScriptedProvider(script) for spec in specs}


async def test_it_takes_five_turns_each_seeing_all_before_it():
    run = await debate("two_sided", question=QUESTION)
    turns = run.turns(phase="argument")

    assert run.result.turns == 5
    assert [turn.sender for turn in turns] == ["side_a", "side_b"] * 2
    for place, call in enumerate(run.calls(phase="argument")):
        assert [turn for turn in turns if turn.text in call.request.prompt] == turns[:place]
        assert ("rebut the turn before" in call.request.prompt) == bool(place)
        assert "about 225 words" in call.request.prompt


async def test_the_record_has_its_header_rounds_and_synthesis_and_a_task_for_each_turn():
    run = await debate(
        "two_sided",
        question=QUESTION,
        providers=models("scripted", "mine:one", "mine:two"),
        seats={"SIDE_A": "mine:one", "side_b": "mine:two"},
    )
    text = run.text(RECORD)

    assert re.findall(r"^\*\*(.+?):?\*\*", text, re.M) == [
        *("Decision", "Rounds", "Side A", "Side B", "Started"),
        *("Recommendation", "Confidence", "What would change my mind"),
    ]
    sides = ["### Side A — one", "### Side B — two"]
    assert re.findall(r"^##.*", text, re.M) == [
        *("## Round 1", *sides, "## Round 2", *sides),
        *("## Synthesis", "### Agreed facts", "### Contested points", "### Decision"),
    ]
    tasks = sorted(path for path in run.files if path.startswith(".ai/"))
    assert tasks == [
        f".ai/{agent}_task_debate_cursors-or-offsets_round{n}.md"
        for agent in ("one", "two")
        for n in (1, 2)
    ]
    assert re.findall(r"^## (.*)", run.text(tasks[0]), re.M) == ["Context", "Goal", "Acceptance"]
    assert not run.flags("same_model")


async def test_the_hand_off_has_the_synthesis_and_the_result_the_caps_but_neither_a_turn():
    run = await debate("two_sided", question=QUESTION)
    handoff = run.text(run.result.printed)

    assert RECORD in handoff
    assert run.turns(phase="synthesis")[0].text in handoff
    assert not any(turn.text in handoff for turn in run.turns(phase="argument"))
    assert [(cap.limit, cap.within) for cap in run.result.caps] == [
        *((400, True), (3, True), (250, True), (8192, True))
    ]


async def test_one_model_on_both_sides_is_flagged_and_its_agents_are_told_apart():
    run = await debate("two_sided", question=QUESTION)

    assert [flag.alert for flag in run.flags("same_model")] == [True]
    assert len([path for path in run.files if path.startswith(".ai/")]) == 4


async def test_with_only_a_claude_key_the_sides_get_two_claude_models(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-a-key")
    run = await debate("two_sided", model=None, providers=models(DEFAULT_DEBATER, DEFAULT_LEAD))

    argued = {call.seat: call.model for call in run.calls(phase="argument")}
    assert argued == {"side_a": DEFAULT_DEBATER, "side_b": DEFAULT_LEAD}
    assert not run.flags("same_model")


@pytest.fixture
def two_commands():
    commands = dict.fromkeys(("codex", "gemini"), Command((sys.executable,)))
    script = changing(agent={"side_a": "gemini", "side_b": "codex"})
    return {
        "model": None,
        "lead_model": "scripted",
        "settings": Settings(commands=commands),
        "providers": models("scripted", "command:codex", "command:gemini", script=script),
    }


async def test_the_lead_assigns_agents_by_their_strengths(two_commands):
    run = await debate("two_sided", **two_commands)

    asked = run.calls(phase="assignment")[0].request.prompt
    assert "- codex: performance and scale" in asked
    assert "claude" not in asked
    argued = {call.seat: call.model for call in run.calls(phase="argument")}
    assert argued == {"side_a": "command:gemini", "side_b": "command:codex"}


async def test_the_user_can_swap_the_agents_but_not_invent_one(two_commands):
    swap = Answer(edits={"side_a": "codex", "side_b": "gemini"})
    run = await debate("two_sided", answers={"assignment": swap}, **two_commands)

    assert [seat.agent for seat in run.result.seats[:2]] == ["codex", "gemini"]
    assert {call.model for call in run.calls(seat="side_a")} == {"command:codex"}
    gate = run.of(ev.GateOpened, key="assignment")[0].gate
    with pytest.raises(InputError, match="Side A must be one of: codex, gemini"):
        gate.validate(Answer(edits={"side_a": "rm"}))


@pytest.mark.parametrize("is_open", [True, False])
async def test_only_an_open_question_waits_for_its_framing_to_be_confirmed(is_open):
    run = await debate("two_sided", changing(open=is_open), gates="pause")

    assert run.result.status == ("paused" if is_open else "complete")
    assert bool(run.turns(phase="argument")) != is_open


async def test_both_sides_moving_to_a_third_option_restarts_the_debate_once():
    run = await debate("two_sided", changing(stands_for="a third option"), question=QUESTION)
    scrapped, kept = run.turns(phase="argument", take=1), run.turns(phase="argument", take=2)

    assert (run.result.status, len(scrapped), len(kept)) == ("complete", 2, 4)
    readers = {call.seat for call in run.calls() if scrapped[1].text in call.request.prompt}
    assert readers == {"lead"}
    assert "Frame it more sharply" in run.calls(phase="framing")[1].request.prompt
    assert scrapped[0].text not in run.text(RECORD)
    assert len(run.flags("restarted")) == 1


@pytest.mark.parametrize(
    ("argument", "told"),
    [
        ("word " * 450, "Compress it."),
        ("word " * 220 + "On the other hand, no.", '"on the other hand", which'),
    ],
)
async def test_an_overlong_or_fence_sitting_turn_goes_back(argument, told):
    def script(request):
        if speaker(request) == "side_b" and "sent back" not in request.prompt:
            return fields(request, argument=argument)
        return fake_reply(request)

    run = await debate("two_sided", script)

    assert told in run.calls(purpose="redo")[0].request.prompt
    assert not run.flags("rule")


@pytest.mark.parametrize(
    ("stances_of_b", "agreed"),
    [
        (["Side B's option", "Side A's option"], True),
        (["a third option", "Side B's option"], False),
    ],
)
async def test_giving_way_is_agreement_and_going_back_to_ones_side_is_not(stances_of_b, agreed):
    stances = iter(stances_of_b)

    def script(request):
        if not asks_for(request, "stands_for"):
            return fake_reply(request)
        stance = next(stances) if speaker(request) == "side_b" else "Side A's option"
        return fields(request, stands_for=stance)

    run = await debate("two_sided", script, question=QUESTION, max_redos=0)

    assert bool(run.flags("unsupported_agreement")) == agreed


async def test_a_turn_is_given_one_word_range():
    run = await debate("two_sided", question=QUESTION)

    assert re.findall(r"\d+ to \d+", run.calls(phase="argument")[0].request.blocks[-1].body) == [
        "200 to 400"
    ]
