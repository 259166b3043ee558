import json

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runtime.protocols.prompts.parsing import UnreadableReply, read_reply, strip_thinking

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
SCHEMA = {
    "type": "object",
    "properties": {
        "winner": {"enum": ["Option A", "Option D"], "x-label": "Winner"},
        "score": {"type": "integer", "minimum": 0, "maximum": 10},
        "why": {"type": "string", "minLength": 1},
    },
    "required": ["winner", "score"],
}
ANSWER = {"winner": "Option D", "score": 9}
JSON = json.dumps(ANSWER)
EXAMPLE = '{"winner": "Option A", "score": 1}'
PROMPT = f"Reply like this: {EXAMPLE}"


def read_field(field, written):
    schema = {"type": "object", "properties": {"x": field}, "required": ["x"]}
    return read_reply(f'{{"x": {written}}}', schema)["x"]


@pytest.mark.parametrize(
    "reply",
    [
        JSON,
        f"```json\n{JSON}\n```",
        f"Here is my {{final}} verdict, with {{braces: and}} prose:\n{JSON}\nThanks!",
        f"<think>Perhaps {EXAMPLE}?</think>{JSON}",
        f"Perhaps {EXAMPLE}?\n</think>\n\n{JSON}",
        f"\\boxed{{{JSON}}}",
        f"\\boxed{JSON}",
        '$\\boxed{\\{"winner": "Option D", "score": 9\\}}$',
        f'{JSON}\nAgain: {{"score":9,"winner":"Option D"}}',
        f"{json.dumps(SCHEMA)}\n{JSON}",
        '\ufeff{"Winner": "option d.", "score": "9", "extra": [1],}',
        '{"winner": "Option D", "score": 9.0, "score": 9.0, "why": null}',
    ],
)
def test_one_object_is_accepted_however_it_is_wrapped(reply):
    assert read_reply(reply, SCHEMA, PROMPT) == ANSWER


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("", "empty"),
        ("null", "empty"),
        (f"<think>It is {JSON}", "empty"),
        ("I cannot help with that.", "no JSON object"),
        ("Option A is not recommended; no failures found. winner: Option D", "no JSON object"),
        ("{}", "`winner` is missing. `score` is missing."),
        ('{"winner": "Option B", "score": "N/A"}', '"Option A", "Option D".*0 to 10.*"N/A"'),
        ('{"winner": "not Option A", "score": 1}', "must be one of"),
        (f"{EXAMPLE}\n{JSON}", "two different"),
        (f"{EXAMPLE}\nBut really, Option D wins.", "repeats the example"),
        (f"{EXAMPLE}\n{{'winner': 'Option D', 'score': 9}}", "not valid"),
        (f'{EXAMPLE}\n{{"winner": "Option D", "sco', "cut off"),
        (f'{{"draft": {JSON}, "winner": ', "cut off"),
        (f'{{"draft": {JSON}, oops}}', "not valid"),
        (f"{{draft: {JSON}, final: ", "cut off"),
        (json.dumps(SCHEMA), "repeats the schema"),
        (json.dumps(SCHEMA["properties"]), "must be one of"),
        ('{"winner": "Option D", "score": NaN}', "NaN"),
        ('{"winner": "Option D", "score": 1, "score": true}', "twice"),
        ('{"winner": "Option D", "Winner": "Option A", "score": 1}', "twice"),
        pytest.param('{"score": ' + "9" * 5000 + "}", "too large", id="long number"),
        pytest.param('{"a":' + "[" * 100_000, "nested", id="deep"),
    ],
)
def test_anything_doubtful_is_asked_for_again_with_the_reason(reply, reason):
    with pytest.raises(UnreadableReply, match=reason):
        read_reply(reply, SCHEMA, PROMPT)


def test_an_answer_may_equal_the_example_unless_it_keeps_a_placeholder():
    assert read_reply(f"```json\n{EXAMPLE}\n```", SCHEMA, PROMPT) == json.loads(EXAMPLE)
    example = '{"winner": "Option A", "score": 1, "why": "<your reason>"}'
    with pytest.raises(UnreadableReply, match="repeats the example"):
        read_reply(example, SCHEMA, f"Like {example}")


NULLABLE = {"anyOf": [{"type": "number"}, {"type": "null"}]}
PAIR = {"type": "array", "prefixItems": [{"const": "a"}], "items": {"type": "integer"}}


