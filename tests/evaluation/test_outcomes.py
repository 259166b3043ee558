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


DAYS = "Which day follows Monday? (A) Sunday (B) Tuesday (C) Friday (D) Saturday"


@pytest.mark.parametrize(
    ("question", "known", "right", "wrong"),
    [
        (
            DAYS,
            "(B)",
            ["(B) Tuesday", "B", "Option B", "Tuesday"],
            ["(B) Friday", "(B) or (C)", "C"],
        ),
        (DAYS, "Tuesday", ["(B)", "b. Tuesday"], ["(A) Tuesday", "Sunday"]),
        ("Pick one:\nA. 10\nB. 12", "B", ["12", "B) 12"], ["10"]),
        ("Which?", "(B)", ["(B) Tuesday"], ["(C)", "(B) is wrong"]),
        ("Who?", "J. Smith", ["j. smith"], ["J. Doe", "J"]),
        ("Close the brackets: < [ (", ") ] >", [")]>", ") ] >."], [">", "] >", ") >"]),
        ("Close the brackets: ( {", "} )", ["})"], ["}", ") }"]),
    ],
)
def test_one_answer_is_never_taken_for_another(question, known, right, wrong):
    graded = [a for a in right + wrong if read_answer(a, known, (), question) == canonical(known)]
    assert graded == right
