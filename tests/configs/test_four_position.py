import re

import pytest
import trio

from runtime.journal import events as ev
from runtime.models.testing.scripted import fake_reply
from runtime.values.gates import Answer
from tests.support.debates import asks_for, debate, fields, speaker

SEATS = ["maximalist", "purist", "hybrid", "economist"]
FILES = {
    *(f"round1/position_{seat}.md" for seat in SEATS),
    *(f"round2/rebuttal_{seat}.md" for seat in SEATS),
    *("round2/exchange.md", "synthesis.md", "consolidated_analysis.md", "decision.md"),
}


@pytest.fixture(scope="module")
def run():
    return trio.run(debate, "four_position")


def test_it_takes_every_phase_in_order_and_writes_every_file(run):
    assert (run.result.status, run.result.turns, run.result.extra_turns) == ("complete", 34, 2)
    assert [event.phase for event in run.of(ev.PhaseStarted)] == [
        *("intake", "tensions", "mandates", "first_answer", "paper", "threads"),
        *("challenge", "defense", "rebuttal", "synthesis", "examination", "consolidation"),
    ]
    assert set(run.files) == FILES | {"evidence.md", "report.html", "result.json"}
    assert not run.flags("rule")


def test_the_live_round_is_32_messages_and_no_broadcast(run):
    live = [m for m in run.of(ev.Message) if m.phase in ("challenge", "defense", "rebuttal")]
    between = [
        m for m in live if (m.phase, m.kind) not in {("challenge", "cue"), ("rebuttal", "turn")}
    ]
    assert len(between) == 32
    assert {m.recipient for m in between} == set(SEATS)


def test_each_debater_gets_the_brief_and_its_own_mandate_in_every_phase(run):
    [mandates] = run.of(ev.Listed, phase="mandates")

    calls = [call for call in run.calls() if call.seat in SEATS]
    assert len(calls) == 24
    for call in calls:
        prompt = call.request.prompt
        for part in ("Kafka?", "four engineers", "46% of writes", "40,000 jobs", "Vans report"):
            assert part in prompt
        assert [item.recipient for item in mandates.items if item.text in prompt] == [call.seat]


def test_the_tension_map_reaches_the_synthesizer_but_no_debater_and_no_file(run):
    [tensions] = run.turns(phase="tensions")

    readers = {call.seat for call in run.calls() if tensions.text in call.request.prompt}
    assert readers == {"lead", "synthesizer"}
    assert not any(tensions.text in run.text(path) for path in FILES)


async def test_an_edited_mandate_replaces_the_leads():
    edit = Answer(edits={"purist": "Argue that the table is enough until 2030."})
    run = await debate("four_position", answers={"mandates": edit})
    proposed = run.of(ev.GateOpened, key="mandates")[0].gate.items[1].text

    for call in (*run.calls(seat="purist"), *run.calls(phase="threads")):
        assert "enough until 2030" in call.request.prompt
        assert proposed not in call.request.prompt


def overlapping(request):
    if asks_for(request, "overlap"):
        return fields(request, overlap=[{"seats": ["hybrid", "purist"], "why": "Both keep it"}])
    return fake_reply(request)


async def test_an_overlap_is_explained_and_stays_as_a_flag_when_nobody_answers():
    run = await debate("four_position", overlapping)
    gate = run.of(ev.GateOpened, key="mandates")[0].gate

    assert gate.warning == "The positions of hybrid and purist overlap: Both keep it."
    assert gate.offers == ("edits", "deselect", "redo")
    assert [flag.text for flag in run.flags("warning")] == [gate.warning]


async def test_reframing_has_the_mandates_written_again_with_the_users_guidance():
    again = Answer(redo=True, note="Make the hybrid about ownership.")
    run = await debate("four_position", overlapping, answers={"mandates": again})
    first, second = run.turns(phase="mandates")

    assert "about ownership" in run.calls(key="mandates/2/lead")[0].request.prompt
    prompt = run.calls(key="paper/1/hybrid")[0].request.prompt
    assert second.fields["mandates"]["hybrid"]["mandate"] in prompt
    assert first.fields["mandates"]["hybrid"]["mandate"] not in prompt
    assert "about ownership" not in prompt