@pytest.mark.parametrize(
    ("field", "written", "value"),
    [
        ({"enum": ["high", "low"]}, '"**High**"', "high"),
        ({"enum": ["needs_data"]}, '"Needs data"', "needs_data"),
        ({"enum": ["a", "A"]}, '"A"', "A"),
        ({"enum": ["3.1", "3.10"]}, "3.10", "3.10"),
        ({"type": "string"}, "3.10", "3.10"),
        ({"type": "string"}, '"a\nb \\ud800 \ud800"', "a\nb \ufffd \ufffd"),
        ({"type": "string"}, '"<think>x</think>{\\"a\\": 1,}"', '<think>x</think>{"a": 1,}'),
        ({"type": "string"}, '"ends in </think>{ here"', "ends in </think>{ here"),
        ({"type": "boolean"}, '"No"', False),
        ({"type": "integer"}, '"1,000"', 1000),
        ({"type": "number", "maximum": 0.1}, "0.1", 0.1),
        (NULLABLE, "null", None),
        (NULLABLE, '"-2.5"', -2.5),
        (PAIR, '["A", "2"]', ["a", 2]),
        ({}, '{"k": [1.5]}', {"k": [1.5]}),
    ],
)
def test_a_value_with_one_reading_is_coerced(field, written, value):
    assert repr(read_field(field, written)) == repr(value)


@pytest.mark.parametrize(
    ("field", "written"),
    [
        ({"type": "integer"}, "true"),
        ({"type": "integer"}, "2.5"),
        ({"type": "integer"}, '"7/10"'),
        ({"type": "integer"}, "1e999999999"),
        ({"type": "integer", "minimum": 1}, "0"),
        ({"type": "number", "maximum": 1}, '"80%"'),
        ({"type": "boolean"}, '"maybe"'),
        ({"type": "boolean"}, "null"),
        ({"type": "string"}, "null"),
        ({"type": "string", "minLength": 1}, '" "'),
        ({"enum": ["C", "Go"]}, '"C++"'),
        ({"enum": [5]}, "-5"),
        ({"enum": ["ab", "AB"]}, '"Ab"'),
        (NULLABLE, '"N/A"'),
        (PAIR, '["b"]'),
        (PAIR, '"a"'),
        (PAIR | {"minItems": 2}, '["a"]'),
        (PAIR | {"maxItems": 1}, '["a", 1]'),
    ],
)
def test_any_other_value_is_refused_by_name(field, written):
    with pytest.raises(UnreadableReply, match="`x"):
        read_field(field, written)


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("<think>a\n```\nb</think>\n\nAnswer.", "Answer."),
        ("<Thinking>a</Thinking><think>b</think>Answer.", "Answer."),
        ("Sure.\n<think>a</think>Answer.", "Sure.\nAnswer."),
        ("Strip `<think>` and `</think>` tags.", None),
        ("Output:\n```\n<think>\na\n</think>\n```", None),
        ("Close it:\n```\n</think>\n```", None),
    ],
)
def test_thinking_is_removed_but_talk_about_it_is_kept(text, kept):
    assert strip_thinking(text) == (kept or text)


answers = st.fixed_dictionaries(
    {
        "winner": st.sampled_from(["Option A", "Option D"]),
        "score": st.integers(0, 10),
        "why": st.lists(
            st.sampled_from([*'{}[]",\\\n é', "</think>", "```", "\\boxed{\\{", JSON])
        ).map(lambda parts: "x" + "".join(parts)),
    }
)
wrappers = st.sampled_from(
    ["%s", "```json\n%s\n```", "So: %s.", "<think>{</think>%s", "\\boxed{%s}"]
)


@seeded
@given(answers, wrappers, st.sampled_from([None, 2]))
def test_a_valid_answer_is_read_back_unchanged(answer, wrapper, indent):
    assert read_reply(wrapper % json.dumps(answer, indent=indent), SCHEMA) == answer


@seeded
@given(answers, st.data())
def test_an_answer_cut_anywhere_is_never_read(answer, data):
    whole = json.dumps({**answer, "notes": ANSWER})
    with pytest.raises(UnreadableReply):
        read_reply(whole[: data.draw(st.integers(0, len(whole) - 1))], SCHEMA)


@seeded
@given(answers, st.integers(0, 60), st.integers(0, 3), st.text('{}[]":,\\-.e19 \ud800', max_size=4))
def test_a_garbled_answer_fits_the_schema_or_is_unreadable(answer, at, lost, noise):
    whole = json.dumps(answer)
    try:
        value = read_reply(whole[:at] + noise + whole[at + lost :], SCHEMA)
    except UnreadableReply as reason:
        str(reason).encode()
    else:
        jsonschema.Draft202012Validator(SCHEMA).validate(value)
        json.dumps(value, ensure_ascii=False).encode()
