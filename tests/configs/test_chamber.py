import re

import pytest

from runtime.models.spec import DEFAULT_DEBATER, DEFAULT_LEAD
from runtime.models.testing.scripted import ScriptedProvider, fake_reply
from tests.support.debates import asks_for, debate, fields, speaker

FIVE = ["architect", "skeptic", "pragmatist", "innovator", "user_champion"]


@pytest.mark.parametrize(
    ("mode", "turns", "seats", "phases"),
    [
        (None, 16, FIVE, ["opening", "clash", "convergence", "plan"]),
        ("quick", 7, FIVE[1:4], ["opening", "clash", "plan"]),
        ("deep", 22, FIVE, ["opening", "clash", "convergence", "plan", "attack", "revision"]),
    ],
)
async def test_each_round_sees_all_earlier_rounds_whole_and_nothing_of_its_own(
    mode, turns, seats, phases
):
    run = await debate("chamber", mode=mode, max_redos=0)

    assert (run.result.turns, run.result.extra_turns) == (turns, 3)
    taken = list(dict.fromkeys(turn.phase for turn in run.turns()))
    assert taken == ["first_answer", *phases, "examination", "final"]
    assert {turn.sender for turn in run.turns(phase="opening")} == set(seats)
    for call in (call for call in run.calls() if call.phase in phases):
        for turn in run.turns():
            earlier = turn.phase in phases[: phases.index(call.phase)]
            assert (turn.text in call.request.prompt) == earlier
    assert run.turns(phase="final")[0].text in run.text("plan.md")
    assert all(t.text in run.text("transcript.md") for t in run.turns(phase="clash"))


async def test_the_plan_decides_and_gives_numbered_steps():
    run = await debate("chamber", mode="quick")
    plan = run.text("plan.md")

    assert re.findall(r"^## (.*)", plan, re.M) == [
        *("Decision", "Steps", "Rejected ideas", "Open questions", "The seats"),
        "What the check found",
    ]
    assert (
        re.findall(r"^    - (.+?):", plan, re.M)
        == [*("Owner", "Done when", "Rationale", "Risk", "Mitigation")] * 2
    )
    assert run.result.verdict.answer in plan


@pytest.mark.parametrize(
    ("early_stop", "apart", "turns"), [(True, 1, 11), (True, 2, 16), (False, 0, 16)]
)
async def test_an_option_skips_round_three_when_four_of_five_agree(early_stop, apart, turns):
    def script(request):
        if asks_for(request, "weakest"):
            return fields(
                request, backs="skeptic" if speaker(request) in FIVE[:apart] else "innovator"
            )
        return fake_reply(request)

    run = await debate("chamber", script, parameters={"early_stop": early_stop}, max_redos=0)

    assert run.result.turns == turns


async def test_an_attack_needs_a_real_quote():
    def script(request):
        if asks_for(request, "weakest") and speaker(request) == "innovator":
            return fields(request, quote="words that nobody here wrote")
        return fake_reply(request)

    run = await debate("chamber", script, mode="quick", max_redos=0)

    flagged = {flag.seat for flag in run.flags("rule") if "no exact quotation" in flag.text}
    assert flagged == {"innovator"}


async def test_debaters_default_to_sonnet_and_the_plan_to_opus(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-a-key")
    providers = {spec: ScriptedProvider() for spec in (DEFAULT_DEBATER, DEFAULT_LEAD)}
    run = await debate("chamber", mode="quick", model=None, providers=providers)

    assert {call.phase: call.model for call in run.calls()} == {
        "first_answer": DEFAULT_LEAD,
        "opening": DEFAULT_DEBATER,
        "clash": DEFAULT_DEBATER,
        "plan": DEFAULT_LEAD,
        "examination": DEFAULT_LEAD,
        "final": DEFAULT_LEAD,
    }


@pytest.mark.parametrize("moved_by", ["", "The skeptic's figures on flaky tests."])
async def test_converging_raises_an_alert_only_when_nobody_says_what_moved_them(moved_by):
    def script(request):
        if asks_for(request, "common_ground"):
            return fields(request, backs="skeptic", moved_by=moved_by)
        if asks_for(request, "backs"):
            return fields(request, backs=speaker(request))
        return fake_reply(request)

    run = await debate("chamber", script, max_redos=0)

    assert bool(run.flags("unsupported_agreement")) == (not moved_by)


async def test_each_seat_begins_at_its_own_proposal():
    def script(request):
        if asks_for(request, "backs"):
            return fields(request, backs="skeptic")
        return fake_reply(request)

    run = await debate("chamber", script, mode="quick", max_redos=0)

    journeys = {s.name: (s.began, s.ended) for s in run.result.seats if s.role == "debater"}
    assert journeys == {seat: (seat, "skeptic") for seat in FIVE[1:4]}


async def test_the_plan_names_no_seat_for_an_idea_that_none_had_and_gives_its_doubts():
    def script(request):
        if asks_for(request, "findings"):
            return fields(
                request,
                rejected=[{"idea": "Buy it", "seat": None, "why": "Dear", "revisit_when": "Never"}],
                dissent=[{"seat": "skeptic", "reason": "It is untested."}],
                confidence="low",
                would_change_if="The trial fails.",
            )
        return fake_reply(request)

    plan = (await debate("chamber", script, mode="quick")).text("plan.md")

    assert "- **Buy it** Dear. Revisit when: Never." in plan
    assert "**Confidence:** low\n\n**Dissent (Skeptic):** It is untested." in plan
    assert "**Would change if:** The trial fails." in plan
