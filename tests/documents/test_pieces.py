import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runtime.documents.pieces import split
from runtime.values.text import estimate_tokens


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text("ab .\n。語é🙂", max_size=200), st.integers(1, 40))
def test_pieces_lose_nothing_and_fit(text, limit):
    pieces = split(text, limit)
    assert "".join(pieces) == text
    assert all(piece and (estimate_tokens(piece) <= limit or len(piece) == 1) for piece in pieces)


@pytest.mark.parametrize("size", range(1, 30))
def test_text_that_just_fits_is_one_piece(size):
    assert split("a" * size, estimate_tokens("a" * size)) == ["a" * size]


@pytest.mark.parametrize(
    ("first", "rest"),
    [
        ("One two three.\n\n", "Four.\nFive six. Seven eight nine"),
        ("One two three.\n", "Four. Five six seven eight nine"),
        ("One two three. ", "Four five six seven eight nine"),
        ("one two three four five six seven ", "eight nine"),
        ("移行します。", "来年の春までに"),
    ],
)
def test_the_largest_boundary_in_reach_is_chosen(first, rest):
    limit = 10 if first.isascii() else 14
    assert split(first + rest, limit) == [first, rest]


def test_a_limit_below_one_token_is_a_bug():
    with pytest.raises(ValueError, match="at least 1"):
        split("text", 0)
