"""Whatever path a model takes through a grammar, the reply is valid."""

import json
import random
import re
from functools import cache

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runtime.models.providers.local.gbnf import Rules, number
from runtime.models.providers.local.grammar import grammar_for
from runtime.models.providers.local.prose import has_foreign_letters, mend, quotations
from runtime.values.calls import Shape
from runtime.values.text import Text

PAPER = Text(
    "## Claim\n\nThe queue lost 3.5% of its jobs in May. No.\n"
    '- Ops have long called it "the shredder".\n- We keep a C:\\logs copy\nof every message.\n\n'
    "A rewrite would take two engineers nine weeks, e.g. the whole summer."
)

_ATOM = re.compile(r'("[^"]*"|\[[^\]]*\]|\w+|[()|])(\?|\{0,\d+\})?')


def parse(grammar):
    """Each rule as alternatives, each a list of (atom, most repeats or None for exactly one)."""

    def alternatives(atoms):
        found = [[]]
        for atom, repeat in atoms:
            if atom == ")":
                break
            if atom == "|":
                found.append([])
                continue
            most = None if not repeat else 1 if repeat == "?" else int(repeat[3:-1])
            found[-1].append((alternatives(atoms) if atom == "(" else atom, most))
        return found

    lines = (line.split(" ::= ", 1) for line in grammar.removesuffix("\n").split("\n"))
    return {name: alternatives(iter(_ATOM.findall(body))) for name, body in lines}


@cache
def characters(atom):
    if atom[0] == '"':
        return [re.sub(r"\\x..|\\n", lambda m: m[0].encode().decode("unicode_escape"), atom[1:-1])]
    return re.findall(atom, "".join(map(chr, [*range(256), *range(0x2000, 0x2030), 0x3000])))


def walks(grammar, count=6):
    """Replies from a terse writer, one who never stops by choice, and ones in between."""
    rules = parse(grammar)
    for seed in range(count):
        rng, text, stack = random.Random(seed), [], ["root"]
        while stack:
            atom = stack.pop()
            if isinstance(atom, str) and atom[0] in '"[':
                text.append(rng.choice(characters(atom)))
                continue
            options = rules[atom] if isinstance(atom, str) else atom
            habit = options[min(seed, len(options) - 1)] if seed < 2 else rng.choice(options)
            for part, most in reversed(habit if rng.random() < 0.97 else rng.choice(options)):
                stack += [part] * (1 if most is None else rng.randint(0, min(most, 4)))
        yield mend("".join(text))


def language(rules, atom="root"):
    if atom[0] in '"[':
        return set(characters(atom))
    found = set()
    for option in rules[atom]:
        texts = {""}
        for part, _ in option:
            tails = language(rules, part)
            texts = {text + tail for text in texts for tail in tails}
        found |= texts
    return found


@settings(derandomize=True, deadline=None, max_examples=80)
@given(
    low=st.integers(0, 80),
    high=st.integers(30, 120),
    sections=st.sampled_from([(), ("Claim",), ("Claim", "The best objection", "What to do")]),
    quoting=st.booleans(),
    asking=st.booleans(),
)
def test_every_turn_has_its_shape(low, high, sections, quoting, asking):
    high = max(low, high)
    shape = Shape((low, high), sections, (PAPER,) * quoting, asking)
    for text in walks(grammar_for(shape, None, 2000)):
        assert low <= len(text.split()) <= high
        assert re.findall(r"^## (.*)\n\n[^#\s]", text, re.MULTILINE) == list(sections)
        assert text[-1] in ("?" if asking else ".?")
        assert len(re.findall('["“”]', text)) == 2 * quoting
        assert not quoting or text.split('"')[1] in PAPER


def test_a_range_too_small_for_the_shape_gives_way_to_it():
    for text in walks(grammar_for(Shape((1, 2), ("A", "B"), (PAPER,), True), None, 2000)):
        assert re.fullmatch(r'## A\n\n".+"\n\n.+\n\n## B\n\n.+\?', text, re.DOTALL)


def test_few_tokens_mean_few_words():
    for text in walks(grammar_for(Shape((25, 2000)), None, 60), 20):
        assert 25 <= len(text.split()) <= 30


