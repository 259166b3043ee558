from typing import Literal

import pytest
from msgspec import Struct

from runtime.text.names import nearest, pick
from runtime.text.structs import convert
from runtime.values.errors import InputError


class Part(Struct):
    size: Literal["small", "large"] = "small"
    count: int = 1
    tags: tuple[str, ...] = ()


class Whole(Struct):
    parts: dict[str, Part]


def test_literals_match_in_any_case_and_one_value_is_a_list():
    data = {"parts": {"a": {"size": "LARGE", "tags": "x"}}}
    assert convert(data, Whole, "f") == Whole({"a": Part("large", tags=("x",))})


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ({"size": "lrage"}, 'f: parts.a.size: unknown value "lrage". Did you mean "large"?'),
        ({"count": True}, "f: parts.a.count: expected a whole number, not true."),
        ({"count": []}, "f: parts.a.count: expected a whole number, not a list."),
        ({"tags": ["x", 2]}, "f: parts.a.tags[1]: expected text in quotes, not 2."),
    ],
)
def test_an_error_gives_the_whole_key(part, message):
    with pytest.raises(InputError) as refusal:
        convert({"parts": {"a": part}}, Whole, "f")
    assert str(refusal.value) == message


def test_a_name_is_picked_in_any_case_and_a_wrong_one_leads_to_the_right_ones():
    assert pick("QUICK", ["deep", "quick"], "mode") == "quick"
    assert nearest("zzz", ["deep", "quick"]) == " Choose from: deep, quick."
    with pytest.raises(InputError, match='Did you mean "quick"'):
        pick("quik", ["deep", "quick"], "mode")
