import json
import re

import jsonschema
import pytest
import trio
from hypothesis import given, settings
from hypothesis import strategies as st

from runtime.models.provider import ProviderError
from runtime.models.testing.scripted import ScriptedProvider, fake_reply
from runtime.protocols.checks.quotes import Sources, find_quotes
from runtime.text.words import count_words
from runtime.values.calls import Reply, Shape, Usage
from runtime.values.text import Text
from tests.support.calls import ask


class Heard(list):
    content = list.append


async def test_a_script_is_played_in_order_and_then_runs_out():
    whole = Reply(Text("Two"), "length", Usage(1, 2))
    provider = ScriptedProvider([" One\n", whole, ValueError("three")])
    request, heard = ask("Why?"), Heard()
    first = await provider.complete(request, heard)
    assert first == Reply(Text("One"), usage=Usage(request.tokens, 1))
    assert await provider.complete(request, heard) == whole
    with pytest.raises(ValueError, match="three"):
        await provider.complete(request, heard)
    with pytest.raises(ProviderError, match="no line for request 4"):
        await provider.complete(request, heard)
    assert (provider.requests, heard) == ([request] * 4, ["One", "Two"])


async def test_a_function_answers_whether_or_not_it_is_async():
    async def slowly(request):
        await trio.lowlevel.checkpoint()
        return {"asked": request.blocks[0].body}

    for script in (slowly, lambda request: {"asked": request.prompt}):
        reply = await ScriptedProvider(script).complete(ask("Why?"), Heard())
        assert json.loads(reply.text) == {"asked": "Why?"}


async def test_with_no_script_each_request_gets_its_own_steady_reply():
    provider = ScriptedProvider()
    texts = [(await provider.complete(ask(text), Heard())).text for text in "aba"]
    assert texts[0] == texts[2] != texts[1]


SOURCES = [
    "## A long heading of more than eight words, all told\n\nIt costs 4.5% more than we planned.",
    'She said "no". The plan that we all agreed on today is not safe.',
    "[page 1]\n- **Short** one here, sadly",
    fake_reply(ask("x", shape=Shape((90, 99), ("Claim",), (Text("we quote these five words"),)))),
]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    low=st.integers(20, 600),
    slack=st.integers(0, 100),
    sections=st.lists(st.sampled_from(["Claim", "What it costs", "Risks"]), unique=True),
    source=st.sampled_from([None, *SOURCES]),
    question=st.booleans(),
)
def test_prose_has_the_shape_asked_for(low, slack, sections, source, question):
    sources = (Text(source),) if source else ()
    text = fake_reply(ask("x", shape=Shape((low, low + slack), tuple(sections), sources, question)))
    assert low <= count_words(text) <= low + slack
    assert re.findall(r"^## (.+)\n\n[^#]", text, re.MULTILINE) == sections
    assert text.endswith("?") == question
    assert [bool(Sources().locate(q, sources[0])) for q in find_quotes(text)] == [True] * len(
        sources
    )


def record(fields):
    return {"type": "object", "properties": fields, "required": list(fields)}


LEAVES = st.sampled_from(
    [
        {},
        {"type": "string"},
        {"type": "string", "minLength": 200},
        {"type": "string", "minLength": 1, "maxLength": 3},
        {"type": ["null", "boolean"]},
        {"type": "null"},
        {"const": "x"},
        {"enum": ["a", "b"]},
        {"type": "integer", "minimum": 1, "maximum": 2},
        {"type": "integer", "exclusiveMaximum": -5},
        {"type": "integer", "exclusiveMinimum": 5, "multipleOf": 5},
        {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
        {"type": "number", "minimum": 0.25, "maximum": 0.5},
        {"type": "array", "items": {"enum": [1, 2, 3]}, "minItems": 3, "uniqueItems": True},
    ]
)
SCHEMAS = st.recursive(
    LEAVES,
    lambda inner: (
        st.dictionaries(st.sampled_from("abc"), inner).map(record)
        | st.builds(
            lambda s, n: {"type": "array", "items": s, "minItems": n}, inner, st.integers(0, 3)
        )
        | st.lists(inner, min_size=1, max_size=3).map(
            lambda s: {"type": "array", "prefixItems": s, "items": False, "minItems": len(s)}
        )
        | inner.map(lambda s: {"anyOf": [{"type": "null"}, s]})
    ),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(SCHEMAS)
def test_a_typed_reply_fits_its_schema(schema):
    value = json.loads(fake_reply(ask("x", schema=Text(json.dumps(schema)))))
    jsonschema.Draft202012Validator(schema).validate(value)


def test_the_strings_of_a_typed_reply_share_its_words():
    schema = record({"a": {"type": "string"}, "b": {"type": "array", "minItems": 2}})
    value = json.loads(fake_reply(ask("x", schema=Text(json.dumps(schema)), shape=Shape((50, 50)))))
    assert count_words(" ".join([value["a"], *value["b"]])) == 50
