"""Items from several speakers, and turns that answer them, in a protocol without findings."""

import pytest

from runtime.protocols.language.loading import load_inline, locate
from runtime.values.errors import InputError
from runtime.values.gates import Answer
from tests.support.debates import asks_for, debate, speaker

RISKS = """
seats = { ann = {}, bob = {} }

[[phases]]
id = "risks"
speakers = "debaters"
prompt = "List the risks."
output.risks = { list = [0, 3] }
items.from = "risks"
items.keep = "item != 'none'"
items.text = "{{ id }} by {{ turn.author }}: {{ item }}"
gate = { kind = "select", question = "Which?" }

[[phases]]
id = "rating"
speakers = "synthesizer"
sees = ["risks"]
prompt = "Rate each."
output.fatal = { each = "items:risks", type = "bool" }

[verdict]
from = "rating"
fails = "true in rating.fatal.values()"
"""


@pytest.mark.parametrize("fatal", [False, True])
async def test_ids_stay_as_they_were_when_other_items_are_left_out(fatal):
    def script(request):
        if asks_for(request, "risks"):
            return {"risks": ["none", "fire"] if speaker(request) == "ann" else ["flood", "theft"]}
        return {"fatal": {"ann-2": False, "bob-2": fatal}}

    answers = {"risks": Answer(deselect={"bob-1": ""})}
    run = await debate(RISKS, script, question="Ship?", gates="pause", answers=answers)
    [rating] = run.calls(phase="rating")

    assert rating.request.json_schema["properties"]["fatal"]["required"] == ["ann-2", "bob-2"]
    assert "bob-2 by bob: theft" in rating.request.prompt
    assert run.result.verdict.fails is fatal


@pytest.mark.parametrize(
    ("source", "old", "new", "cause"),
    [
        (RISKS, "items:risks", "risks", 'write "seat" or "case"'),
        (RISKS, "items:risks", "items:rating", "does not come before"),
        (RISKS, 'sees = ["risks"]', "", "would see no items"),
        (RISKS, "item != ", "itme != ", 'unknown name "itme"'),
        (RISKS, "true in rating.", "true in ratings.", "verdict.fails"),
        (None, '"agree", "refute", "doubt"', '"yes", "no"', "need the field stance"),
        (None, 'answers = "defence"', 'answers = "blind"', "findings.answers"),
    ],
)
def test_a_mistake_is_named_when_the_file_is_loaded(source, old, new, cause):
    with pytest.raises(InputError, match=cause):
        load_inline((source or locate("review").read_text()).replace(old, new))
