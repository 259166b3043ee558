import pytest

from runtime.models.pool import Models
from runtime.models.registry import PROVIDERS, Kind
from runtime.models.spec import agent_name, is_plain, parse_spec
from runtime.models.testing.scripted import ScriptedProvider
from runtime.settings import Price, Settings
from runtime.values.errors import InputError


async def test_one_row_is_all_that_a_new_provider_needs(monkeypatch):
    provider = ScriptedProvider()
    row = Kind(
        form="house[:MODEL]",
        create=lambda spec, context: provider,
        missing=lambda spec, settings: "It is away." if spec.model == "away" else "",
        needs_model=False,
        short_name="ours",
        price=Price(1, 2),
        timeout=lambda spec, settings: 7,
    )
    monkeypatch.setitem(PROVIDERS, "house", row)
    async with Models(Settings()) as models:
        model = await models.open("house")
        assert (model.provider, model.price, model.timeout) == (provider, Price(1, 2), 7)
        with pytest.raises(InputError, match="It is away"):
            await models.open("house:away")
    assert agent_name("house:large") == "ours"
    assert not is_plain("house"), "a provider needs permission unless its row says otherwise"
    with pytest.raises(InputError, match=r'Did you mean "house"\?.*house\[:MODEL\]'):
        parse_spec("huose:large")


@pytest.mark.parametrize("prefix", PROVIDERS)
def test_every_row_can_say_what_is_missing_and_assume_a_profile(prefix):
    kind, spec = PROVIDERS[prefix], parse_spec(f"{prefix}:maker/model")
    assert kind.form.startswith(prefix)
    assert isinstance(kind.missing(spec, Settings()), str)
    assert (profile := kind.assume(spec, Settings())) is None or profile.context > 0