def test_quotations_are_whole_sentences_without_markup_or_quotation_marks():
    assert quotations([PAPER]) == [
        "The queue lost 3.5% of its jobs in May.",
        "We keep a C:\\logs copy\nof every message.",
        "A rewrite would take two engineers nine weeks, e.g. the whole summer.",
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a b c d e f g, h i j k l m", ["a b c d e f g", "h i j k l m"]),
        ("a b c d e f g h i j k", ["a b c d e f g h"]),
        ("Too short.", ["Too short."]),
        ("## Only a heading", []),
    ],
)
def test_quotations_fall_back_to_clauses_and_then_to_runs(text, expected):
    assert quotations([text], longest=8) == expected


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(-1200, 1200), st.integers(0, 1200), st.sampled_from([0, 2]))
def test_a_number_rule_matches_exactly_its_range(low, span, places):
    rules = Rules()
    grammar = rules.render(number(rules, low, low + span, places))
    expected = {f"{n / 10**places:.{places}f}" for n in range(low, low + span + 1)}
    assert language(parse(grammar)) == expected


def record(**fields):
    return {"type": "object", "properties": fields, "required": list(fields)}


STRING = {"type": "string"}
SCHEMAS = st.recursive(
    st.sampled_from(
        [
            STRING,
            {"type": "boolean"},
            {"type": "integer"},
            {"type": "integer", "minimum": -3, "exclusiveMaximum": 12},
            {"type": "number", "minimum": 0, "maximum": 1},
            {"type": "number", "exclusiveMinimum": 0.001, "maximum": 0.002},
            {"type": ["integer", "null"], "maximum": -7},
            {"enum": ['say "no"', "a\\b\n", "é", 3, None]},
            {"const": {"seat": ["a"]}},
        ]
    ),
    lambda inner: st.one_of(
        st.builds(record, first=inner, second=inner),
        inner.map(lambda s: {"anyOf": [s, {"type": "null"}]}),
        inner.map(lambda s: {"type": "array", "items": s}),
        inner.map(lambda s: {"type": "array", "items": s, "maxItems": 0}),
        inner.map(lambda s: {"type": "array", "items": s, "minItems": 2, "maxItems": 3}),
        st.lists(inner, min_size=1, max_size=3).map(
            lambda s: {"type": "array", "prefixItems": s, "items": False, "minItems": len(s)}
        ),
    ),
    max_leaves=5,
)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(SCHEMAS)
def test_every_typed_reply_is_valid(schema):
    for text in walks(grammar_for(Shape((10, 60)), schema, 2000)):
        jsonschema.Draft202012Validator(schema).validate(json.loads(text))


def test_strings_share_the_word_allowance():
    schema = record(why=STRING, points={"type": "array", "items": STRING, "minItems": 2})
    for reply in map(json.loads, walks(grammar_for(Shape((1, 45)), schema, 2000), 20)):
        assert len(" ".join([reply["why"], *reply["points"]]).split()) <= 45


def test_a_string_keeps_its_own_word_range_or_is_a_quotation():
    schema = record(label=STRING | {"x-words": [2, 5]}, quote=STRING | {"x-quote": True})
    grammar = grammar_for(Shape(quote_from=(PAPER,)), schema, 2000)
    replies = [json.loads(text) for text in walks(grammar, 40)]
    assert {len(reply["label"].split()) for reply in replies} == {2, 3, 4, 5}
    assert {reply["quote"] for reply in replies} == {"", *quotations([PAPER])}


@pytest.mark.parametrize(
    ("prompt", "foreign"),
    [("Is 3 × 4 “twelve”…?", False), ("¿Migramos mañana?", True), ("移行すべきですか", True)],
)
@pytest.mark.parametrize("schema", [None, {"type": "string"}])
def test_other_scripts_are_allowed_only_when_the_prompt_has_one(prompt, foreign, schema):
    grammar = grammar_for(Shape((1, 5)), schema, 100, foreign=has_foreign_letters(prompt))
    assert (r"\u3041" in grammar) == foreign
