import json

import httpx2
import pytest

from runtime.models.provider import ProviderError, Spec
from runtime.models.providers.api import ApiProvider
from runtime.settings import Endpoint
from runtime.values.calls import Profile, Reply, ToolResult, ToolRound, ToolUse, Usage
from runtime.values.text import Text
from tests.support.attempts import READ, VERDICT, Watcher, ask, attempt, failure
from tests.support.fake_chat import delta, finish

pytestmark = pytest.mark.filterwarnings("error")

OPENAI = "https://openai.invalid"
LOCAL = "http://127.0.0.1:9/v1"
KEY = "the-openai-key"


@pytest.fixture(autouse=True)
def _key(_isolated, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)


def call(index=0, id=None, **function):
    return delta(tool_calls=[{"index": index, "id": id, "function": function}])


class Server:
    """An in-memory server that streams `chunks`, and serves `pages` by path."""

    def __init__(self, *chunks, pages=(), response=None):
        self.chunks = chunks or (delta(content="Hello"), finish(), "[DONE]")
        self.pages, self.response, self.seen = dict(pages), response, []

    def __call__(self, request):
        self.seen.append(request)
        if self.response:
            return self.response
        if request.method == "GET":
            page = self.pages.get(request.url.path)
            return httpx2.Response(200 if page else 404, json=page)
        if request.url.path == "/responses":
            return httpx2.Response(200, json={"object": "response", "status": "completed"})
        lines = (c if isinstance(c, str) else json.dumps(c) for c in self.chunks)
        text = ": wait\n\n" + "".join(f"data: {x}\n\n" for x in lines)
        return httpx2.Response(200, stream=httpx2.ByteStream(text.encode()))

    @property
    def body(self):
        return json.loads(self.seen[-1].content)

    def provider(self, url=LOCAL, **endpoint):
        client = httpx2.AsyncClient(transport=httpx2.MockTransport(self))
        return ApiProvider(
            Spec("openai", "m", url), {LOCAL + "/": Endpoint(**endpoint)}, http_client=client
        )


async def test_a_reply_streams_with_cached_input_counted_apart():
    usage = {"prompt_tokens": 100, "completion_tokens": 7}
    usage["prompt_tokens_details"] = {"cached_tokens": 60}
    chunks = [
        delta(role="assistant"),
        delta(reasoning="Hm."),
        delta(content="Keep "),
        delta(content="it."),
    ]
    server, watcher = (
        Server(*chunks, finish(), {"choices": [], "usage": usage}, "[DONE]"),
        Watcher(),
    )
    reply = await attempt(server.provider(), ask("One.", "Two."), watcher)
    assert reply == Reply("Keep it.", "end", Usage(40, 7, cache_read=60))
    assert watcher.pieces == ["", "Keep ", "it."]
    assert str(server.seen[0].url) == f"{LOCAL}/chat/completions"
    assert [m["content"] for m in server.body["messages"]] == ["You debate.", "One.\n\nTwo."]
    assert server.body["stream_options"] == {"include_usage": True}


@pytest.mark.parametrize(
    ("chunks", "expected"),
    [
        ([delta(content="<think>Hm.</think> Yes"), finish()], Reply("Yes")),
        ([delta(content="Half"), finish("length")], Reply("Half", "length")),
        (
            [delta(content="Half"), finish("content_filter")],
            Reply("", "refused", refusal="content_filter"),
        ),
        ([delta(refusal="No."), finish()], Reply("", "refused", refusal="No.")),
        ([call(name="f", arguments="{"), finish("length")], Reply("", "length")),
        ([call(name="f", arguments="[1]"), finish("tool_calls")], Reply("", "malformed")),
        ([delta(content="x" * 1_000_001), finish()], Reply("", "malformed")),
    ],
)
async def test_each_ending_is_told_and_missing_usage_is_unknown(chunks, expected):
    assert await attempt(Server(*chunks).provider()) == expected


@pytest.mark.parametrize(
    "ending",
    [[], ["{"], [finish("error")], [{"error": {"code": 502}}], [{"error": "x"}]],
)
async def test_a_broken_stream_is_never_a_reply(ending):
    error = await failure(Server(delta(content="Half"), *ending).provider())
    assert (error.retryable, error.usage) == (True, None)


@pytest.mark.parametrize(
    ("status", "code", "retryable", "advice"),
    [
        (429, "rate_limit_exceeded", True, "rate limited"),
        (429, "insufficient_quota", False, "add credit"),
        (400, "context_length_exceeded", False, "`context`"),
        (401, "invalid_api_key", False, "`key_env`"),
        (404, "model_not_found", False, "model's name"),
        (307, "", False, "new base URL"),
        (500, "", True, "Try again"),
    ],
)
async def test_an_http_error_is_one_attempt_with_advice(status, code, retryable, advice):
    body, headers = {"error": {"message": "No.", "code": code}}, {"location": LOCAL}
    server = Server(response=httpx2.Response(status, json=body, headers=headers))
    error = await failure(server.provider())
    assert (error.retryable, error.usage, len(server.seen)) == (retryable, Usage(), 1)
    assert advice in str(error)


