import json

import pytest

from runtime.journal import events as ev
from runtime.models.registry import PROVIDERS, Kind
from runtime.models.testing.scripted import ScriptedProvider, fake_reply
from runtime.settings import Price
from runtime.values.gates import Answer
from tests.support.cli import moot_here
from tests.support.debates import asks_for, debate, fields

QUESTION = "What should run our jobs?"
OPTIONS = {"options": ["Postgres", "Redis | Valkey", "SQS"]}
WEIGHTS = {"Safety": 5, "Speed": 2, "Price": 1}


def judging(*rows, ruled_out=()):
    """Each row has a criterion's scores, in the order of the options."""

    def cells(row):
        cell = {"evidence": "It was measured | twice."}
        return {f"champion_{x}": cell | {"score": n} for x, n in zip("abc", row, strict=False)}

    def script(request):
        if asks_for(request, "options"):
            listed = [{"name": n, "meaning": "We would run it."} for n in OPTIONS["options"]]
            return {"options": listed}
        if asks_for(request, "criteria"):
            told = {"why": "The user says so.", "scale": "More of it is better."}
            return {"criteria": [told | {"name": n, "weight": w} for n, w in WEIGHTS.items()]}
        if asks_for(request, "scores"):
            return {
                "scores": {f"criterion_{n}": cells(row) for n, row in enumerate(rows, 1)},
                "ruled_out": [{"seat": f"champion_{x}", "reason": "Too late."} for x in ruled_out],
            }
        if asks_for(request, "answer"):
            return fields(request, confidence="high", answer="Whatever the sums say, pick SQS.")
        return fake_reply(request)

    return script


async def choose(script, **more):
    given = {"question": QUESTION, "parameters": OPTIONS, "gates": "auto"}
    return await debate("choose", script, **given | more)


async def test_code_adds_up_the_scores_and_names_the_winner():
    run = await choose(judging((5, 2, 3), (2, 5, 4), (4, 4, 3)))
    verdict, table = run.result.verdict, run.text("options.md")
    card = verdict.detail["scorecard"]

    assert (verdict.answer, verdict.confidence, card["runner_up"]) == ("Postgres", "high", "SQS")
    assert "| Criterion | Weight | Postgres | SQS | Redis \\| Valkey |" in table
    assert "| Safety | 5 | **5** It was measured \\| twice. | **3** " in table
    assert "| **Total, of 40** | | **33** | **26** | **24** |" in table
    assert "The winner stays the same if any one weight moves by 1." in table
    assert "## Decision\n\n**Postgres.** " in run.text("decision.md")
    assert "**33**" in run.calls(phase="decision")[0].request.prompt
    assert json.loads(run.text("result.json"))["verdict"]["detail"]["scorecard"] == card


async def test_criteria_are_agreed_first_and_champions_write_blind_then_exchange_dms():
    run = await choose(judging((5, 2, 3), (2, 5, 4), (4, 4, 3)))
    [agreed], cases = run.of(ev.GateAnswered), run.turns(phase="case")

    assert agreed.phase == "criteria"
    assert all(call.seq > agreed.seq for call in run.calls() if call.seat != "lead")
    for call in run.calls(phase="case"):
        assert "Weight 5." in call.request.prompt
        assert not any(turn.text in call.request.prompt for turn in cases)
    assert [len(run.turns(phase=name)) for name in ("challenge", "defense")] == [6, 6]
    assert "## Champion for SQS" in run.text("transcript.md")


async def test_a_close_result_is_said_to_be_close():
    run = await choose(judging((4, 1, 3), (2, 1, 4), (3, 1, 3)))

    assert (run.result.verdict.answer, run.result.verdict.confidence) == ("Postgres", "medium")
    assert "With Speed at 3 instead of 2, SQS would win." in run.text("options.md")
    assert "weighs a little more or less: Safety and Speed." in run.text("decision.md")


async def test_a_tie_has_low_confidence_whatever_the_judge_says():
    run = await choose(judging((4, 1, 4), (3, 1, 3), (2, 1, 2)))

    assert (run.result.verdict.answer, run.result.verdict.confidence) == (
        "Tie: Postgres / SQS",
        "low",
    )
    assert "**Confidence: low.**" in run.text("decision.md")


