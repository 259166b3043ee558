"""Every row of the registry, through its real SDK and a fake on loopback."""

import google.auth
import google.auth.credentials
import pytest
from genai_prices.data_snapshot import get_snapshot
from msgspec.structs import replace

from runtime.models.api import Api
from runtime.models.pool import Models
from runtime.models.provider import Spec
from runtime.models.providers.api import ApiProvider
from runtime.models.registry import APIS, PROVIDERS, served_by
from runtime.models.spec import default_models, is_plain, parse_spec
from runtime.settings import Endpoint, Settings
from runtime.values.errors import InputError
from tests.support.attempts import attempt, failure
from tests.support.debates import debate
from tests.support.fake_chat import KEY
from tests.support.fake_claude import FakeClaude
from tests.support.fake_providers import fake_for, serving

ADDRESSES = {prefix: api.url for prefix, api in APIS.items()}  # While a test runs, none is real.
OTHERS = "a-key-of-another-provider"


@pytest.fixture(autouse=True)
def _home(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))  # The SDKs look there for a login.


@pytest.mark.parametrize("prefix", APIS)
async def test_one_key_runs_a_debate_with_no_model_named(prefix, monkeypatch):
    defaults = APIS[prefix].defaults
    with serving(prefix, fake_for(prefix), monkeypatch):
        held = await debate("vote", model=None if defaults else f"{prefix}:m")
    assert held.result.status == "complete"
    assert {call.model for call in held.calls()} <= {f"{prefix}:{m}" for m in defaults or "m"}


@pytest.mark.parametrize("prefix", APIS)
async def test_a_provider_gets_its_own_key_and_no_other(prefix, monkeypatch):
    api, others = APIS[prefix], [row for name, row in APIS.items() if name != prefix]
    for name in (name for row in others for name in row.keys):
        monkeypatch.setenv(name, OTHERS)
    for vendor in {"anthropic", "openai"} - {prefix}:
        monkeypatch.setenv(f"{vendor.upper()}_CUSTOM_HEADERS", f"X-Gateway: {OTHERS}")
    with serving(prefix, fake_for(prefix), monkeypatch) as seen:
        await attempt(ApiProvider(Spec(prefix, (api.defaults or "m")[0])))
    assert seen[0]["content-type"] == "application/json"
    assert OTHERS not in str(seen)
    assert (KEY in str(seen)) == bool(api.keys)


@pytest.mark.parametrize(
    ("model", "service"),
    [("anthropic.claude-opus-5-6", "bedrock-mantle"), ("eu.anthropic.claude-opus-5-6", "bedrock")],
)
async def test_bedrock_signs_with_aws_credentials_on_either_route(monkeypatch, model, service):
    with serving("bedrock", FakeClaude(models=[model]), monkeypatch) as seen:
        monkeypatch.delenv("AWS_BEARER_TOKEN_BEDROCK")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy-secret")
        reply = await attempt(ApiProvider(Spec("bedrock", model)))
    assert reply.stop == "end"
    assert f"/eu-west-1/{service}/" in seen[0]["authorization"]
    assert (default_models(), is_plain("bedrock:m")) == (None, False), "they are not Moot's to use"


@pytest.mark.parametrize(
    "model",
    [
        "us.anthropic.claude-haiku-4-5-20251001-v1:0",
        "eu.anthropic.claude-sonnet-4-6",
        "anthropic.claude-haiku-4-5",
    ],
)
async def test_bedrocks_older_models_get_an_api_version_that_they_take(monkeypatch, model):
    with serving("bedrock", FakeClaude(models=[model]), monkeypatch):
        assert (await attempt(ApiProvider(Spec("bedrock", model)))).stop == "end"


async def test_bedrocks_messages_endpoint_has_an_address_of_its_own(monkeypatch):
    model = "anthropic.claude-opus-5-6"
    with serving("bedrock", FakeClaude(models=[model]), monkeypatch) as mantle:
        monkeypatch.setenv("ANTHROPIC_BEDROCK_MANTLE_BASE_URL", APIS["bedrock"].url)
        with serving("bedrock", FakeClaude(), monkeypatch) as invoke:
            await attempt(ApiProvider(Spec("bedrock", model)))
    assert (len(mantle), len(invoke)) == (1, 0)