async def test_tool_calls_are_assembled_and_sent_back_with_their_results():
    server = Server(
        call(0, "a", name="read_file", arguments='{"path"'),
        call(1, name="read_file"),
        call(0, arguments=': "x"}'),
        call(0, "c", name="read_file", arguments="{}"),
        finish(),
    )
    reply = await attempt(server.provider(), ask(tools=(READ,)))
    assert reply.stop == "tools"
    assert reply.tool_uses == (
        ToolUse("a", "read_file", {"path": "x"}),
        ToolUse("call_0_1", "read_file", {}),
        ToolUse("c", "read_file", {}),
    )
    results = (ToolResult(Text("1")), ToolResult(Text("gone"), failed=True), ToolResult(Text("3")))
    request = ask(tools=(READ,), rounds=(ToolRound(reply, results),), tools_closed=True)
    await attempt(server.provider(), request)
    said, *answers = server.body["messages"][2:]
    assert said["tool_calls"][0]["function"] == {"name": "read_file", "arguments": '{"path":"x"}'}
    assert answers[1] == {"role": "tool", "tool_call_id": "call_0_1", "content": "Error: gone"}
    assert server.body["tool_choice"] == "none"


@pytest.mark.parametrize(
    ("url", "fields", "enforced"),
    [
        (LOCAL, {}, True),
        (LOCAL, {"tools": (READ,)}, False),
        (LOCAL, {"tools": (READ,), "tools_closed": True}, True),
    ],
)
async def test_a_schema_is_enforced_unless_that_would_shut_out_tools(url, fields, enforced):
    server = Server()
    await attempt(server.provider(url), ask(schema=VERDICT, **fields))
    assert ("response_format" in server.body) == enforced
    assert ("must fit this JSON Schema" in server.body["messages"][1]["content"]) != enforced
    assert b"x-words" not in server.seen[0].content


@pytest.mark.parametrize(
    ("home", "url", "sent"),
    [
        (None, None, True),
        (None, OPENAI + "/", True),
        (None, LOCAL, False),
        (None, "https://openai.invalid.example/v1", False),
        (None, "http://openai.invalid", False),
        (LOCAL, None, True),
        (LOCAL, LOCAL, True),
        (LOCAL, OPENAI, False),
        (LOCAL, "http://127.0.0.1:9/other/v1", False),
    ],
)
async def test_openai_credentials_go_only_where_they_were_configured(monkeypatch, home, url, sent):
    for name in ("OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Gateway: {KEY}\nauthorization: Bearer {KEY}")
    if home:
        monkeypatch.setenv("OPENAI_BASE_URL", home)
    server = Server()
    provider = server.provider(url)
    await provider.profile()
    await attempt(provider)
    assert {KEY in str(request.headers.raw) for request in server.seen} == {sent}


async def test_another_endpoint_gets_its_own_key(monkeypatch):
    server = Server()
    assert "Set ROUTER" in str(await failure(server.provider(key_env="ROUTER")))
    monkeypatch.setenv("ROUTER", "its-own\n")
    await attempt(server.provider(key_env="ROUTER"))
    assert [request.headers["authorization"] for request in server.seen] == ["Bearer its-own"]


def listing(**entry):
    return {"/v1/models": {"data": [{"id": "other", "max_model_len": 5}, {"id": "m"} | entry]}}


LLAMA = listing(id="any.gguf", owned_by="llamacpp") | {
    "/props": {
        "default_generation_settings": {"n_ctx": 2048},
        "chat_template_caps": {"supports_tool_calls": False},
    }
}
OPENROUTER = listing(
    context_length=64_000, top_provider={"max_completion_tokens": 900}, supported_parameters=[]
)


@pytest.mark.parametrize(
    ("pages", "endpoint", "profile"),
    [
        (LLAMA, {}, Profile(2048, 512)),
        (LLAMA, {"context": 9000}, Profile(2048, 512)),
        (LLAMA, {"context": 1000, "small": True}, Profile(1000, 250, small=True)),
        (OPENROUTER, {}, Profile(64_000, 900)),
        (listing(max_model_len=100_000), {}, Profile(100_000, 16_000, tools=True)),
        (listing(id="m:latest", owned_by="library"), {}, Profile(4096, 1024, tools=True)),
        (listing(max_model_len="many"), {}, Profile(8192, 2048, tools=True)),
        ({"/v1/models": ["odd"]}, {}, Profile(8192, 2048, tools=True)),
        ({}, {"context": 32_000, "tools": False}, Profile(32_000, 8000)),
    ],
)
async def test_the_context_comes_from_the_server_then_settings_then_a_default(
    pages, endpoint, profile
):
    assert await Server(pages=pages).provider(**endpoint).profile() == profile


async def test_no_profile_is_guessed_while_the_server_is_loading():
    with pytest.raises(ProviderError, match="Loading") as caught:
        await Server(response=httpx2.Response(503, text="Loading")).provider().profile()
    assert caught.value.retryable
