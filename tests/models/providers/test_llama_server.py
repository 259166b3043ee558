"""Both SDK routes against a real third-party server."""

import json

import jsonschema
import pytest

from runtime.models.provider import Spec
from runtime.models.providers.api import ApiProvider
from runtime.settings import Endpoint
from runtime.values.calls import Profile, Reply, ToolResult, ToolRound, ToolUse
from runtime.values.text import Text
from tests.support.attempts import READ, Watcher, ask, attempt, failure
from tests.support.llama import llama_server

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def url():
    with llama_server() as found:
        yield found


@pytest.fixture(params=["claude", "openai"])
def provider(request, url, _isolated, monkeypatch, tmp_path):
    if request.param == "openai":
        return ApiProvider(Spec("openai", "tiny", f"{url}/v1"), {})
    monkeypatch.setenv("ANTHROPIC_BASE_URL", url)
    monkeypatch.setenv("HOME", str(tmp_path))  # The SDK looks there for a login.
    return ApiProvider(Spec("anthropic", "claude-sonnet-5-6"))


async def test_the_server_tells_its_context_and_that_the_model_has_no_tools(provider):
    assert await provider.profile() == Profile(8192, 2048)
    await provider.aclose()


async def test_a_reply_streams_and_is_counted(provider):
    watcher = Watcher()
    request = ask("Paris is in France.", "Which country is Paris in?", max_tokens=40, cache=(0,))
    reply = await attempt(provider, request, watcher)
    assert reply.stop in ("end", "length")
    assert reply.text == "".join(watcher.pieces).strip() != ""
    assert 0 < reply.usage.output <= 40
    assert reply.usage.input + reply.usage.cache_read > 15


async def test_a_reply_that_runs_out_of_tokens_says_so(provider):
    reply = await attempt(provider, ask("Tell a long story.", max_tokens=1))
    assert (reply.stop, reply.usage.output) == ("length", 1)


async def test_a_tool_loop_is_accepted(provider):
    used = Reply(Text(""), "tools", tool_uses=(ToolUse("a", "read_file", {"path": "x"}),))
    rounds = (ToolRound(used, (ToolResult(Text("Hello.")),)),)
    request = ask(tools=(READ,), rounds=rounds, tools_closed=True, max_tokens=4)
    assert (await attempt(provider, request)).usage.output > 0


async def test_too_long_a_prompt_is_not_retried(provider):
    error = await failure(provider, ask("word " * 9000))
    assert not error.retryable
    assert "cannot take a prompt this long" in str(error)


async def test_the_openai_route_enforces_a_schema_and_its_bounds(url):
    votes = {"type": "array", "items": {"enum": ["red", "blue"]}, "minItems": 3, "maxItems": 3}
    score = {"type": "integer", "minimum": 1, "maximum": 5}
    schema = {"type": "object", "properties": {"votes": votes, "score": score}}
    request = ask("Vote.", schema=Text(json.dumps(schema)), max_tokens=200)
    reply = await attempt(ApiProvider(Spec("openai", "tiny", f"{url}/v1"), {}), request)
    jsonschema.validate(json.loads(reply.text), schema | {"required": ["votes", "score"]})


async def test_a_small_models_strings_are_bounded_so_that_its_json_closes(url):
    schema = {"type": "object", "properties": {"story": {"type": "string", "x-words": [1, 2]}}}
    request = ask("Tell a very long story.", schema=Text(json.dumps(schema)), max_tokens=200)
    provider = ApiProvider(Spec("openai", "tiny", f"{url}/v1"), {f"{url}/v1": Endpoint(small=True)})
    assert len(json.loads((await attempt(provider, request)).text)["story"]) <= 16


async def test_a_small_model_cannot_leave_a_required_text_empty(url):
    schema = {"type": "object", "properties": {"note": {"type": "string", "minLength": 12}}}
    request = ask('Reply with {"note": ""}.', schema=Text(json.dumps(schema)), max_tokens=400)
    provider = ApiProvider(Spec("openai", "tiny", f"{url}/v1"), {f"{url}/v1": Endpoint(small=True)})
    assert len(json.loads((await attempt(provider, request)).text)["note"]) >= 12
