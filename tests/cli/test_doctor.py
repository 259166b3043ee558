import json

import pytest

from runtime.models.registry import PROVIDERS, Kind
from tests.support.cli import moot_here
from tests.support.stand_in_agents import install


def findings(*args, **env):
    return {each["spec"]: each for each in moot_here("doctor", "--json", *args, env=env).json}


def test_it_lists_what_is_usable_and_how_to_add_the_rest_and_starts_nothing(tmp_path, monkeypatch):
    started = install(tmp_path, monkeypatch, "claude")
    found = findings()
    assert found["claude-code"]["usable"]
    assert "coding agent" in found["host"]["detail"]
    assert not found["codex"]["usable"]
    assert "npm install -g @openai/codex" in found["codex"]["detail"]
    assert "ANTHROPIC_API_KEY" in found["anthropic:MODEL"]["detail"]
    assert findings(ANTHROPIC_API_KEY="dummy")["anthropic:MODEL"]["usable"]

    ran = moot_here("doctor")
    usable, _, rest = ran.out.partition("Not usable yet:")
    assert (ran.code, "  claude-code\n" in usable, "  codex\n" in rest) == (0, True, True)
    assert not started.exists()


def test_what_nothing_shows_to_be_set_up_is_not_called_usable(monkeypatch):
    rows = {name: PROVIDERS[name] for name in ("bedrock", "ollama", "lmstudio", "host")}
    monkeypatch.setattr("runtime.cli.commands.doctor.PROVIDERS", rows)
    assert [each["usable"] for each in findings().values()] == [None] * 4
    ran = moot_here("doctor")
    assert (ran.code, ran.out.splitlines()[0]) == (1, "Not known without trying:")
    assert findings(AWS_BEARER_TOKEN_BEDROCK="dummy")["bedrock:MODEL"]["usable"]


def test_a_new_row_of_the_registry_appears_by_itself(monkeypatch):
    row = Kind(form="house:MODEL[@URL]", create=None, missing=lambda *_: "Set HOUSE_KEY.")
    monkeypatch.setattr("runtime.cli.commands.doctor.PROVIDERS", {"house": row})
    monkeypatch.setitem(PROVIDERS, "house", row)
    ran = moot_here("doctor", "--json")
    assert ran.json == [{"spec": "house:MODEL", "usable": False, "detail": "Set HOUSE_KEY."}]
    assert ran.code == 1


@pytest.fixture
def settings(tmp_path):
    path = tmp_path / "settings.toml"
    scripts = {"good": "echo ready", "bad": "echo Please log in; exit 1"}
    tables = (f"[commands.{n}]\nargs = {json.dumps(['sh', '-c', s])}\n" for n, s in scripts.items())
    path.write_text('model = "comand:good"\n' + "".join(tables))
    return path


def test_what_the_settings_define_or_name_is_examined(settings):
    found = findings("--settings", settings)
    assert found["command:good"]["usable"]
    assert 'Did you mean "command"?' in found["comand:good"]["detail"]


@pytest.mark.parametrize(
    ("spec", "code", "said"),
    [("command:good", 0, "It answered"), ("command:bad", 1, "Please"), ("codex", 1, "not found")],
)
def test_a_model_is_called_when_asked(settings, spec, code, said):
    ran = moot_here("doctor", "--settings", settings, "--try", spec)
    assert (ran.code, said in " ".join(ran.out.split())) == (code, True)


@pytest.mark.parametrize("command", ["run", "ask", "revisit", "eval"])
def test_the_help_names_the_models_that_need_no_key_and_where_the_rest_are(command):
    text = "".join(moot_here(command, "--help").out.split())
    assert all(words in text for words in ("host,", "claude-code[", "codex[", "`doctor`"))
