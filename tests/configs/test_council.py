from runtime.models.testing.scripted import ScriptedProvider, fake_reply
from tests.support.debates import asks_for, debate, fields

PREMISE = "That every call is safe to repeat."


def judge(**said):
    return lambda r: fields(r, **said) if asks_for(r, "agreed") else fake_reply(r)


async def test_members_answer_blind_once_and_the_judge_sees_no_names():
    models = {name: ScriptedProvider() for name in ("alpaca", "bison", "condor")}
    seats = dict(zip(("member_a", "member_b", "member_c"), models, strict=True))
    run = await debate("council", providers=models, model="alpaca", seats=seats)
    answers, [ruling] = run.turns(phase="opinions"), run.calls(purpose="turn", seat="judge")

    assert (run.result.turns, run.flags("same_model")) == (4, [])
    for call in run.calls(phase="opinions"):
        assert not any(turn.text in call.request.prompt for turn in answers)
    assert all(turn.text in ruling.request.prompt for turn in answers)
    assert not any(name in ruling.request.prompt for name in (*models, *seats, "Member A"))
    assert "- Member B (bison): " in run.text("council.md")


async def test_the_map_is_typed_and_names_the_members_again():
    sides = [
        {"seats": ["Participant 1", "Participant 2"], "view": "It is."},
        {"seats": ["Participant 3"], "view": "It is not."},
    ]
    script = judge(
        agreed=["Retries need a limit."],
        contradictions=[{"point": "Is a second enough?", "sides": sides, "ruling": "It is not."}],
        only_one=[{"seat": "Participant 3", "point": "Cards are charged.", "holds": "it holds"}],
        missed=["Retries multiply."],
    )
    run = await debate("council", script)
    lone = run.result.verdict.detail["only_one"][0]["seat"]
    title, page = f"Member {lone[-1].upper()}", run.text("council.md")

    assert f"  - {title}: It is not.\n" in page
    assert f"- {title}: Cards are charged. **Judge:** it holds." in page
    assert "## All missed\n\n- Retries multiply." in page
    assert (run.result.printed, run.result.summary) == ("council.md", "decision.md")


async def test_agreement_must_come_with_its_premise():
    silent = await debate("council", judge(all_agree=True, shared_premise=""))
    named = await debate("council", judge(all_agree=True, shared_premise=PREMISE))

    assert "does not name the premise" in silent.flags("rule")[0].text
    assert not named.flags("rule")
    assert f"## What we do not know\n\n- {PREMISE}" in named.text("decision.md")


async def test_a_council_of_one_model_is_flagged():
    [flag] = (await debate("council")).flags("same_model")
    assert flag.alert