async def test_three_seats_debate_three_cases_when_the_user_drops_one():
    drop = Answer(deselect={"economist": "It overlaps."})
    third = (
        "Emails: Marketing sends two million emails each Monday, and nobody minds an hour's delay."
    )
    brief = "configs/examples/four_position/brief.toml"
    run = await debate("four_position", brief=brief, cases=[third], answers={"mandates": drop})

    assert run.result.status == "complete"
    assert len(run.turns(phase="challenge")) == len(run.turns(phase="defense")) == 6
    assert not run.calls(seat="economist")
    assert list(run.result.verdict.detail["scores"]) == ["Invoices", "Tracking events", "Emails"]
    assert "This rubric is the synthesizer's own" in run.text("synthesis.md")
    assert run.text("synthesis.md").startswith("> **Note:** The debate went on without economist")


async def test_a_pruned_thread_reaches_only_the_synthesis_and_its_reason_every_later_call():
    run = await debate("four_position", answers={"threads": Answer(deselect={"2": "Settled."})})
    [listed] = run.of(ev.Listed, phase="threads")
    [pruned] = listed.pruned

    readers = [call for call in run.calls() if pruned.text in call.request.prompt]
    assert [call.phase for call in readers] == ["synthesis"]
    for call in run.calls():
        assert ("The user's reason: Settled." in call.request.prompt) == (call.seq > listed.seq)


def test_a_defense_is_written_with_all_three_challenges_in_view(run):
    for call in run.calls(phase="defense"):
        received = run.turns(phase="challenge", recipient=call.seat)
        assert sum(turn.text in call.request.prompt for turn in received) == 3


def test_the_synthesis_has_seven_parts_and_the_summary_links_every_file(run):
    assert re.findall(r"^## (\d)\. ", run.text("synthesis.md"), re.M) == list("1234567")
    assert "From the economist's revised rubric." in run.text("synthesis.md")
    summary = run.text("consolidated_analysis.md")
    linked = re.findall(r"\]\((.+?)\)", summary)
    assert {*linked, "consolidated_analysis.md"} == set(run.result.files)
    assert run.result.verdict.detail["summary"] in summary


async def test_a_claim_of_backing_counts_only_with_that_seats_own_words():
    def script(request):
        if speaker(request) == "purist" and "Revised position" in request.shape.sections:
            return fake_reply(request) + " Keep invoices in the table for good."
        if asks_for(request, "recommendations"):
            reply = fields(request)
            said = "Keep invoices in the table for good"
            backers = [{"seat": seat, "said": said} for seat in ("purist", "maximalist")]
            reply["recommendations"][0]["backers"] = backers
            return reply
        return fake_reply(request)

    run = await debate("four_position", script)

    claims = {e.attributed_to: e.verified for e in run.result.evidence if e.attributed_to}
    assert claims == {"purist": True, "maximalist": False}
    text = run.text("synthesis.md")
    assert "Purist: “Keep invoices in the table for good”\n" in text
    assert "Maximalist: “Keep invoices in the table for good” *(not found in its turns)*" in text
    assert len(run.flags("unverified")) == 1


@pytest.mark.parametrize(("gate", "written"), [("mandates", 0), ("threads", 4)])
async def test_a_pause_at_a_gate_writes_what_exists_marked_incomplete(gate, written):
    answers = {"mandates": Answer()} if gate == "threads" else {}
    run = await debate("four_position", gates="pause", answers=answers)

    assert (run.result.status, run.result.gate.id, run.result.verdict) == ("paused", gate, None)
    assert len([path for path in run.files if path.startswith("round1/")]) == written
    assert len(run.result.gate.turns) == (written or 1)
    assert "This debate is incomplete (paused)" in run.text("consolidated_analysis.md")


async def test_too_few_threads_are_sent_back_and_then_stand_with_a_flag():
    def script(request):
        if asks_for(request, "threads"):
            return fields(request, threads=fields(request)["threads"][:3])
        return fake_reply(request)

    run = await debate("four_position", script)

    assert (run.result.status, run.result.usage.calls["redo"]) == ("complete", 1)
    assert run.flags("rule")[0].text.endswith("`threads` has 3 entries, and must have 5 to 8.")


def test_the_synthesizer_is_told_whose_each_mandate_is(run):
    assert '(for Purist)">' in run.calls(phase="synthesis")[0].request.prompt


def test_the_first_answer_is_written_blind_and_reaches_only_the_last_two_steps(run):
    [first], [call] = run.turns(phase="first_answer"), run.calls(phase="first_answer")

    readers = {each.phase for each in run.calls() if first.text in each.request.prompt}
    assert readers == {"examination", "consolidation"}
    assert "46% of writes" in call.request.prompt
    assert "Mandate" not in call.request.prompt
    assert run.turns(phase="tensions")[0].text not in call.request.prompt


