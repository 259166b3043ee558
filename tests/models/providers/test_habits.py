"""What the vendors' documentation and public bug reports say that servers do."""

import json

import httpx2
import pytest

from runtime.models.provider import ProviderError, Spec
from runtime.models.providers import api
from runtime.models.providers.api import ApiProvider
from runtime.models.registry import APIS
from runtime.settings import Endpoint
from runtime.values.calls import Reply, ToolResult, ToolRound, Usage
from runtime.values.text import Text
from tests.support import fake_http, fake_rules
from tests.support.attempts import READ, VERDICT, Watcher, ask, attempt, failure
from tests.support.fake_chat import KEY, FakeChat, delta, finish, rejection, streamed, whole
from tests.support.fake_responses import FakeResponses

URL = "https://server.invalid/v1"
LONG = "A long shared document. " * 1000
HELLO = delta(content="Hello")
UPSTREAM = {"cost_details": {"upstream_inference_cost": 5}}


def provider(fake, prefix="openai", url=URL, **endpoint):
    client = httpx2.AsyncClient(transport=fake.transport)
    return ApiProvider(Spec(prefix, "m", url), {URL: Endpoint(**endpoint)}, http_client=client)


def always(script):
    return provider(FakeChat(lambda body: script))


def usage(**counters):
    return {"usage": {"prompt_tokens": 10, "completion_tokens": 2} | counters}


@pytest.mark.parametrize(
    ("field", "message", "status", "feature"),
    [
        ("response_format", "This response_format type is unavailable now", 400, "schema"),
        ("response_format", "Request contains an invalid argument.", 400, "schema"),
        ("stream_options", 'json: unknown field "stream_options"', 400, "stream_options"),
        ("tools", "library/gemma:2b does not support tools", 400, "tools"),
        ("tools", "No endpoints found that support tool use.", 404, "tools"),
        ("tools", "Function tools are not supported in /v1/chat/completions", 400, "tools"),
        ("tool_choice", "tool_choice is not supported", 422, "tool_choice"),
        ("max_tokens", "Use 'max_completion_tokens' instead.", 400, "max_tokens"),
    ],
)
async def test_a_refused_field_is_left_out_remembered_and_told(field, message, status, feature):
    fake = FakeChat(lambda body: field in body and rejection(message, status))
    model, request = provider(fake), ask(schema=VERDICT, tools=(READ,), tools_closed=True)
    for _ in range(2):
        reply = await model.complete(request, watcher := Watcher())
        assert json.loads(reply.text)["winner"] == "red"
        assert list(watcher.notices) == [feature]
        assert message in watcher.notices[feature]
    assert [field in body for body in fake.bodies] == [True, False, False]

    await attempt(provider(fake, without=(feature,)), request)
    assert len(fake.bodies) == 4, "settings spare the refused request"


