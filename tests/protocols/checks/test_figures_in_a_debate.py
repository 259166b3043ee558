import json

import pytest

from runtime.models.testing.scripted import ScriptedProvider, fake_reply
from runtime.protocols.language.loading import load
from runtime.values.calls import Profile
from runtime.values.errors import InputError
from runtime.values.gates import Answer
from tests.support.debates import asks_for, debate

PROTOCOL = '''
seats.speaker = {}
verdict.from = "ruling"

[[phases]]
id = "opening"
speakers = "debaters"
prompt = "Open."
checks = ["figures"]
gate = { kind = "note", question = "Anything to add?" }

[[phases]]
id = "ruling"
speakers = "synthesizer"
sees = ["opening"]
prompt = "Rule."
checks = ["figures"]
output.answer = {}

[[phases]]
id = "memo"
speakers = "synthesizer"
sees = ["ruling"]
prompt = "Write the memo."
checks = ["figures"]
output.why = {}

[[files]]
path = "memo.md"
template = """
{{ memo.why | traced(result.figures) }}
{% for each in result.figures | estimates %}
- {{ each.name }}: {{ each.check }}
{% endfor %}
"""
'''
QUESTION = "Should we convert our 140 vans, at 6 hours each?"
TOTAL = {
    "calculations": ["140 vans × 6 hours + 60 hours = 900 hours"],
    "estimates": [{"figure": "60 hours of training", "basis": "a guess", "check": "ask"}],
}


@pytest.fixture
def protocol(tmp_path):
    (tmp_path / "p.toml").write_text(PROTOCOL)
    return tmp_path / "p.toml"


def replying(opening="Yes.", ruling=None, memo=None, redone=None):
    def reply(request):
        if asks_for(request, "answer"):
            return json.dumps(ruling or {"answer": "Yes."})
        if asks_for(request, "why"):
            sent_back = "Your draft was sent back" in request.prompt
            return json.dumps((redone if sent_back else None) or memo or {"why": "It pays."})
        return opening

    return reply


async def test_declared_figures_pass_first_time_and_reach_the_result_and_the_memo(protocol):
    ruling, memo = {"answer": "Convert all 140 vans."}, {"why": "It takes 900 hours."} | TOTAL
    held = await debate(protocol, replying("Do all 140 vans.", ruling, memo), question=QUESTION)
    assert not held.calls(purpose="redo")
    assert not held.result.flags
    assert held.text("memo.md") == "It takes 900 hours†.\n- 60 hours of training: ask\n"
    stored = json.loads(held.text("result.json"))["figures"]
    assert [(each["phase"], each["text"], each["origin"]) for each in stored] == [
        ("ruling", "140 vans", "source"),
        ("memo", "900 hours", "calculation"),
        ("memo", "60 hours", "estimate"),
    ]
    assert stored[0]["source"] == "question"
    assert held.turns(phase="memo")[0].fields == {"why": "It takes 900 hours."}


async def test_a_wrong_sum_goes_back_with_its_declarations_and_can_be_mended(protocol):
    wrong = {"why": "It takes 990 hours.", "calculations": ["140 vans × 6 hours = 990 hours"]}
    mended = {"why": "It takes 900 hours."} | TOTAL
    held = await debate(protocol, replying(memo=wrong, redone=mended), question=QUESTION)
    [redo] = held.calls(purpose="redo")
    assert "It comes to 840, not 990 hours." in redo.request.prompt
    assert "Calculation: 140 vans × 6 hours = 990 hours" in redo.request.prompt
    assert not held.result.flags


async def test_another_seats_figure_goes_back_once_and_is_then_flagged(protocol):
    opening = "It saves 75 hours.\n\nEstimate: 75 hours saved | a guess | time it"
    script = replying(opening, memo={"why": "It saves 75 hours."})
    held = await debate(protocol, script, question=QUESTION)
    assert [call.phase for call in held.calls(purpose="redo")] == ["memo"]
    [flag] = held.result.flags
    assert (flag.kind, flag.phase, "“75 hours”" in flag.text) == ("untraced", "memo", True)
    assert held.text("memo.md") == "It saves 75 hours [untraced].\n"
    assert "Estimate: 75 hours saved" in held.turns(phase="opening")[0].text


async def test_a_judge_reads_what_an_earlier_turn_declared(protocol):
    script = replying(ruling={"answer": "Spend 900 hours."} | TOTAL)
    held = await debate(protocol, script, question=QUESTION)
    prompt = held.calls(phase="memo")[0].request.prompt
    assert "Estimate: 60 hours of training | a guess | ask" in prompt


async def test_what_the_user_says_at_a_gate_is_a_source(protocol):
    script = replying(memo={"why": "The grant is $40,000."})
    answers = {"opening": Answer(note="We have a grant of $40k.")}
    held = await debate(protocol, script, question=QUESTION, answers=answers)
    assert [(f.origin, f.source) for f in held.result.figures] == [("source", "note 1")]


async def test_filler_passes(protocol):
    held = await debate(protocol, fake_reply, question=QUESTION)
    assert (held.result.status, held.result.flags, held.result.figures) == ("complete", (), ())


async def test_a_small_model_is_asked_for_nothing_more_but_is_still_flagged(protocol):
    script = replying(memo={"why": "It saves 75 hours."})
    small = ScriptedProvider(script, profile=Profile(context=8000, max_output=1000, small=True))
    held = await debate(protocol, providers={"scripted": small}, question=QUESTION)
    assert not any(asks_for(call.request, "estimates") for call in held.calls())
    assert not held.calls(purpose="redo")
    assert held.flags("untraced")


def test_a_field_of_the_checks_own_name_is_refused(protocol):
    protocol.write_text(PROTOCOL.replace("output.why", "output.targets = {}\noutput.why"))
    with pytest.raises(InputError, match='figures adds the field "targets" itself'):
        load(protocol)
