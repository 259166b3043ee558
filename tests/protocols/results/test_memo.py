import re
from decimal import Decimal

import pytest

from runtime.models.testing.scripted import fake_reply
from runtime.protocols.language.loading import bundled
from runtime.protocols.results.memo import Reason, memo_of
from runtime.protocols.results.record import Record
from runtime.values.errors import InputError
from runtime.values.gates import Answer
from tests.support.debates import asks_for, debate, fields

OWN = """
[seats.pro]
[[phases]]
id = "case"
speakers = "pro"
prompt = "Argue."
[[phases]]
id = "ruling"
speakers = "synthesizer"
sees = "case"
prompt = "Rule."
output = { answer = {}, because = {}, costs = {} }
[verdict]
from = "ruling"
"""


def costs(*amounts):
    return [
        {"item": "Work", "basis": "An allowance", "amount": amount, "estimated": index == 0}
        for index, amount in enumerate(amounts)
    ]


async def with_memo(answers=None, **parts):
    def script(request):
        return fields(request, **parts) if asks_for(request, "changed") else fake_reply(request)

    return await debate("four_position", script, answers=answers or {})


async def own(tmp_path, more=""):
    (tmp_path / "own.toml").write_text(OWN + more)
    return await debate(str(tmp_path / "own.toml"), question="Shall we?")


@pytest.mark.parametrize("name", bundled())
async def test_every_protocol_leads_with_a_dated_memo_that_names_no_seat(name):
    run = await debate(name, gates="auto")
    memo = run.text("decision.md")

    assert run.result.summary == "decision.md"
    assert "## Decision" in memo
    assert ("## Why" in memo) != run.result.verdict.detail.get("tie", False)
    assert not any(seat.title in memo for seat in run.result.seats)
    [date] = re.findall(r"\d{4}-\d\d-\d\d", memo)
    assert all(f"Today is {date}." in call.request.system for call in run.calls())


async def test_a_full_memo_has_every_part_in_order():
    run = await with_memo(unknowns=[{"unknown": "The load", "check": "Measure it"}])

    assert re.findall(r"^## (.*)", run.text("decision.md"), re.M) == [
        *("Decision", "Why", "What to do", "Against", "What we do not know"),
        *("What would reverse it", "What the debate changed", "Inputs"),
    ]


@pytest.mark.parametrize(
    ("limit", "row"),
    [
        (1500, "| **Total** | Leaves 299.7† of the 1,500 allowed | **1,200.3†** |"),
        (900, "| **Total** | **300.3† over** the 900 allowed | **1,200.3†** |"),
        (None, "| **Total** | | **1,200.3†** |"),
    ],
)
async def test_code_sums_the_costs_and_sets_them_against_the_limit(limit, row):
    run = await with_memo(costs=costs(1200.0, 0.1, 0.2), cost_limit=limit, cost_unit="hours")

    assert memo_of(Record(run.events)).total == Decimal("1200.3")
    assert "| Work | An allowance | 1,200† |\n| Work | An allowance | 0.1 |" in run.text(
        "decision.md"
    )
    assert row in run.text("decision.md")


async def test_a_figure_with_no_origin_is_marked():
    run = await with_memo(against="It would take 7,345 hours.")

    assert "7,345 hours [untraced]" in run.text("decision.md")


async def test_an_estimate_that_the_debate_dropped_is_marked_but_not_listed_as_an_unknown():
    dropped = {"figure": "7,345 hours to migrate", "basis": "A guess", "check": "Ask"}
    run = await with_memo(changed="It drops 7,345 hours to migrate.", estimates=[dropped])

    memo = run.text("decision.md")
    assert "It drops 7,345 hours† to migrate." in memo
    assert memo.count("7,345") == 1


async def test_inputs_give_the_brief_and_what_the_user_said_at_gates():
    answers = {
        "mandates": Answer(edits={"purist": "Argue for the table."}),
        "threads": Answer(deselect={"2": "Settled."}, note="We hire in May."),
    }
    inputs = (await with_memo(answers)).text("decision.md").partition("## Inputs")[2]

    for part in ("research.md", "four engineers", "for the table.", "Settled.", "We hire in May."):
        assert part in inputs


async def test_a_protocol_that_says_nothing_of_a_memo_gets_one_from_its_verdict(tmp_path):
    run = await own(tmp_path)

    assert re.findall(r"^## (.*)", run.text("decision.md"), re.M) == ["Decision"]
    assert run.result.verdict.answer in run.text("decision.md")


async def test_a_table_maps_fields_to_parts(tmp_path):
    run = await own(tmp_path, '[memo]\nreasons = "turn.because"')

    assert memo_of(Record(run.events)).reasons == (Reason(run.result.verdict.detail["because"]),)


async def test_a_part_of_the_wrong_shape_costs_only_the_memo(tmp_path):
    run = await own(tmp_path, '[memo]\ncosts = "turn.because"')

    assert run.result.summary == "transcript.md"
    assert "memo.costs does not fit" in run.flags("template")[0].text


async def test_a_misspelt_field_is_refused_before_any_call(tmp_path):
    with pytest.raises(InputError, match=r"memo\.reasons: unknown turn field"):
        await own(tmp_path, '[memo]\nreasons = "turn.becaus"')


async def test_a_protocols_own_file_of_that_name_is_kept(tmp_path):
    run = await own(tmp_path, '[[files]]\npath = "decision.md"\ntemplate = "Mine."')

    assert run.text("decision.md") == "Mine.\n"
