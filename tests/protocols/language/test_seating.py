"""A seat for each item, and documents that only some seats get."""

import pytest

from runtime.journal import events as ev
from runtime.models.testing.scripted import ScriptedProvider, fake_reply
from runtime.protocols.language.loading import load_inline
from runtime.values.brief import Document
from runtime.values.calls import Profile, Reply, ToolUse
from runtime.values.errors import InputError
from runtime.values.gates import Answer
from runtime.values.text import EMPTY, Text
from tests.support.debates import asks_for, debate, fields, speaker

PLANS = """
parameters.plans = { default = [], min = 2, max = 3 }
seats.backer = { each = "$plans", each_of = "ideas" }
verdict.from = "ruling"

[[phases]]
id = "ideas"
when = "not params.plans"
speakers = "lead"
prompt = "List plans."
output.plans = { list = [2, 3] }
items.from = "plans"
gate = { kind = "edit", question = "These?" }

[[phases]]
id = "pitch"
speakers = "backer"
sees = "own:ideas"
prompt = "Argue for {{ subject }}."

[[phases]]
id = "attack"
speakers = "backer"
to = "each_opponent"
prompt = "Attack."

[[phases]]
id = "ruling"
speakers = "synthesizer"
sees = ["pitch", "attack"]
prompt = "Rule."
"""

PARTS = """
seats.reader = { each_of = "documents:part*", documents = "shared*", tools = "documents" }
verdict.from = "ruling"

[[phases]]
id = "reading"
speakers = "reader"
sees = "documents"
prompt = "Report."

[[phases]]
id = "ruling"
speakers = "synthesizer"
sees = "reading"
prompt = "Rule."
"""


def proposing(*plans):
    return lambda r: fields(r, plans=plans) if asks_for(r, "plans") else fake_reply(r)


def titles(run):
    return [seat.title for seat in run.result.seats if seat.role == "debater"]


def text_of(request):
    results = (result.text for round in request.rounds for result in round.results)
    return "\n".join([*(f"{b.label}\n{b.body}" for b in request.blocks), *results])


async def test_each_value_of_a_list_gets_a_seat_and_stays_text():
    model = ScriptedProvider()
    given = {"plans": ["Rent, then buy", "{{ 6 * 7 }}"]}
    run = await debate(PLANS, providers={"scripted": model}, question="Which?", parameters=given)

    assert titles(run) == ["Backer for Rent, then buy", "Backer for {{ 6 * 7 }}"]
    pitch = next(r for r in model.requests if speaker(r) == "backer_b")
    assert "Argue for {{ 6 * 7 }}." in text_of(pitch)
    assert run.result.turns == 5


async def test_a_phase_makes_seats_as_its_gate_left_the_items():
    model = ScriptedProvider(proposing("Rent", "Buy"))
    answers = {"ideas": Answer(edits={"2": "Lease"})}
    run = await debate(PLANS, providers={"scripted": model}, question="Which?", answers=answers)

    assert (run.result.status, titles(run)) == ("complete", ["Backer for Rent", "Backer for Lease"])
    assert len(run.turns(phase="attack")) == 2
    [cue] = run.of(ev.Message, kind="cue", phase="pitch", recipient="backer_b")
    assert [item.text for item in cue.items if item.phase == "ideas"] == ["Lease"]
    assert not any("backer_c" in text_of(request) for request in model.requests)


async def test_a_run_resumes_from_any_point_to_the_same_seats_and_requests():
    script = proposing("Rent", "Buy", "Wait")
    whole = await debate(PLANS, script, question="Which?", gates="auto")
    marks = [e.seq for e in whole.events if isinstance(e, ev.GateOpened | ev.Listed | ev.ModelCall)]
    for seq in marks[:5]:
        again = await debate(None, script, lines=whole.lines[:seq], model="scripted", gates="auto")

        assert (titles(again), again.mismatches) == (titles(whole), [])
        assert {t.key: t.text for t in again.turns()} == {t.key: t.text for t in whole.turns()}


async def test_an_item_without_a_seat_is_flagged():
    script = proposing("Rent", "Buy", "Wait", "Swap")
    run = await debate(PLANS, script, question="Which?", gates="auto")

    assert (run.result.status, len(titles(run))) == ("degraded", 3)
    assert "No seat was left for 1 of the items" in run.flags("missing")[0].text