@pytest.mark.parametrize(("ruled_out", "answer"), [("a", "SQS"), ("abc", "None of these")])
async def test_an_option_that_is_ruled_out_cannot_win(ruled_out, answer):
    run = await choose(judging((5, 2, 3), (2, 5, 4), (4, 4, 3), ruled_out=ruled_out))

    assert run.result.verdict.answer == answer
    assert "Postgres is ruled out: Too late." in run.text("options.md")


async def test_what_the_user_deselects_is_neither_argued_nor_counted():
    answers = {"proposal": Answer(deselect={"1": ""}), "criteria": Answer(deselect={"1": ""})}
    run = await choose(judging((5, 4), (1, 4)), parameters={}, answers=answers)
    card = run.result.verdict.detail["scorecard"]

    assert card["criteria"] == [{"name": "Speed", "weight": 2}, {"name": "Price", "weight": 1}]
    assert [(o["name"], o["total"]) for o in card["options"]] == [
        ("SQS", 12),
        ("Redis | Valkey", 11),
    ]


async def test_a_weight_is_changed_by_having_the_criteria_proposed_again():
    usual = judging((5, 2, 3), (2, 5, 4), (4, 4, 3))

    def script(request):
        reply = usual(request)
        if asks_for(request, "criteria") and "Safety weighs 1." in request.prompt:
            reply["criteria"][0]["weight"] = 1
        return reply

    run = await choose(script, answers={"criteria": Answer(redo=True, note="Safety weighs 1.")})
    assert run.result.verdict.answer == "Redis | Valkey"


async def test_an_audit_compares_the_winners_that_code_finds():
    run = await debate("choose", question=QUESTION, parameters=OPTIONS, gates="auto", audit=True)
    assert run.result.audit.first == run.result.verdict.answer


@pytest.fixture
def moot(monkeypatch, tmp_path):
    row = Kind(
        form="scripted",
        create=lambda spec, context: ScriptedProvider(),
        missing=lambda spec, settings: "",
        needs_model=False,
        plain=lambda spec: True,
        price=Price(0, 0),
    )
    monkeypatch.setitem(PROVIDERS, "scripted", row)
    return lambda *args: moot_here(*args, cwd=tmp_path)


def test_seats_that_the_debate_made_replay_and_fork(moot):
    first = moot("choose", "--model", "scripted", "--yes", "--out", "run", "--json").json
    again = moot(
        "fork",
        "run",
        "--at",
        "challenge",
        "--seat",
        "champion_b=scripted",
        "--out",
        "fork",
        "--json",
    )

    assert again.code == 0, again.err
    assert again.json["seats"] == first["seats"]
    assert [moot("replay", run, "--strict").code for run in ("run", "fork")] == [0, 0]


def test_a_fork_cannot_put_another_option_behind_a_case_already_made(moot):
    named = ("--option", "Rent, then buy", "--option", "Wait")
    moot("choose", "--question", QUESTION, *named, "--model", "scripted", "--yes", "--out", "run")
    forked = moot("fork", "run", "--at", "scoring", "--set", "options=Sell,Wait")

    assert moot("replay", "run", "--strict").code == 0
    assert forked.code == 2
    assert "its seats stand for other items" in forked.err


def test_each_option_flag_is_one_option():
    ran = moot_here("check", "choose", "--option", "Rent, then buy", "--option=-O2")
    assert ran.code == 0, ran.err
    assert "champion_b" in ran.out
    assert "champion_c" not in ran.out


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--option", "A"], "at least 2 options, not 1"),
        (["--option", "Redis", "--option", "redis "], '"redis" is given twice'),
        (["--option", "A", "--option"], "--option needs a value"),
        (["--option", "A", "--option", "B", "--set", "options=C,D"], "not both"),
        (["--optoin", "A"], "--option"),
    ],
)
def test_bad_options_are_refused_before_any_call(flags, cause, tmp_path):
    ran = moot_here("choose", "--question", QUESTION, *flags, cwd=tmp_path)
    assert (ran.code, list(tmp_path.iterdir())) == (2, [])
    assert cause in ran.err


@pytest.mark.parametrize("flags", [["--option", "A", "--option", "B"], ["--set", "options=A,B"]])
def test_options_are_not_debated_against_the_question_of_the_example(flags, moot, tmp_path):
    ran = moot("choose", *flags, "--model", "scripted", "--yes")
    assert (ran.code, list(tmp_path.iterdir())) == (2, [])
    assert "There is no question" in ran.err
