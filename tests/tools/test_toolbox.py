import json

import jsonschema
import pytest
import trio

from runtime.tools import Tool, Toolbox, describe
from runtime.tools.tool import RESULT_TOKENS
from runtime.values.errors import InputError

SCHEMA = {
    "type": "object",
    "properties": {"n": {"type": "integer"}, "unit": {"enum": ["day", "week"]}},
    "required": ["n"],
    "additionalProperties": False,
}


async def echo(arguments):
    return arguments


def box(run=echo):
    return Toolbox(extra=[Tool("count", "Counts.", SCHEMA, run)])


def test_only_what_is_enabled_is_offered(tmp_path):
    assert Toolbox().specs(False) == ()
    full = Toolbox(tmp_path, {"ok": "true"}, [Tool("count", "Counts.", SCHEMA, echo, "maths")])
    assert [(spec.group, spec.name) for spec in full.specs(True)] == [
        ("documents", "search_documents"),
        ("documents", "read_document"),
        ("files", "list_files"),
        ("files", "search_files"),
        ("files", "read_file"),
        ("checks", "run_check"),
        ("maths", "count"),
    ]


def test_schemas_suit_claude_and_do_not_depend_on_the_project(tmp_path):
    specs = Toolbox(tmp_path, {"a": "true", "b": "true"}).specs(True)
    assert specs == Toolbox(tmp_path.parent, {"b": "false", "a": "false"}).specs(True)
    optional = 0
    for schema in (json.loads(spec.schema) for spec in specs):
        jsonschema.Draft202012Validator.check_schema(schema)
        assert schema["additionalProperties"] is False
        assert all(set(p) <= {"type", "description", "enum"} for p in schema["properties"].values())
        optional += len(schema["properties"]) - len(schema["required"])
    assert optional <= 24


@pytest.mark.parametrize(
    ("tool", "cause"),
    [
        (Tool("two words", "", SCHEMA, echo), "cannot name a tool"),
        (Tool("read_document", "", SCHEMA, echo), "Two tools are named"),
        (Tool("a", "", {"n": "integer"}, echo), '"type": "object"'),
        (Tool("a", "", SCHEMA | {"default": object()}, echo), "not JSON"),
    ],
)
def test_a_tool_that_no_provider_would_take_is_refused_at_once(tool, cause):
    with pytest.raises(InputError, match=cause):
        Toolbox(extra=[tool])


def test_a_root_must_be_a_folder(tmp_path):
    with pytest.raises(InputError, match="gone is not a folder"):
        Toolbox(tmp_path / "gone")


async def test_a_quoted_number_and_a_null_are_forgiven():
    assert (await box().run("count", {"n": "3", "unit": None}, ())).text == '{"n":3}'


@pytest.mark.parametrize(
    ("name", "arguments", "reason"),
    [
        ("cuont", {}, 'Did you mean "count"?'),
        ("read_document", {"name": "a"}, 'There is no tool "read_document"'),
        ("count", {}, '"n" is missing'),
        ("count", {"n": "many"}, "must be of type integer"),
        ("count", {"n": 1, "units": "day"}, 'Did you mean "unit"?'),
        ("count", {"n": 1, "unit": "year"}, "Choose from: day, week"),
        ("count", [1], "must be a JSON object"),
    ],
)
async def test_a_models_mistake_is_a_failed_result_with_the_reason(name, arguments, reason):
    result = await box().run(name, arguments, ())
    assert result.failed
    assert reason in result.text


async def test_an_exception_is_a_failed_result_without_secrets(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "hunter2hunter2")

    async def broken(arguments):
        raise OSError("no login with hunter2hunter2")

    result = await box(broken).run("count", {"n": 1}, ())
    assert result.failed
    assert "no login with [secret removed]" in result.text


async def test_a_slow_tool_is_stopped_and_a_cancelled_call_is_not_a_result(autojump_clock):
    async def hang(arguments):
        await trio.sleep_forever()

    slow = box(hang)
    result = await slow.run("count", {"n": 1}, ())
    assert result.failed
    assert "stopped after 150 seconds" in result.text
    with trio.move_on_after(1) as scope:
        await slow.run("count", {"n": 1}, ())
    assert scope.cancelled_caught


async def test_a_result_is_never_empty_nor_cut_in_silence():
    async def repeat(arguments):
        return "語\ud800 " * arguments["n"]

    assert "nothing" in (await box(repeat).run("count", {"n": 0}, ())).text
    long = await box(repeat).run("count", {"n": 500_000}, ())
    assert long.text.endswith("of 1,500,000 characters.]")
    assert RESULT_TOKENS / 2 < long.text.tokens <= RESULT_TOKENS


@pytest.mark.parametrize(
    ("tool", "arguments", "phrase"),
    [
        ("read_file", {"path": "src/app.py", "line": 9}, "read src/app.py"),
        ("run_check", {"name": "tests"}, "ran the check tests"),
        ("list_files", {}, "listed the files"),
        ("search_files", {"query": "a\n\x1bb"}, 'searched the files for "a b"'),
        ("read_document", {"name": "x" * 99}, f"read {'x' * 79}…"),
        ("read_file", {"path": 3}, "used read_file"),
        ("count", {"": "x"}, "used count"),
    ],
)
def test_a_call_is_described_in_a_short_line(tool, arguments, phrase):
    assert describe(tool, arguments) == phrase