def test_seats_for_items_take_the_listed_models_in_turn():
    two = PLANS.replace('each_of = "ideas"', 'each_of = "ideas", count = 2, model = ["x", "y"]')
    seats = load_inline(two, values={"plans": "Rent,Buy"}).seats.values()

    assert [(seat.title, *seat.model) for seat in seats] == [
        ("Backer A for Rent", "x"),
        ("Backer B for Rent", "y"),
        ("Backer A for Buy", "x"),
        ("Backer B for Buy", "y"),
    ]


@pytest.mark.parametrize(
    ("old", "new", "plans", "cause"),
    [
        ("", "", "Rent", "at least 2 plans, not 1"),
        ("", "", "a,b,c,d", "at most 3 plans, not 4"),
        ("", "", "Rent  it,rent it", '"rent it" is given twice'),
        ('of = "ideas"', 'of = "idea"', "", 'unknown phase "idea"'),
        ('of = "ideas"', 'of = "pitch"', "", "needs items from a field with list"),
        ('"lead"', '"backer_a"', "", 'not made until after "ideas"'),
        ('"Attack."', '"Attack."\nrounds = 2\nrepeat_from = "ideas"', "", "cannot be repeated"),
        ("list = [2, 3]", "list = [2, 40]", "", "limit of 32"),
    ],
)
def test_refusals(old, new, plans, cause):
    with pytest.raises(InputError, match=cause):
        load_inline(PLANS.replace(old, new), values={"plans": plans})


def parts(filler=0):
    said = {"part[1].md": "The heron nests by the weir.", "part2.md": "The otter hides its kits."}
    documents = [Document(n, Text(f"{t}\n\n" + "Reeds grow. " * filler)) for n, t in said.items()]
    return (*documents, Document("shared.md", Text("The river floods in March.")))


def asking(request):
    """The first reader asks each tool for both parts. A digest keeps its document's first line."""
    if speaker(request) == "lead":
        return next(b.body for b in request.blocks if b.label.startswith("document"))[:40]
    if speaker(request) == "reader_a" and request.tools and not request.rounds:
        uses = (
            ToolUse("1", "search_documents", {"query": "nests hides"}),
            ToolUse("2", "read_document", {"name": "part2.md"}),
        )
        return Reply(EMPTY, "tools", tool_uses=uses)
    return fake_reply(request)


@pytest.mark.parametrize(
    ("filler", "tools", "way"),
    [(0, True, "document"), (3000, True, "digest"), (3000, False, "passages")],
)
async def test_no_seat_reaches_another_s_document_by_prompt_tool_or_digest(filler, tools, way):
    model = ScriptedProvider(asking, profile=Profile(context=32_000, max_output=4000, tools=tools))
    question = "What nests or hides here?"
    run = await debate(
        PARTS, providers={"scripted": model}, question=question, documents=parts(filler)
    )
    read = "\n".join(text_of(r) for r in model.requests if speaker(r) == "reader_a")

    assert titles(run) == ["Reader for part[1].md", "Reader for part2.md"]
    assert f"\n{way} name=" in read
    assert "heron" in read
    assert "floods" in read
    assert "otter" not in read
    if way == "digest":
        found, refused = sorted(run.of(ev.ToolCall), key=lambda call: call.key)
        assert "heron" in found.result.text
        assert refused.result.failed


async def test_a_seat_s_own_documents_are_its_only_sources():
    said = 'In part[1].md, it says "The heron nests by the weir".'
    run = await debate(PARTS, lambda _: said, question="What lives here?", documents=parts())

    verified = {each.seat: each.verified for each in run.result.evidence}
    assert (verified["reader_a"], verified.get("reader_b", False)) == (True, False)


@pytest.mark.parametrize("judge_reads", [False, True])
async def test_a_part_that_fits_is_read_whole_however_large_they_all_are(judge_reads):
    protocol = PARTS.replace('"reading"\nprompt', '["reading", "documents"]\nprompt')
    model = ScriptedProvider(profile=Profile(context=32_000, max_output=4000))
    run = await debate(
        protocol if judge_reads else PARTS,
        providers={"scripted": model},
        question="What lives here?",
        documents=parts(1300),
    )

    [cue] = run.of(ev.Message, kind="cue", recipient="reader_b")
    assert [item.id for item in cue.items[1:]] == ["document/part2.md", "document/shared.md"]
    assert bool(run.calls(purpose="digest")) == judge_reads


async def test_a_seat_for_each_document_needs_one():
    with pytest.raises(InputError, match=r'no document whose name matches "part\*"'):
        await debate(PARTS, question="What lives here?", documents=parts()[2:])
