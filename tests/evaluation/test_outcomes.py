import pytest

from runtime.evaluation.outcomes import read_answer
from runtime.protocols.results.answers import canonical

YES_NO = ("yes", "no")


@pytest.mark.parametrize(
    ("given", "known", "choices", "grade"),
    [
        ("1,000", "1000", (), "right"),
        ("1000.0", "1,000", (), "right"),
        ("$1,000.00 a year", "1000", (), "right"),
        ("18", "$18", (), "right"),
        ("-5", "5", (), "wrong"),
        ("about −$5", "5", (), "wrong"),
        ("5", "-5", (), "wrong"),
        ("5 or 6", "5", (), "unreadable"),
        ("5/6", "5", (), "unreadable"),
        ("many", "5", (), "unreadable"),
        ("Yes, it is.", "true", YES_NO, "right"),
        ("no", "true", YES_NO, "wrong"),
        ("no idea", "false", YES_NO, "unreadable"),
        ("PARIS.", "Paris", (), "right"),
        ("not Paris", "Paris", (), "wrong"),
        ("", "Paris", (), "unreadable"),
    ],
)
def test_grading(given, known, choices, grade):
    assert {None: "unreadable", canonical(known): "right"}.get(
        read_answer(given, known, choices), "wrong"
    ) == grade
