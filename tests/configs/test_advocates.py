import re

import pytest

from runtime.journal import events as ev
from runtime.models.testing.scripted import fake_reply
from runtime.values.gates import Answer
from tests.support.debates import asks_for, debate, fields, speaker

ALL = ["proponent", "critic", "devils_advocate"]


def labels(run):
    verdict = run.text("transcript.md").partition("## Debate verdict\n")[2]
    return re.findall(r"^\*\*(.+?):\*\*", verdict, re.M)


async def test_quick_is_the_default_and_takes_three_turns():
    run = await debate("advocates")

    assert (run.result.mode, run.result.turns) == ("quick", 3)
    assert [event.key for event in run.of(ev.GateOpened)] == ["opening"]
    assert labels(run) == [
        *("Strongest argument (Proponent)", "Strongest argument (Critic)"),
        *("Key unresolved question", "Recommendation", "Reasoning"),
    ]
    assert run.text("transcript.md").endswith(run.turns(phase="ruling")[0].text + "\n")


async def test_full_takes_seven_turns_with_blind_openings_and_rebuttals_in_sequence():
    run = await debate("advocates", mode="FULL", gates="auto")
    openings, rebuttals = run.turns(phase="opening"), run.turns(phase="rebuttal")

    assert run.result.turns == 7
    assert not any("<turn" in call.request.prompt for call in run.calls(phase="opening"))
    assert [turn.sender for turn in rebuttals] == ALL
    for place, call in enumerate(run.calls(phase="rebuttal")):
        assert all(turn.text in call.request.prompt for turn in openings)
        assert [t.sender for t in rebuttals if t.text in call.request.prompt] == ALL[:place]
    assert "Strongest argument (Devil's Advocate)" in labels(run)


async def test_full_waits_for_consent_and_states_its_size():
    run = await debate("advocates", mode="full")

    assert (run.result.status, run.result.gate.consent) == ("paused", True)
    assert re.search(r"7 turns and about [\d,]+ to [\d,]+ tokens", run.result.gate.question)
    assert not run.calls()


async def test_refusing_consent_declines_without_a_call():
    run = await debate("advocates", mode="full", answers={"consent": Answer(approve=False)})

    assert (run.result.status, run.calls()) == ("declined", [])


async def test_a_note_after_the_openings_reaches_every_later_turn():
    note = Answer(note="Two of us are on leave.")
    run = await debate("advocates", mode="full", gates="auto", answers={"opening": note})

    for call in run.calls():
        assert (note.note in call.request.prompt) == (call.phase != "opening")
    assert [t.label for t in run.of(ev.GateOpened, key="opening")[0].gate.turns] == [
        *("Proponent: opening", "Critic: opening", "Devil's Advocate: opening")
    ]
    assert "The user added:** Two of us are on leave." in run.text("transcript.md")


async def test_a_missing_steelman_is_noted_in_the_transcript():
    def script(request):
        reply = fake_reply(request)
        return reply.replace("## Steelman", "") if speaker(request) == "critic" else reply

    run = await debate("advocates", script)

    critic = run.text("transcript.md").partition("### Critic")[2]
    assert critic.strip().startswith('> **Flagged:** The section "Steelman" is missing or empty.')


@pytest.mark.parametrize(
    ("strength", "favours", "answer", "confidence"),
    [
        ("strong case for", "the proposal", "Strong case for two reviews", "high"),
        ("lean toward", "the proposal", "Lean toward two reviews", "medium"),
        ("strong consensus toward", "the proposal", "Strong consensus toward two reviews", "high"),
        ("genuinely uncertain", "neither", "Genuinely uncertain", "low"),
    ],
)
async def test_the_recommendation_takes_one_of_four_forms(strength, favours, answer, confidence):
    def script(request):
        if asks_for(request, "strength"):
            return fields(request, strength=strength, favours=favours, course="two reviews")
        return fake_reply(request)

    run = await debate("advocates", script)

    assert (run.result.verdict.answer, run.result.verdict.confidence) == (answer, confidence)
    assert f"**Recommendation:** {answer}\n" in run.text("transcript.md")
    assert ("If genuinely uncertain" in labels(run)) == (favours == "neither")
    assert not run.flags("rule")


@pytest.mark.parametrize(
    ("favours", "course", "sent_back"),
    [
        ("rejecting it", "adopting two reviews", True),
        ("rejecting it", "two reviews", True),
        ("the proposal", "Rejecting two reviews", True),
        ("rejecting it", "Rejecting two reviews", False),
    ],
)
async def test_a_recommendation_against_the_side_favoured_is_sent_back(favours, course, sent_back):
    def script(request):
        if asks_for(request, "strength"):
            return fields(request, strength="strong case for", favours=favours, course=course)
        return fake_reply(request)

    run = await debate("advocates", script)

    assert bool(run.calls(purpose="redo")) == sent_back


async def test_a_consensus_with_a_dissenter_is_sent_back():
    def script(request):
        if asks_for(request, "strength"):
            dissent = [{"seat": "critic", "reason": "It is slow."}]
            return fields(request, strength="strong consensus toward", dissent=dissent)
        return fake_reply(request)

    run = await debate("advocates", script)

    assert "although a seat dissents" in run.calls(purpose="redo")[0].request.prompt


@pytest.mark.parametrize(("documents", "offers"), [([], 1), (["README.md"], 0)])
async def test_a_technical_topic_without_context_gets_one_offer(documents, offers):
    def script(request):
        return (
            fields(request, technical=True) if asks_for(request, "outcome") else fake_reply(request)
        )

    run = await debate("advocates", script, question="Use gRPC?", documents=documents, screen=True)

    assert len(run.of(ev.GateOpened, key="context")) == offers