def test_the_check_and_the_final_verdict_have_the_documents_and_the_draft(run):
    [draft], [check] = run.turns(phase="synthesis"), run.turns(phase="examination")

    for phase in ("examination", "consolidation"):
        prompt = run.calls(phase=phase)[0].request.prompt
        assert "46% of writes" in prompt
        assert draft.text in prompt
    assert check.text in prompt


async def test_every_file_follows_a_final_verdict_that_overturns_the_draft():
    def script(request):
        if asks_for(request, "amendments"):
            return fields(
                request,
                answer="Keep the table for now, and measure it.",
                confidence="low",
                actions=["Measure the table."],
                for_cases=[{"name": "Invoices", "outcome": "They stay in the table."}],
                amendments=[{"number": 1, "advice": "needs data", "what": "Wait for figures."}],
            )
        if asks_for(request, "recommendations"):
            return fields(request, answer="Move everything to Kafka at once.", confidence="high")
        return fake_reply(request)

    run = await debate("four_position", script)

    assert (run.result.verdict.confidence, run.result.summary) == ("low", "decision.md")
    assert not any("Kafka at once" in run.text(path) for path in FILES)
    for path in ("decision.md", "synthesis.md"):
        for part in ("Keep the table for now", "1. Measure the table.", "They stay in the table."):
            assert part in run.text(path)
    synthesis = run.text("synthesis.md")
    assert "### Do fully\n\nNothing." in synthesis
    assert "### Needs data\n\n- **Wait for figures.**\n  - Amended after the check." in synthesis


async def test_advice_to_avoid_reads_the_right_way_round_and_silence_is_not_consent():
    def script(request):
        if asks_for(request, "recommendations"):
            reply = fields(request)
            backers = [{"seat": "purist", "said": ""}]
            reply["recommendations"][0] |= {"advice": "avoid", "backers": backers}
            return reply
        return fake_reply(request)

    avoid = (await debate("four_position", script)).text("synthesis.md").partition("### Avoid")[2]

    assert "\n  - Backers, who would avoid it:\n    - Purist" in avoid
    assert "\n  - Opponents, who would do it: none on record\n" in avoid
    assert "\n  - No view on record, and may not have seen it: Maximalist, Hybrid, Eco" in avoid


def inquisitive(request):
    if asks_for(request, "questions"):
        return fields(request, questions=["Is growth planned?", "Who is on call?"])
    return fake_reply(request)


@pytest.mark.parametrize("note", ["", "1: yes, tenfold."])
async def test_the_first_gates_questions_and_any_answer_reach_every_later_call(note):
    run = await debate("four_position", inquisitive, answers={"mandates": Answer(note=note)})
    [opened] = run.of(ev.GateOpened, key="mandates")
    questions = "1. Is growth planned?\n2. Who is on call?"

    assert opened.gate.question.endswith(questions)
    for call in (call for call in run.calls() if call.seq > opened.seq):
        assert questions in call.request.prompt
        assert (note or "The user did not answer. Each is unknown") in call.request.prompt
    asked = "(1) Is growth planned? (2) Who is on call? The reply: “1: yes, tenfold.”"
    assert (asked in run.text("decision.md")) == bool(note)


def test_a_seat_writes_its_defenses_in_one_call_and_each_reaches_one_challenger(run):
    assert sorted(call.seat for call in run.calls(phase="defense")) == sorted(SEATS)
    assert len({turn.text for turn in run.turns(phase="defense")}) == 12
    for turn in run.turns(phase="defense"):
        readers = {c.seat for c in run.calls(phase="rebuttal") if turn.text in c.request.prompt}
        assert readers == {turn.sender, turn.recipient}


async def test_defenses_that_cannot_be_told_apart_are_asked_for_one_by_one():
    def script(request):
        reply = fake_reply(request)
        return reply.replace("## To hybrid", "## Next") if speaker(request) == "purist" else reply

    run = await debate("four_position", script)

    assert len(run.calls(phase="defense", seat="purist")) == 4
    assert len(run.turns(phase="defense")) == 12
    assert not any("## Next" in turn.text for turn in run.turns(phase="defense"))


@pytest.mark.parametrize(("review", "calls"), [(None, 0), (True, 28)])
async def test_the_lead_reviews_turns_only_when_asked(review, calls):
    run = await debate("four_position", review=review)

    assert run.result.usage.calls.get("review", 0) == calls


async def test_the_audit_repeats_the_draft_since_that_is_what_weighed_the_debate():
    run = await debate("four_position", audit=True)

    assert [call.phase for call in run.calls(purpose="audit")] == ["synthesis"]
    assert run.result.audit
