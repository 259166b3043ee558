import pytest

from runtime.models.testing.scripted import fake_reply
from runtime.protocols.language.instructions import unfilled
from runtime.protocols.language.loading import load_inline
from runtime.values.errors import InputError
from tests.support.cli import moot_here
from tests.support.debates import debate, speaker

PROTOCOL = """
parameters.tone = { default = "calm" }
rules = "Stay {{ params.tone }}."
seats.backer = { each = ["Redis", "{{ 6 * 7 }}"], brief = "BRIEF" }
verdict.from = "ruling"

[[phases]]
id = "pitch"
speakers = "backer"
prompt = "Argue."
review = "It is not {{ params.tone }}."
require = [{ that = "true", otherwise = "Be {{ params.tone }}." }]

[[phases]]
id = "ruling"
speakers = "synthesizer"
sees = "pitch"
prompt = "Rule."
"""


def with_brief(brief):
    return PROTOCOL.replace("BRIEF", brief)


async def test_each_seat_is_sent_its_own_brief_and_a_subject_stays_text():
    def script(request):
        prompts[speaker(request)] = "\n".join(block.body for block in request.blocks)
        return fake_reply(request)

    prompts = {}
    await debate(with_brief("As {{ seat }}, back {{ subject }}."), script, question="Which?")
    assert "As backer_a, back Redis." in prompts["backer_a"]
    assert "As backer_b, back {{ 6 * 7 }}." in prompts["backer_b"]


def test_the_other_instructions_are_filled_in_too():
    protocol = load_inline(with_brief(""), values={"tone": "terse"})
    pitch = protocol.phases[0]
    assert (protocol.rules, pitch.review) == ("Stay terse.", "It is not terse.")
    assert (pitch.require[0].otherwise, unfilled(protocol)) == ("Be terse.", [])


@pytest.mark.parametrize("brief", ["Watch for ${{ secrets.TOKEN }}.", "Never write {% or {{."])
def test_braces_that_are_no_template_stay_with_a_warning(brief, tmp_path):
    (file := tmp_path / "mine.toml").write_text(with_brief(brief))
    assert load_inline(file.read_text()).seats["backer_a"].brief == brief
    ran = moot_here("check", file)
    assert (ran.code, "Warning: seats.backer_a.brief is sent as it is" in ran.out) == (0, True)


def test_a_brief_from_a_parameter_is_never_evaluated():
    protocol = load_inline(with_brief("$tone"), values={"tone": "{{ 6 * 7 }}"})
    assert (protocol.seats["backer_a"].brief, protocol.rules) == (
        "{{ 6 * 7 }}",
        "Stay {{ 6 * 7 }}.",
    )


def test_a_subject_that_comes_later_is_refused():
    later = with_brief("Back {{ subject }}.").replace(
        'each = ["Redis", "{{ 6 * 7 }}"]', 'each_of = "pitch"'
    )
    listing = 'prompt = "List."\noutput.plans = { list = [2, 3] }\nitems.from = "plans"'
    with pytest.raises(InputError, match=r'backer_a\.brief: .* not known until "pitch"'):
        load_inline(later.replace('prompt = "Argue."', listing))
