"""When a coding agent that is installed gets a seat."""

import pytest

from runtime.engine.manager import open_manager
from runtime.engine.model_selection import choose, require_allowed, would_help
from runtime.engine.options import Options
from runtime.models.pool import Models
from runtime.protocols.language.loading import load
from runtime.service.admission import Admission
from runtime.settings import AgentSettings, Settings
from runtime.values.errors import InputError
from tests.support.cli import moot_here
from tests.support.stand_in_agents import install
from tests.support.terminal import on_terminal


@pytest.fixture(autouse=True)
def started(tmp_path, monkeypatch):
    return install(tmp_path, monkeypatch, "claude", "codex")


def chosen(protocol, models=None, **options):
    models = models or Models(Settings())
    return choose(load(protocol), Options.of(**options), models, bundled=True)


@pytest.mark.parametrize("protocol", ["vote", "two_sided"])
def test_being_installed_is_not_enough(protocol):
    with pytest.raises(InputError, match="no model"):
        chosen(protocol)
    with pytest.raises(InputError, match="--allow-model codex"):
        require_allowed("codex", Options(), Models(Settings()), "The journal")


def test_one_that_is_named_for_a_seat_takes_no_other():
    with pytest.raises(InputError, match="no model"):
        chosen("two_sided", seats={"side_a": "codex"})


def test_those_that_are_permitted_fill_the_seats_and_the_lead_assigns_them():
    assert set(chosen("vote", allow_models=["codex"]).models.values()) == {"codex"}
    models = Models(Settings(allow_models=("codex",)))
    agents = chosen("two_sided", models, allow_models=["claude-code:opus"]).agents
    assert agents == {"claude": "claude-code:opus", "codex": "codex"}


@pytest.mark.parametrize(
    ("protocol", "key", "options", "offered"),
    [
        ("vote", "", {}, ["claude-code", "codex"]),
        ("vote", "", {"allow_models": ["claude-code"]}, []),
        ("vote", "dummy", {}, []),
        ("two_sided", "", {"allow_models": ["claude-code"]}, ["codex"]),
        ("two_sided", "dummy", {}, ["codex"]),
        ("two_sided", "", {"model": "local"}, []),
    ],
)
def test_one_is_offered_only_where_it_would_help(monkeypatch, protocol, key, options, offered):
    monkeypatch.setenv("ANTHROPIC_API_KEY", key)
    about = load(protocol), Options.of(**options), Models(Settings())
    assert [a for a in ("claude-code", "codex") if would_help(a, *about, bundled=True)] == offered


def test_at_a_terminal_only_a_yes_starts_one(started, tmp_path):
    with on_terminal("vote", "--out", tmp_path / "run") as terminal:
        terminal.answer("Use claude-code", "")
        terminal.answer("Use codex", "y")
        assert terminal.finish() == 3
    assert set(started.read_text().split()) == {"codex"}
    assert "--allow-model codex" in terminal.text


def test_without_a_terminal_one_is_only_mentioned(started, tmp_path, monkeypatch):
    monkeypatch.setattr("runtime.models.providers.local.is_installed", lambda: False)
    ran = moot_here("vote", "--yes", "--out", tmp_path / "run")
    assert (ran.code, "codex is installed here" in ran.err) == (2, True)
    assert not started.exists()


def test_a_server_refuses_them_even_from_its_operator(tmp_path):
    ran = moot_here("serve", "--model", "claude-code", "--port", "0", "--store", tmp_path / "store")
    assert (ran.code, "a server never offers it" in ran.err) == (2, True)
    with pytest.raises(InputError, match="no model"):
        chosen("vote", Models(Settings(), serves_others=True), allow_models=["codex"])


async def test_a_server_does_not_list_those_that_its_operator_permits_for_their_own_use():
    settings = Settings(allow_models=("codex", "local"))
    async with open_manager(Models(settings, serves_others=True)) as manager:
        assert Admission(manager, Options(), ["vote"]).models == ("local",)


@pytest.mark.parametrize("tools", ["true", "false"])
def test_the_user_is_told_of_a_model_that_cannot_read_the_root(tmp_path, tools):
    settings = tmp_path / "settings.toml"
    settings.write_text(f'[commands.mine]\nargs = ["true"]\ntools = {tools}')
    ran = moot_here(
        *("judged", "--dry-run", "--model", "command:mine"),
        *("--root", tmp_path, "--settings", settings),
    )
    assert ran.code == 0
    assert ("command:mine cannot call tools" in ran.out) == (tools == "false")


def test_settings_for_an_agent_that_does_not_exist_are_refused():
    with pytest.raises(InputError, match=r"agents.claude.*claude-code and codex"):
        Models(Settings(agents={"claude": AgentSettings()}))


@pytest.mark.parametrize(
    ("allowed", "seats", "models"),
    [
        ([], 3, ["sonnet", "opus", "haiku"]),
        (["codex"], 3, ["sonnet", "opus", "codex"]),
        ([], 4, ["sonnet", "opus", "haiku", "sonnet"]),
    ],
)
def test_seats_that_should_differ_take_the_models_in_turn(monkeypatch, allowed, seats, models):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    protocol, options = load("council", None, {"seats": seats}), Options.of(allow_models=allowed)
    taken = choose(protocol, options, Models(Settings()), bundled=True).models

    for seat, model in zip(protocol.debaters, models, strict=True):
        assert model in taken[seat]
