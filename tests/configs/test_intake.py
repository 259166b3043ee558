import pytest

from runtime.journal import events as ev
from runtime.models.testing.scripted import ScriptedProvider, fake_reply
from runtime.values.brief import Case, Document
from runtime.values.calls import Profile, Reply
from runtime.values.errors import InputError
from runtime.values.gates import Answer
from runtime.values.text import EMPTY, Text
from tests.support.debates import asks_for, debate, fields

NOTES = Document("notes.md", Text("Queues are slow in November."))
FULL = "Billing closes forty thousand orders a day, and each lost invoice costs ninety dollars."
CASES = [Case("Invoices", FULL), Case("Refunds", FULL)]


async def research(script=None, **options):
    brief = {"question": "Move to Kafka?", "documents": [NOTES], "cases": CASES, "gates": "pause"}
    return await debate("four_position", script, **brief | options)


def screened(outcome):
    def script(request):
        if asks_for(request, "outcome"):
            return fields(request, outcome=outcome, message="Here is why.")
        return fake_reply(request)

    return script


async def test_a_sound_brief_passes_intake_without_a_gate_or_a_call():
    run = await research()

    assert run.result.gate.id == "mandates"
    assert not run.calls(phase="intake")


async def test_missing_research_is_refused_when_nobody_can_be_asked():
    with pytest.raises(InputError, match=r"needs at least 1 document.*--doc"):
        await research(documents=[], gates="auto")


async def test_missing_research_is_asked_for_and_then_read():
    asked = await research(documents=[])
    given = Answer(documents={"late.md": "Brokers need three nodes."})
    run = await debate(None, lines=asked.lines, answers={"documents": given}, gates="pause")

    assert (asked.result.gate.id, asked.calls()) == ("documents", [])
    assert "Brokers need three nodes." in run.calls(phase="tensions")[0].request.prompt


async def test_missing_cases_are_drafted_from_the_documents_for_approval():
    edit = Answer(edits={"2": "Vans report 2,600 positions a second."})
    run = await research(cases=CASES[:1], answers={"cases": edit})
    gate = run.of(ev.GateOpened, key="cases")[0].gate

    assert NOTES.text in run.calls(purpose="cases")[0].request.prompt
    assert [item.id for item in gate.items] == ["1", "2"]
    assert f"drafted these cases from the documents: {gate.items[1].label}" in gate.warning
    assert "Vans report 2,600" in run.calls(phase="tensions")[0].request.prompt


async def test_a_thin_case_is_pushed_back_on_and_flagged_if_nobody_answers():
    run = await research(cases=[CASES[0], "Refunds: some refunds"], gates="auto")

    assert run.result.status == "complete"
    assert run.flags("warning")[0].text.startswith("Too thin to test a position against: Refunds.")


async def test_a_question_of_several_sentences_is_offered_for_editing():
    edit = Answer(edits={"question": "Move to Kafka?"})
    run = await research(question="We are slow. Now what?", answers={"question": edit})

    assert run.result.question == "Move to Kafka?"
    assert "We are slow" not in run.calls()[0].request.prompt


async def test_a_harmful_question_is_declined_before_any_turn():
    run = await debate("vote", screened("harmful"), screen=True, gates="auto")

    assert (run.result.status, run.result.cause) == ("declined", "screen")
    assert "Here is why." in run.result.reason
    assert [call.purpose for call in run.calls()] == ["screen"]


async def test_a_refusal_to_screen_pauses_and_an_unreadable_screening_lets_nothing_through():
    refused = await debate("vote", lambda request: Reply(EMPTY, "refused"), screen=True)
    garbled = await debate("vote", lambda request: "Looks fine to me!", screen=True)

    assert (refused.result.status, garbled.result.status) == ("paused", "failed")
    assert not refused.turns() + garbled.turns()


async def test_an_unclear_question_is_asked_about_once_and_the_answer_reaches_every_turn():
    answers = {"clarify": Answer(note="I mean monthly uptime.")}
    run = await debate("vote", screened("unclear"), screen=True, answers=answers, gates="pause")

    assert run.result.status == "complete"
    assert len(run.calls(purpose="screen")) == len(run.of(ev.GateOpened)) == 1
    assert all("monthly uptime" in call.request.prompt for call in run.calls(purpose="turn"))


@pytest.mark.parametrize(("insists", "status"), [(True, "complete"), (False, "declined")])
async def test_the_lead_advises_against_an_unsuited_question_and_the_user_may_insist(
    insists, status
):
    answers = {"insist": Answer(approve=insists)}
    run = await debate("judged", screened("unsuited"), screen=True, answers=answers)

    assert run.result.status == status
    assert "Here is why." in run.of(ev.GateOpened)[0].gate.warning
    assert "`vote`" in run.calls(purpose="screen")[0].request.prompt


async def test_a_small_model_gets_short_turns_no_chores_and_a_warning_in_every_file():
    small = ScriptedProvider(profile=Profile(context=8192, max_output=2048, small=True))
    run = await debate(
        "four_position", providers={"scripted": small}, screen=None, review=None, report=True
    )

    assert set(run.result.usage.calls) == {"turn"}
    assert {call.request.shape.words for call in run.calls(phase="challenge")} == {(18, 37)}
    assert all(call.request.tokens + call.request.max_tokens <= 8192 for call in run.calls())
    for path in run.files:
        assert "should not be trusted" in run.text(path), path


async def test_documents_that_no_phase_shows_are_refused():
    with pytest.raises(InputError, match="Nobody would read the documents"):
        await debate("tests/protocols/ring.toml", question="Why?", documents=[NOTES])
