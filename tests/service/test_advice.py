import pytest

from runtime.service.advice import without_flags


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("It needs 1.5 USD. Resume with a higher --budget.", "It needs 1.5 USD."),
        ("No model. `moot doctor` says why. Ask again.", "No model. Ask again."),
        ("notes --old.pdf has no text. Scan it.", "notes --old.pdf has no text. Scan it."),
    ],
)
def test_advice_about_flags_is_left_out_and_the_cause_never_is(message, shown):
    assert without_flags(message) == shown