@pytest.mark.parametrize("token", [KEY, "expired"])
async def test_vertex_uses_googles_default_credentials(monkeypatch, token):
    class Login(google.auth.credentials.Credentials):
        def refresh(self, request):
            self.token = token

    monkeypatch.setattr(google.auth, "default", lambda **_: (Login(), None))
    with serving("vertex", fake_for("vertex"), monkeypatch):
        monkeypatch.delenv("CLOUDSDK_AUTH_ACCESS_TOKEN")
        provider = ApiProvider(Spec("vertex", "claude-opus-5-6"))
        if token == KEY:
            assert (await attempt(provider)).stop == "end"
        else:
            assert "log in again" in str(await failure(provider))


async def test_a_cloud_that_is_half_set_up_says_what_is_missing(monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", KEY)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", KEY)
    assert "AWS_REGION" in str(await failure(ApiProvider(Spec("bedrock", "m"))))
    with pytest.raises(InputError, match="Set AZURE_OPENAI_ENDPOINT"):
        Models(Settings()).require("azure:m")


async def test_a_new_compatible_provider_is_one_row(monkeypatch):
    row = Api(keys=("HOUSE_API_KEY",), defaults=("large", "large"), context=100_000)
    monkeypatch.setitem(APIS, "house", row)
    monkeypatch.setitem(PROVIDERS, "house", served_by("house", row))  # As the registry does.
    with serving("house", fake_for("house"), monkeypatch):
        held = await debate("vote", model=None)
    assert (held.result.status, held.calls()[0].model) == ("complete", "house:large")


@pytest.mark.parametrize(
    ("given", "url"),
    [
        ("box.invalid", "http://box.invalid:1/v1"),
        ("box.invalid:2", "http://box.invalid:2/v1"),
        ("box.invalid/llm/", "http://box.invalid:1/llm/v1"),
        (":2", "http://here.invalid:2/v1"),
        ("[::1]", "http://[::1]:1/v1"),
        ("https://box.invalid/v1/", "https://box.invalid/v1"),
    ],
)
def test_a_local_servers_variable_is_read_as_people_write_it(monkeypatch, given, url):
    monkeypatch.setenv("OLLAMA_HOST", given)
    assert replace(APIS["ollama"], url="http://here.invalid:1/v1").base_url == url


@pytest.mark.parametrize(
    "path",
    [
        "",
        "/",
        "/openai/",
        "/openai/v1/",
        "/openai/v1/responses",
        "/openai/responses?api-version=2025-04-01-preview",
        "/openai/deployments/ours/chat/completions?api-version=2025-01-01-preview",
    ],
)
def test_azures_endpoint_is_read_in_each_form_that_its_portal_shows(monkeypatch, path):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", f"https://ours.invalid{path}")
    assert APIS["azure"].base_url == "https://ours.invalid/openai/v1"


@pytest.mark.parametrize(
    "prefix", ["anthropic", "openai", "openrouter", "deepseek", "mistral", "groq", "xai", "gemini"]
)
def test_a_vendors_address_is_the_one_that_the_price_table_knows(prefix):
    by_address = get_snapshot().find_provider(None, None, ADDRESSES[prefix])
    assert by_address is get_snapshot().find_provider(None, prefix, None)


def test_googles_other_variable_sets_gemini_up_and_ollamas_key_permits_nothing(monkeypatch):
    monkeypatch.setenv("GOOGLE_API_KEY", KEY)
    monkeypatch.setenv("OLLAMA_API_KEY", KEY)
    assert default_models()[0].startswith("gemini:")
    assert not is_plain("ollama:m")


async def test_settings_name_a_provider_by_its_prefix(monkeypatch):
    settings = Settings(endpoints={"gemini": Endpoint(context=5_000, without=("tools",))})
    monkeypatch.setenv("GEMINI_API_KEY", KEY)
    profile = await Models(settings).profile("gemini:m")
    assert (profile.context, profile.tools) == (5_000, False)
    with pytest.raises(InputError, match=r"endpoints\.gemnii"):
        Models(Settings(endpoints={"gemnii": Endpoint()}))


def test_a_dated_vertex_model_is_not_an_address():
    assert parse_spec("vertex:claude-old@20250101") == Spec("vertex", "claude-old@20250101")
