import sys

import pytest
import trio

from runtime.models.dispatch import budget
from runtime.models.pool import Models
from runtime.models.providers.wire import messages
from runtime.models.spec import DEFAULT_DEBATER, DEFAULT_LEAD
from runtime.settings import Command, Endpoint, Price, Settings
from runtime.values.calls import Usage
from runtime.values.errors import InputError
from tests.support.calls import Run, Timed

URL = "http://127.0.0.1:9/v1"
SETTINGS = Settings(
    commands={"echo": Command((sys.executable, "-c", "print('Yes.')"), context=9_000)},
    endpoints={URL: Endpoint(key_env="HOUSE_KEY")},
)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("scripted", "names no provider"),
        (DEFAULT_LEAD, "Set ANTHROPIC_API_KEY"),
        ("openai:x", "Set OPENAI_API_KEY"),
        (f"openai:x@{URL}/", "Set HOUSE_KEY"),
        ("command:ecko", r'Did you mean "echo"\? Define it under \[commands.ecko\]'),
    ],
)
async def test_a_model_that_cannot_be_used_says_what_is_missing(spec, message):
    async with Models(SETTINGS) as models:
        assert not models.available(spec)
        with pytest.raises(InputError, match=message):
            await models.profile(spec)


@pytest.mark.parametrize(("spec", "module"), [("openai:x", "openai"), ("local", "xllamacpp")])
async def test_a_missing_extra_comes_with_its_install_command(monkeypatch, spec, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"pip install .*\[{spec.partition(':')[0]}\]"):
        await Models(SETTINGS).profile(spec)


def test_a_model_is_available_once_what_it_needs_is_there(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "made-up")
    models = Models(SETTINGS, {"mine": Timed()})
    specs = [DEFAULT_LEAD, "mine", "command:echo", "openai:x@http://127.0.0.1:9/keyless"]
    assert all(map(models.available, specs))


async def test_a_command_from_the_settings_answers_a_call(nursery):
    async with Models(SETTINGS) as models:
        assert (await models.profile("command:echo")).context == 9_000
        assert (await Run(nursery, models).call(spec="command:echo")).reply.text == "Yes."


async def test_a_provider_is_made_once_however_it_is_spelt_and_only_ours_are_closed(monkeypatch):
    made, theirs, url = [], Timed(), "http://127.0.0.1:9/keyless"

    def make(*arguments):
        made.append(Timed())
        return made[-1]

    monkeypatch.setattr("runtime.models.providers.api.ApiProvider", make)
    with trio.CancelScope() as scope:
        async with Models(SETTINGS, {DEFAULT_LEAD: theirs}) as models:
            async with trio.open_nursery() as nursery:
                for spec in (f"openai:x@{url}", f"openai:x@{url}/", DEFAULT_LEAD) * 2:
                    nursery.start_soon(models.profile, spec)
            scope.cancel()
    assert [provider.closed for provider in (*made, theirs)] == [True, False]


def test_prices_are_the_users_then_the_bundled_and_never_a_guess():
    prices = {DEFAULT_LEAD: Price(1, 1), f"openai:x@{URL}/": Price(3, 3)}
    models, million = Models(Settings(prices=prices)), Usage(input=1_000_000)
    specs = [DEFAULT_LEAD, DEFAULT_DEBATER, f"openai:x@{URL}", "local", "local:a/b"]
    assert [models.price(spec).cost(million) for spec in specs] == [1, 2, 3, 0, 0]
    assert [models.price(spec) for spec in ("anthropic:new", "command:a", "mine")] == [None] * 3


def test_the_budget_allows_for_every_search_that_claude_may_make():
    assert budget.WEB_SEARCHES == messages.MAX_WEB_SEARCHES
