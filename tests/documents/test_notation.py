import pytest

from runtime.documents.notation import lowered, numeral, raised, struck, table


@pytest.mark.parametrize(
    ("mark", "text", "marked"),
    [
        (raised, "-12 ", "⁻¹² "),
        (raised, "1,2", "^(1,2)"),
        (raised, "th", "th"),
        (raised, "[3]", "[3]"),
        (raised, " ", " "),
        (lowered, "2", "₂"),
        (lowered, "max", "_(max)"),
        (struck, " not ", " ~~not~~ "),
        (struck, "one\n\ntwo", "~~one~~\n\n~~two~~"),
    ],
)
def test_a_mark_hugs_its_text(mark, text, marked):
    assert mark(text) == marked


def test_a_table_keeps_each_cell_in_its_column():
    rows = [["a"], ["", " "], ["1|2", "x\n\ny"]]
    assert table(rows) == "| a |  |\n| --- | --- |\n| 1\\|2 | x <br> y |"


@pytest.mark.parametrize(
    ("number", "kind", "text"),
    [(28, "a", "ab"), (28, "upperLetter", "BB"), (1994, "lower-roman", "mcmxciv"), (0, "I", "0")],
)
def test_an_item_is_numbered_as_its_program_would(number, kind, text):
    assert numeral(number, kind) == text


def test_one_column_is_only_text():
    assert table([["One"], ["Two"]]) == "One\n\nTwo"
