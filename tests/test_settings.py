import re
import subprocess
import sys
from pathlib import Path

import pytest

from runtime.settings import Command, Limit, Price, Settings, load_settings
from runtime.values.calls import Usage
from runtime.values.errors import InputError


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_config_path", lambda name: tmp_path / name)
    (tmp_path / "moot").mkdir()
    return tmp_path / "moot/settings.toml"


def test_without_a_file_the_defaults_apply(file):
    assert load_settings() == Settings()


def test_the_manuals_example_loads(file):
    manual = Path(__file__).parents[1] / "docs/reference/settings.md"
    file.write_text(re.search(r"```toml\n(.*?)```", manual.read_text(), re.DOTALL)[1])
    settings = load_settings()
    assert settings.commands["reviewer"] == Command(("my-agent", "--read-only"), 300, ("MY_KEY",))
    assert settings.limits["anthropic:claude-sonnet-5-6"] == Limit(50, 400_000)


def test_variables_beat_the_file(file, monkeypatch):
    file.write_text('model = "local"\nlead_model = "local"\nbudget = 5\nmax_calls = 3')
    monkeypatch.setenv("MOOT_MODEL", "openai:x")
    monkeypatch.setenv("MOOT_LEAD_MODEL", "")
    monkeypatch.setenv("MOOT_BUDGET", "0")
    monkeypatch.setenv("MOOT_ALLOW_MODELS", "local, command:a,")
    assert load_settings() == Settings(
        model="openai:x",
        lead_model="local",
        budget=0,
        max_calls=3,
        allow_models=("local", "command:a"),
    )


def test_a_named_file_replaces_the_usual_one_and_must_exist(file, tmp_path, monkeypatch):
    file.write_text("budget = 1")
    (tmp_path / "other.toml").write_text("budget = 2")
    monkeypatch.setenv("MOOT_SETTINGS", str(tmp_path / "other.toml"))
    assert (load_settings().budget, load_settings(file).budget) == (2, 1)
    with pytest.raises(InputError, match=r"gone\.toml does not exist"):
        load_settings(tmp_path / "gone.toml")


def test_the_current_folder_never_supplies_settings(tmp_path, monkeypatch):
    (tmp_path / "moot").mkdir()
    (tmp_path / "moot/settings.toml").write_text("budget = 99")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CONFIG_HOME", ".")
    assert load_settings() == Settings()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("budjet = 1", 'Did you mean "budget"'),
        ("budget = -1", "budget"),
        ("budget = nan", "budget"),
        ("budget = inf", "budget"),
        ("max_calls = 0", "max_calls"),
        ("commands.a.args = []", r"commands\.a\.args"),
        ('prices."openai:x".input = 1', '"output" is missing'),
        ('limits."openai:x".requests = 0', "requests"),
        ('endpoints."localhost:8080".tools = false', "http://"),
        ('endpoints."http://a/v1".key_env = "sk-the-key-itself"', "key_env.*name of a variable"),
    ],
)
def test_a_mistake_names_the_file_and_the_key(file, text, message):
    file.write_text(text)
    with pytest.raises(InputError, match=message) as raised:
        load_settings()
    assert str(file) in str(raised.value)
    assert "sk-the-key" not in str(raised.value)


@pytest.mark.parametrize(("name", "value"), [("BUDGET", "$5"), ("MAX_CALLS", "1.5")])
def test_a_bad_variable_is_named(file, monkeypatch, name, value):
    monkeypatch.setenv(f"MOOT_{name}", value)
    with pytest.raises(InputError, match=f"MOOT_{name}.*expected a"):
        load_settings()


def test_a_long_prompt_raises_the_price_of_the_whole_call():
    price = Price(1, 10, cache_read=0.5, web_search=0.01, long_above=1_000, long_factor=5)
    assert price.cost(Usage(input=400, cache_write=600, output=100)) == 0.002
    assert price.cost(Usage(input=1_000, cache_read=2, output=100, web_searches=1)) == 0.020005


def test_reading_settings_specs_and_spending_loads_neither_trio_nor_an_sdk():
    code = (
        "import sys, runtime.settings, runtime.models.spec, runtime.journal.spending, "
        "runtime.models.prices; print({'trio', 'anthropic', 'openai'} & set(sys.modules))"
    )
    root = Path(__file__).parents[1]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root) == b"set()\n"