async def test_a_step_that_did_not_help_is_forgotten():
    fake = FakeChat(lambda body: len(fake.bodies) < 3 and rejection("An invalid argument."))
    model = provider(fake)
    with pytest.raises(ProviderError, match="An invalid argument"):
        await model.complete(ask(schema=VERDICT), Watcher())
    await attempt(model, ask(schema=VERDICT))
    assert ["response_format" in body for body in fake.bodies] == [True, False, True]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        pytest.param(streamed(HELLO, "[DONE]"), Reply("Hello"), id="no finish reason"),
        pytest.param(streamed(HELLO, finish("eos_token")), Reply("Hello"), id="an unknown one"),
        pytest.param(
            whole(200, {"choices": [{"message": {"content": "Hello"}}]} | usage()),
            Reply("Hello", usage=Usage(10, 2)),
            id="no stream",
        ),
        pytest.param(
            streamed(HELLO, finish())._replace(headers={"content-type": "application/json"}),
            Reply("Hello"),
            id="a mislabelled stream",
        ),
        pytest.param(
            streamed(
                delta(content=[{"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]}]),
                delta(content=[{"type": "text", "text": "Hello"}]),
                finish(),
            ),
            Reply("Hello"),
            id="Mistral's parts",
        ),
        pytest.param(
            streamed(delta(reasoning_content='{"a": 1}'), finish()),
            Reply('{"a": 1}'),
            id="LM Studio's JSON as reasoning",
        ),
        pytest.param(
            streamed(HELLO, finish(), usage(total_tokens=112)),
            Reply("Hello", usage=Usage(10, 102)),
            id="xAI's reasoning tokens",
        ),
        pytest.param(
            streamed(HELLO, finish(), usage(cost=0.25)),
            Reply("Hello", usage=Usage(10, 2), cost=0.25),
            id="OpenRouter's cost",
        ),
        pytest.param(
            streamed(HELLO, finish(), usage(cost=0.25, is_byok=True, **UPSTREAM)),
            Reply("Hello", usage=Usage(10, 2), cost=5.25),
            id="OpenRouter's fee beside the user's own key",
        ),
        pytest.param(
            streamed(HELLO, finish(), usage(cost=5, is_byok=False, **UPSTREAM)),
            Reply("Hello", usage=Usage(10, 2), cost=5),
            id="OpenRouter's cost told twice",
        ),
        pytest.param(
            streamed(HELLO, finish(), usage(cost=0.25, is_byok=True)),
            Reply("Hello", usage=Usage(10, 2)),
            id="OpenRouter's fee alone",
        ),
        pytest.param(
            streamed(HELLO, finish(), usage(cost_in_usd_ticks=2_500_000_000)),
            Reply("Hello", usage=Usage(10, 2), cost=0.25),
            id="xAI's cost",
        ),
        pytest.param(
            streamed(HELLO, finish(), usage(prompt_cache_hit_tokens=8)),
            Reply("Hello", usage=Usage(2, 2, 8)),
            id="DeepSeek's cache",
        ),
        pytest.param(
            streamed(HELLO, finish() | {"x_groq": usage()}),
            Reply("Hello", usage=Usage(10, 2)),
            id="Groq's usage",
        ),
        pytest.param(
            whole(400, {"error": {"code": "json_validate_failed", "message": "Fit the schema."}}),
            Reply("", "malformed"),
            id="Groq's bad JSON",
        ),
        pytest.param(
            streamed(HELLO, {"error": {"code": "tool_use_failed", "message": "No such tool."}}),
            Reply("", "malformed"),
            id="Groq's bad tool call",
        ),
    ],
)
async def test_a_reply_is_read_in_each_shape(script, expected):
    assert await attempt(always(script), ask(schema=VERDICT)) == expected


@pytest.mark.parametrize(
    ("script", "retryable"),
    [
        (whole(400, [{"error": {"code": 400, "message": "The cause."}}]), False),
        (streamed([{"error": {"code": 503, "message": "The cause."}}]), True),
        (whole(200, {"error": {"code": 429, "message": "The cause."}}), True),
        (
            whole(400, {"error": {"message": "Failed", "metadata": {"raw": "The cause."}}}),
            False,
        ),
    ],
)
async def test_the_servers_real_message_is_shown(script, retryable):
    error = await failure(always(script))
    assert (": The cause.)" in str(error), error.retryable) == (True, retryable)


async def test_a_stream_that_groq_stopped_early_is_not_a_reply():
    error = await failure(always(streamed(HELLO, {"x_groq": {"error": "over capacity"}}, "[DONE]")))
    assert ("over capacity" in str(error), error.retryable) == (True, True)


def at(prefix, fake, monkeypatch, model="m"):
    monkeypatch.setenv(APIS[prefix].keys[0], KEY)
    client = httpx2.AsyncClient(transport=fake.transport)
    return ApiProvider(Spec(prefix, model), http_client=client)


@pytest.mark.parametrize(
    ("prefix", "body"),
    [
        ("gemini", [{"error": {"code": 400, "message": "Please pass a valid API key"}}]),
        ("xai", {"code": "invalid-argument", "error": "Incorrect API key provided."}),
    ],
)
async def test_a_wrong_key_that_comes_as_a_400_is_called_one(monkeypatch, prefix, body):
    error = await failure(at(prefix, FakeChat(lambda _: whole(400, body)), monkeypatch))
    assert f"Check {prefix.upper()}_API_KEY" in str(error)


@pytest.mark.parametrize(
    ("prefix", "limit", "unwanted"),
    [
        ("mistral", "max_tokens", "stream_options"),
        ("deepseek", "max_tokens", "response_format"),
        ("groq", "max_completion_tokens", "max_tokens"),
        ("xai", "max_completion_tokens", "max_tokens"),
        ("ollama", "max_tokens", "max_completion_tokens"),
    ],
)
async def test_a_vendor_is_asked_in_its_own_terms_at_once(monkeypatch, prefix, limit, unwanted):
    fake = FakeChat(lambda body: unwanted in body and rejection(f"{unwanted}: not permitted", 422))
    await attempt(at(prefix, fake, monkeypatch), ask(schema=VERDICT, max_tokens=99))
    assert [body[limit] for body in fake.bodies] == [99]


async def test_claude_behind_openrouter_gets_cache_marks_and_a_schema_that_it_takes(monkeypatch):
    fake, request = FakeChat(), ask(LONG, "Argue.", cache=(0,), schema=VERDICT)
    for model in ("anthropic/claude", "other/model"):
        await attempt(at("openrouter", fake, monkeypatch, model), request)
    claude, other = fake.bodies
    schema = claude["response_format"]["json_schema"]["schema"]
    body = {"model": "m", "max_tokens": 1, "output_config": {"format": {"schema": schema}}}
    prefixes = fake_rules.validate(body | {"messages": claude["messages"][1:]})
    assert ["cache_control" in prefix.block for prefix in prefixes] == [True, False]
    assert other["messages"][1]["content"] == request.prompt


@pytest.mark.parametrize(
    ("prefix", "model", "entry", "tools"),
    [
        ("mistral", "m-latest", {"aliases": ["m-latest"]}, True),
        ("mistral", "m", {"capabilities": {"function_calling": False}}, False),
        ("openrouter", "m:nitro", {}, True),
    ],
)
async def test_a_model_is_found_under_its_other_names(monkeypatch, prefix, model, entry, tools):
    fake = FakeChat(listed=[{"id": "m", "context_length": 50_000} | entry])
    profile = await at(prefix, fake, monkeypatch, model).profile()
    assert (profile.context, profile.unlisted, profile.tools) == (50_000, False, tools)


@pytest.mark.parametrize(("loaded", "context"), [("m", 65_536), ("another", 4_096)])
async def test_lm_studio_tells_the_context_of_a_loaded_model(monkeypatch, loaded, context):
    instance = {"id": loaded, "config": {"context_length": 65_536}}
    pages = {
        "/models": {"data": [{"id": "m", "owned_by": "organization_owner"}]},
        "/api/v1/models": {"models": [{"key": loaded, "loaded_instances": [instance]}]},
    }
    fake = FakeChat()
    fake.transport = fake_http.mock_transport(lambda _, path, *rest: whole(200, pages[path]))
    assert (await at("lmstudio", fake, monkeypatch).profile()).context == context


async def test_an_event_with_no_end_is_given_up():
    endless = streamed()._replace(chunks=((0, b"x" * 10**6) for _ in range(100)))
    assert "has no end" in str(await failure(always(endless)))


SIGNED = {"google": {"thought_signature": "abc"}}
CALL = {"id": "a", "function": {"name": "read_file", "arguments": "{}"}}
THOUGHT = {"type": "reasoning.text", "index": 0}


@pytest.mark.parametrize(
    ("chunks", "returned"),
    [
        (
            [delta(tool_calls=[CALL | {"extra_content": SIGNED}])],
            lambda said: said["tool_calls"][0].get("extra_content") == SIGNED,
        ),
        (
            [delta(reasoning_content="H"), delta(reasoning_content="m", tool_calls=[CALL])],
            lambda said: said.get("reasoning_content") == "Hm",
        ),
        (
            [
                delta(reasoning_details=[THOUGHT | {"text": "H"}]),
                delta(reasoning_details=[THOUGHT | {"text": "m", "signature": "s"}]),
                delta(tool_calls=[CALL]),
            ],
            lambda said: said["reasoning_details"] == [THOUGHT | {"text": "Hm", "signature": "s"}],
        ),
        (
            [delta(tool_calls=[CALL]), delta(tool_calls=[{"function": None}])],
            lambda said: len(said["tool_calls"]) == 1,
        ),
    ],
    ids=["Gemini", "DeepSeek", "OpenRouter", "a null function"],
)
async def test_a_servers_own_fields_go_back_in_a_tool_loop(chunks, returned):
    def habit(body):
        if len(body["messages"]) == 2:
            return streamed(*chunks, finish("tool_calls"))
        return None if returned(body["messages"][2]) else rejection("A field is missing.")

    first = await attempt(provider(FakeChat(habit)), ask(tools=(READ,)))
    rounds = (ToolRound(first, (ToolResult(Text("x")),)),)
    last = await attempt(provider(FakeChat(habit)), ask(tools=(READ,), rounds=rounds))
    assert last.stop == "end"


@pytest.mark.parametrize(
    ("prefix", "entry", "context"),
    [
        ("groq", {"context_window": 131_072}, 131_072),
        ("mistral", {"max_context_length": 262_144}, 262_144),
        ("gemini", {}, 1_000_000),
        ("deepseek", {}, 128_000),
    ],
)
async def test_a_thinking_model_gets_room(monkeypatch, prefix, entry, context):
    monkeypatch.setenv(f"{prefix.upper()}_API_KEY", KEY)
    profile = await provider(FakeChat(listed=[{"id": "m"} | entry]), prefix, None).profile()
    assert (profile.context, profile.max_output) == (context, 16_000)


@pytest.mark.parametrize(("read", "cut"), [(2_000, True), (4_096, True), (5_001, False)])
async def test_a_prompt_that_was_cut_is_told(read, cut):
    script, watcher = streamed(HELLO, finish(), usage(prompt_tokens=read)), Watcher()
    await attempt(provider(FakeChat(lambda body: script), "ollama", None), ask(LONG), watcher)
    assert ("cut" in watcher.notices) == cut


@pytest.mark.parametrize(
    "host",
    ["openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com", "azure-api.net"],
)
def test_azure_is_known_by_each_of_its_host_names(host):
    row = api._compatible(APIS["openai"], f"https://ours.{host}/openai/v1")
    assert (row.context, row.wire, row.without) == (128_000, "chat", ("max_tokens",))


def at_openai(fake, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    return provider(fake, url=None)


async def test_openai_gets_responses_with_cache_breakpoints_and_stores_nothing(monkeypatch):
    fake, watcher = FakeResponses(), Watcher()
    request = ask(LONG, "Argue.", cache=(0,), schema=VERDICT, effort="high")
    reply = await attempt(at_openai(fake, monkeypatch), request, watcher)
    body, billed = fake.requests[0].body, fake.requests[0].usage
    marks = [part.get("prompt_cache_breakpoint") for part in body["input"][0]["content"]]
    assert marks == [{"mode": "explicit"}, None]
    assert (body["store"], body["reasoning"]) == (False, {"effort": "high"})
    assert body["text"]["format"]["strict"]
    assert reply.usage == Usage(billed["input_tokens"] - 16, billed["output_tokens"], 16)
    assert "".join(watcher.pieces) == reply.text != ""


async def test_an_older_openai_model_steps_down_twice(monkeypatch):
    def rule(body):
        names = {"reasoning": "reasoning.effort", "prompt_cache_options": "prompt_cache_options"}
        return next((f"Unsupported parameter: '{names[n]}'" for n in names if n in body), None)

    fake, watcher = FakeResponses(rule=rule), Watcher()
    await attempt(at_openai(fake, monkeypatch), ask(LONG, "Argue.", cache=(0,)), watcher)
    assert set(watcher.notices) == {"effort", "cache"}
    assert "prompt_cache" not in json.dumps(fake.requests[-1].body)


async def test_a_tool_loop_returns_encrypted_reasoning_to_openai(monkeypatch):
    items = [
        {"type": "reasoning", "id": "r", "summary": [], "encrypted_content": "sealed"},
        {"type": "function_call", "call_id": "c", "name": "read_file", "arguments": '{"path":"x"}'},
    ]
    fake = FakeResponses(lambda received: items if len(received.body["input"]) == 1 else "Done.")
    first = await attempt(at_openai(fake, monkeypatch), ask(tools=(READ,)))
    assert first.tool_uses[0].arguments == {"path": "x"}
    request = ask(tools=(READ,), rounds=(ToolRound(first, (ToolResult(Text("text")),)),))
    assert (await attempt(at_openai(fake, monkeypatch), request)).text == "Done."
    result = {"type": "function_call_output", "call_id": "c", "output": "text"}
    assert fake.requests[1].body["input"][1:] == [*items, result]


def ending(status, **fields):
    return {"type": f"response.{status}", "response": {"status": status, **fields}}


def responding(*events):
    script = streamed({"type": "response.output_text.delta", "delta": "Half"}, *events)
    fake = FakeChat()
    fake.transport = fake_http.mock_transport(lambda *_: script)
    return provider(fake, wire="responses")


@pytest.mark.parametrize(
    ("event", "stop", "refusal"),
    [
        (ending("incomplete", incomplete_details={"reason": "max_output_tokens"}), "length", ""),
        (ending("incomplete", incomplete_details={"reason": "novel"}), "malformed", ""),
        (
            ending("completed", output=[{"type": "message", "content": [{"refusal": "No."}]}]),
            "refused",
            "No.",
        ),
    ],
)
async def test_each_ending_of_a_response_is_told(event, stop, refusal):
    reply = await attempt(responding(event))
    assert (reply.stop, reply.refusal) == (stop, refusal)


@pytest.mark.parametrize(
    ("events", "retryable", "told"),
    [
        ([], True, "before the reply was whole"),
        ([{"type": "error", "code": "server_error", "message": "Oops"}], True, "Oops"),
        ([ending("failed", error={"code": "bio_policy", "message": "No"})], False, "as bio_policy"),
    ],
)
async def test_a_response_that_fails_midway_may_have_been_billed(events, retryable, told):
    error = await failure(responding(*events))
    assert (error.retryable, error.usage, told in str(error)) == (retryable, None, True)
