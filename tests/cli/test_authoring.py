"""`--help`, `list`, `new`, `check`, the editors' schema and the tutorial."""

import json
import re
import subprocess
import sys
import tomllib

import jsonschema
import pytest

from runtime.cli import COMMANDS
from runtime.cli.commands import run
from runtime.protocols.language.loading import BUNDLED, bundled
from scripts.editor_schema import schema_text
from tests.support.cli import CHECKOUT, environment, example_flags, moot_here
from tests.support.fake_claude import FakeClaude

TUTORIAL = CHECKOUT / "examples/tutorial"
PREMORTEM = TUTORIAL / "premortem.toml"
SCHEMA = BUNDLED / "protocol.schema.json"


@pytest.mark.parametrize("args", [["--help"], ["list"], ["check", "four_position"]])
def test_quick_commands_import_nothing_heavy(args):
    command = [sys.executable, "-X", "importtime", "-m", "runtime", *args]
    done = subprocess.run(command, capture_output=True, text=True, env=environment(), check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"trio", "rich", "structlog", "anthropic", "openai", "httpx2"}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_listed_command_has_help(name):
    assert re.search(rf"^  {name} ", moot_here().out, re.MULTILINE)
    ran = moot_here(name, "--help")
    assert (ran.code, ran.out[:6]) == (0, "Usage:")


def test_the_manual_names_every_command_and_every_flag_of_a_run():
    manual = (CHECKOUT / "docs/reference/command-line.md").read_text()
    flags = {o for p in run.command.params for o in (*p.opts, *p.secondary_opts) if o[0] == "-"}
    assert [name for name in (*COMMANDS, *flags) if f"`{name}" not in manual] == []


def test_list_gives_each_mode_its_size():
    listed = {each["name"]: each for each in moot_here("list", "--json").json}
    assert list(listed) == list(bundled())
    sizes = {mode["name"]: mode["turns"] for mode in listed["chamber"]["modes"]}
    assert sizes == {"quick": 7, "standard": 16, "deep": 22}
    assert listed["vote"]["parameters"]["seats"]["default"] == 5
    assert "--deep: 5 seats, up to 22 turns" in moot_here("list").out


@pytest.mark.parametrize("source", bundled())
def test_a_copy_works_as_it_is_with_its_example(source, tmp_path):
    assert moot_here("new", "mine", "--from", source.upper(), cwd=tmp_path).code == 0
    plan = ("--dry-run", "--json", *example_flags(source))
    copy, original = (moot_here(name, *plan, cwd=tmp_path).json for name in ("mine.toml", source))
    assert copy == original | {"protocol": "mine"}
    assert (tmp_path / SCHEMA.name).read_bytes() == SCHEMA.read_bytes()


@pytest.mark.parametrize("taken", ["mine.toml", "examples/mine/brief.toml", "examples"])
def test_new_overwrites_nothing_and_leaves_no_half_copy(taken, tmp_path):
    (path := tmp_path / taken).parent.mkdir(parents=True, exist_ok=True)
    path.write_text("precious")
    assert moot_here("new", "mine", "--from", "vote", cwd=tmp_path).code == 2
    assert [p.read_text() for p in tmp_path.rglob("*") if p.is_file()] == ["precious"]


def test_check_says_who_sends_to_whom_and_who_sees_what():
    out = moot_here("check", PREMORTEM, "--set", "saboteurs=3").out
    assert "saboteur_a, saboteur_b, saboteur_c -> planner\n" in out
    assert "sees: the question, cases, plan, attack, answer\n" in out
    assert "gate (note): Is there anything" in out
    assert "Turns: up to 8" in out
    assert "Turns: up to 4" in moot_here("check", PREMORTEM, "--quick").out


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('drop_phases = ["answer"]', 'drop_phases = ["attack"]', "In the mode quick: "),
        ('to = "planner"', 'to = "planer"', 'Did you mean "planner"?'),
        ('"brief.toml"', '"gone.toml"', "gone.toml"),
    ],
)
def test_check_finds_a_fault_in_any_mode_or_in_the_example(tmp_path, old, new, message):
    (tmp_path / "p.toml").write_text(PREMORTEM.read_text().replace(old, new))
    ran = moot_here("check", tmp_path / "p.toml")
    assert (ran.code, ran.out) == (2, "")
    assert message in ran.err


def test_a_title_cannot_break_out_of_the_mermaid_drawing(tmp_path):
    title = """id = "plan"\ntitle = '''x"]\nclick p0 <b>'''"""
    text = PREMORTEM.read_text().replace('id = "plan"', title).replace("example =", "rules =")
    (tmp_path / "p.toml").write_text(text)
    lines = moot_here("check", tmp_path / "p.toml", "--mermaid").out.splitlines()
    assert lines[0] == "flowchart TD"
    assert lines[2].startswith('  p0["x#34;#93; click p0 #60;b#62;: 1 turn<br>')
    assert {"  start --> p0", '  p0 --> g0{{"gate: note"}}', "  g0 --> p1"} < set(lines)


def test_the_schema_is_current():
    advice = f"Run: python -m scripts.editor_schema > configs/{SCHEMA.name}"
    assert SCHEMA.read_text() == schema_text() + "\n", advice


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(schema_text())
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


@pytest.mark.parametrize("path", [*bundled().values(), PREMORTEM], ids=lambda path: path.stem)
def test_the_schema_accepts_every_protocol(validator, path):
    validator.validate(tomllib.loads(path.read_text()))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("prompt =", "promt ="),
        ('"$saboteurs"', '"two"'),
        ('"judge"', '"jury"'),
        ("[40, 200]", "[40]"),
        ('drop_phases = ["answer"]', "phases.plan.wrods = [1, 2]"),
        ('from = "ruling"', ""),
    ],
)
def test_the_schema_rejects_mistakes(validator, old, new):
    assert not validator.is_valid(tomllib.loads(PREMORTEM.read_text().replace(old, new)))


def test_the_tutorial_quotes_its_files_and_its_commands_run(tmp_path):
    page = (CHECKOUT / "docs/guides/writing-a-protocol.md").read_text()
    files = "".join(path.read_text() for path in TUTORIAL.glob("*.toml"))
    for block in re.findall(r"```toml\n(.*?)```", page, re.DOTALL):
        assert [part for part in block.split("\n\n") if part.strip() not in files] == []
    (tmp_path / "examples").mkdir()
    (tmp_path / "examples/tutorial").symlink_to(TUTORIAL)
    commands = re.findall(r"^moot (.*)$", page, re.MULTILINE)
    fake = FakeClaude()
    with fake.serve() as url:
        ran = [moot_here(*c.split(), env=fake.environment(url), cwd=tmp_path) for c in commands]
    assert {each.code for each in ran} == {0}
    assert len(list(tmp_path.glob("debate-workspace/*/result.json"))) == 2
    [plan] = re.findall(r"```text\n(.*?)```", page, re.DOTALL)
    assert any(plan in each.out for each in ran)
