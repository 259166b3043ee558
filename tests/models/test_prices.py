import subprocess
import sys
from datetime import UTC, datetime

import genai_prices
import pytest

from runtime.models.prices import context_of, price_of
from runtime.models.providers.api import ApiProvider, assume
from runtime.models.registry import APIS
from runtime.models.spec import parse_spec
from runtime.settings import Settings
from runtime.values.calls import Usage

DEFAULTS = [f"{prefix}:{model}" for prefix, api in APIS.items() for model in api.defaults or ()]


def test_every_providers_default_models_have_a_price():
    assert [spec for spec in DEFAULTS if price_of(spec) is None] == []


@pytest.mark.parametrize("sent", [10_000, 400_000])
@pytest.mark.parametrize(
    "spec", ["openai:gpt-6.1-terra", "xai:grok-4.7", "anthropic:claude-haiku-4-5-20251001"]
)
def test_a_call_costs_what_the_library_works_out(spec, sent):
    provider, _, model = spec.partition(":")
    usage = genai_prices.Usage(input_tokens=sent + 500, cache_read_tokens=500, output_tokens=900)
    expected = genai_prices.calc_price(usage, model, provider_id=provider).total_price
    assert price_of(spec).cost(Usage(sent, 900, 500)) == pytest.approx(float(expected))


def test_a_price_that_changes_with_the_hour_is_taken_at_its_dearest():
    def at(hour):
        return genai_prices.calc_price(
            genai_prices.Usage(output_tokens=10**6),
            "deepseek-flash",
            provider_id="deepseek",
            genai_request_timestamp=datetime.now(UTC).replace(hour=hour),
        ).total_price

    assert price_of("deepseek:deepseek-flash").output == float(max(map(at, range(24))))


def test_a_server_is_priced_by_its_address_and_never_by_a_models_name():
    assert price_of("openai:grok-4.7@https://api.x.ai/v1") == price_of("xai:grok-4.7")
    own = "openai:gpt-6.1-terra@http://localhost:8000/v1"
    assert (price_of(own), context_of(own), price_of("ollama:gpt-oss-120b")) == (None, None, None)


async def test_a_context_that_no_server_lists_comes_from_the_table():
    spec = parse_spec("deepseek:deepseek-v4-pro")
    assert (await ApiProvider(spec).profile()).context == 1_000_000
    assert assume(spec, Settings()).context == 1_000_000


def test_the_default_models_do_not_load_the_library():
    code = (
        "import sys; from runtime.models.prices import price_of;"
        "assert price_of('anthropic:claude-opus-5-6') and price_of('local');"
        "assert not price_of('command:x'); assert 'genai_prices' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("spec", "region", "dollars"),
    [
        ("bedrock:global.anthropic.claude-opus-5-6", "", 4),
        ("bedrock:eu.anthropic.claude-opus-5-6", "", 4.4),
        ("bedrock:anthropic.claude-opus-5-6", "", 4.4),
        ("bedrock:anthropic.claude-haiku-4-5", "", 1.1),
        ("bedrock:us.anthropic.claude-haiku-4-5-20251001-v1:0", "", 1.1),
        ("vertex:claude-opus-5-6", "global", 4),
        ("vertex:claude-opus-5-6", "europe-west1", 4.4),
        ("vertex:claude-haiku-4-5@20251001", "eu", 1.1),
        ("foundry:claude-haiku-4-5", "eu", 1),
    ],
)
def test_a_clouds_region_costs_a_tenth_more(monkeypatch, spec, region, dollars):
    monkeypatch.setenv("CLOUD_ML_REGION", region)
    price = price_of(spec)
    expected = (dollars, 5 * dollars, 1.25 * dollars)
    assert (price.input, price.output, price.cache_write) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("spec", "usd", "context"),
    [
        ("anthropic:claude-opus-5-5", (4, 20), 1_000_000),
        ("anthropic:claude-sonnet-5-5", (2, 10), 1_000_000),
        ("vertex:claude-opus-5", (5, 25), 1_000_000),
        ("vertex:claude-haiku-4-5", (1, 5), 200_000),
    ],
)
def test_an_earlier_claude_has_its_price_and_its_context(spec, usd, context):
    assert (price_of(spec).input, price_of(spec).output) == usd
    assert assume(parse_spec(spec), Settings()).context == context
