import pytest

from runtime.cli.session.progress_state import ProgressState
from tests.support.debates import debate

PROTOCOL = """
[seats.pro]
[[phases]]
id = "say"
speakers = "debaters"
prompt = "Answer."
[verdict]
from = "say"
answer = "turn.text"
tally = true
"""


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        ("## Claim\n\nWe should **ship** it in `v2.1`. Then rest.", "We should ship it in v2.1."),
        ("**Stance:** Go\n\n- **Why:** It costs less than waiting.", "It costs less than waiting."),
        ("**Answer:** yes", "yes"),
    ],
)
async def test_a_turn_is_told_by_its_first_sentence_without_markup(tmp_path, reply, told):
    (tmp_path / "one.toml").write_text(f"format = 1\n{PROTOCOL}")
    held = await debate(tmp_path / "one.toml", lambda _: reply, question="Ship it?")
    state = ProgressState(held.events[0].setup)
    lines = [line[:2] for line in map(state.read, held.events) if line]
    assert ("  Pro wrote:", told) in lines


async def test_a_skipped_phase_is_told_in_words_that_suit_any_title(tmp_path):
    skipped = '[[phases]]\nid = "rulings"\nspeakers = "debaters"\nprompt = "Rule."\nwhen = false\n'
    (tmp_path / "one.toml").write_text(f"format = 1\n{PROTOCOL}{skipped}")
    held = await debate(tmp_path / "one.toml", question="Ship it?")
    state = ProgressState(held.events[0].setup)
    assert "Rulings: skipped" in [line[0] for line in map(state.read, held.events) if line]
