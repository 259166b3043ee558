from itertools import permutations

import pytest

from runtime.evaluation.outcomes import read_answer
from runtime.protocols.results.answers import canonical, tally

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
        ("5/6", "5", (), "wrong"),
        ("5", "5 kg", ("5", "5 kg"), "wrong"),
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
        ("Which?", "(B) Tuesday", ["B", "Tuesday"], ["C", "(B) Friday"]),
        ("Which? (a) $10 (b) $12", "(b)", ["12", "12 dollars"], ["10", "€12"]),
        (
            "How many?",
            "5",
            ["5 apples", "The answer is **5**", "x = 5", "$5/day", "about 5", "答案是5个", "5 K"],
            [
                *("not 5", "at least 5", "5 or more", "minus 5", "<5", "x > 5", "±5", "- 5"),
                *("5 million users", "5k", "5M", "5万", "5%", "5²", "√5", "5x", "5 + x", "5-5"),
            ],
        ),
        ("How much?", "$1,500,000", ["$1.5 million a year", "1.5M"], ["€1.5 million", "$1.5"]),
        ("How heavy?", "5 kg", ["It weighs 5 kilograms.", "5"], ["5 g", "5 stone"]),
        ("What percentage?", "25", ["25%", "25 percent"], ["0.25%", "2.5"]),
        ("Who?", "J. Smith", ["j. smith"], ["J. Doe", "J"]),
        ("Close the brackets: < [ (", ") ] >", [")]>", ") ] >."], [">", "] >", ") >"]),
        ("Close the brackets: ( {", "} )", ["})"], ["}", ") }"]),
    ],
)
def test_one_answer_is_never_taken_for_another(question, known, right, wrong):
    graded = [a for a in right + wrong if read_answer(a, known, (), question) == canonical(known)]
    assert graded == right


@pytest.mark.parametrize(
    ("one", "other"),
    [
        *[("50%", each) for each in ("50 %", "50.0%", "50 per cent", "0.5", "1/2", "½")],
        *[("$5", each) for each in ("$5.00", "$ 5", "5 dollars", "5 USD", "5", "$\\boxed{5}$")],
        *[("100,000", each) for each in ("1,00,000", "100\u202f000", "100k", "10万", "١٠٠٠٠٠")],
        *[("-$5", "$-5"), ("5.0 kg", "5kg"), ("2½", "2 1/2"), ("5 GB", "5gb"), ("$2bn", "$2,000m")],
        *[("x+1", "x + 1"), ("a,b", "a, b"), ("👍", "👍\ufe0f"), ("Paris\u200b", "Paris")],
        *[("दिल्ली", "दिल्ली।"), ("「東京」", "東京。"), ("İzmir", "izmir"), ("ДА", "да")],
    ],
)
def test_the_tally_and_the_grader_both_take_these_for_one(one, other):
    assert tally({"a": one, "b": other}).unanimous
    assert read_answer(one, other, ()) == canonical(other)
    assert read_answer(other, one, ()) == canonical(one)


@pytest.mark.parametrize(
    "answers",
    [
        ["5", "-5", "5%", "5 million", "5k", "5!", "5½", "5/5", "1,5", "0.5%"],
        ["$5", "€5", "5 kg", "5 g", "5m", "5M", "5 mW", "5 MW", "5 Mb", "5 MB", "5 °C", "5 °F"],
        ["0011", "11", "1990", "1990s", "1 1/2", "11/2", "1/3", "0.333", "[1,200]", "[1200]"],
        ["C", "C++", "C#", ".NET", "NET", "__init__", "init", "Python 3.10", "Python 3.1"],
        ["*", "**", "***", ".", "..", "कि", "की", "B", "Б"],
    ],
)
def test_the_tally_and_the_grader_both_keep_these_apart(answers):
    for one, other in permutations(answers, 2):
        assert tally({"a": one, "b": other}).tied, (one, other)
        assert read_answer(one, other, ()) != canonical(other), (one, other)


def test_a_bare_number_joins_no_unit_when_there_are_two():
    assert len(tally({"a": "$5", "b": "€5", "c": "5"}).groups) == 3
