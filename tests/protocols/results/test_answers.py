import pytest

from runtime.protocols.results.answers import Group, canonical, tally


@pytest.mark.parametrize(
    "forms",
    [
        ["1,000", "1000.0", 1000, 1000.0, "**1000**.", "+1e3", "１０００"],
        ["-5", "−5", -5, "(-5.00)"],
        [".5", "0.50", 0.5],
        ["0", "-0.0"],
        ["Yes.", "TRUE", True, '"yes"'],
        ["no", "False", False],
        ["Option A", " *option  a*. "],
        ["1,000 users", "1000 Users"],
        [") ] >", ")]>", "`) ] >`", ") ] >."],
        ["[0,1]", "[0, 1]."],
        [["A", 1.0], ("a", "1")],
    ],
)
def test_ways_of_writing_one_answer_are_equal(forms):
    assert len(set(map(canonical, forms))) == 1


def test_different_answers_stay_different():
    answers = [
        *("5", "-5", ".5", "50", "5%", "$5", "1,5", "15", "10²", "102", "1", "yes", "0", "no"),
        *("Option A", "Option D", "C", "C++", "C#", "A", "A-", "?", "*", "not yes"),
        *("1" * 40, "1" * 39 + "2", "1e999999999"),
        *(") ] >", ">", "] >", "} )", "}", "( )", "[ ]", "(0, 1)", "[0, 1]", "[0, 1)", "5!"),
        *("x", "!x", "x*", "_x", "x()", "x[]", "5'", '5"'),
    ]
    assert len(set(map(canonical, answers))) == len(answers)


def test_groups_are_largest_first_and_keep_the_first_spelling():
    count = tally({"a": "7", "b": "1,000", "c": 1000, "d": "8"})
    assert count.groups == (Group("1,000", ("b", "c")), Group("7", ("a",)), Group("8", ("d",)))
    assert (count.winner, count.top, count.total) == ("1,000", 2, 4)
    assert not count.tied
    assert not count.unanimous


@pytest.mark.parametrize(
    ("answers", "sizes"),
    [
        (["A", "a)", "**A.** Postgres", "Option A: Postgres", "postgres", "A (Postgres)"], [6]),
        (["(A) Postgres", "(A) MySQL", "A"], [1, 1, 1]),
        (["A", "(A) or (B)", "(A) is wrong", "a cache", "A-"], [1] * 5),
        (["J. Smith", "J. Doe"], [1, 1]),
    ],
)
def test_a_letter_and_its_words_are_one_answer_unless_they_conflict(answers, sizes):
    count = tally({str(seat): answer for seat, answer in enumerate(answers)})
    assert [len(group.seats) for group in count.groups] == sizes


def test_a_tie_has_no_winner():
    count = tally({"a": "Option A", "b": "Option D"})
    assert count.tied
    assert count.winner is None


def test_a_missing_answer_is_no_vote():
    count = tally({"a": None, "b": " "})
    assert (count.winner, count.top, count.total) == (None, 0, 0)
    assert not count.tied
    assert not count.unanimous


def test_false_is_a_vote():
    count = tally({"a": False, "b": "No."})
    assert count.unanimous
    assert count.total == 2
