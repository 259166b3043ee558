import gc
import json
import socket
import subprocess
import sys
from contextlib import aclosing

import httpx2
import jsonschema
import pytest
import trio

from runtime.models.provider import ProviderError, Spec
from runtime.models.providers.api import ApiProvider
from runtime.models.providers.wire.messages import MAX_WEB_SEARCHES
from runtime.settings import Endpoint
from runtime.values.calls import Profile, Reply, ToolResult, ToolRound, ToolUse, Usage
from runtime.values.text import Text
from tests.support import fake_http
from tests.support.attempts import READ, VERDICT, Watcher, ask, attempt, failure
from tests.support.fake_claude import BROKEN_STREAMS, FATAL, KEY, RETRYABLE, STALLS, FakeClaude

pytestmark = pytest.mark.filterwarnings("error")

MODEL = "claude-sonnet-5-6"
LOCAL = "http://127.0.0.1:9"
SHARED = "A long shared document. " * 400


@pytest.fixture(autouse=True)
def _key(_isolated, monkeypatch, tmp_path):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("HOME", str(tmp_path))  # The SDK looks there for a login.


def claude(fake, model=MODEL, **endpoint):
    client = httpx2.AsyncClient(transport=fake.transport)
    return ApiProvider(Spec("anthropic", model), {LOCAL: Endpoint(**endpoint)}, http_client=client)


def answering(handler, model=MODEL, **endpoint):
    client = httpx2.AsyncClient(transport=httpx2.MockTransport(handler))
    return ApiProvider(Spec("anthropic", model), {LOCAL: Endpoint(**endpoint)}, http_client=client)


def stream(*events):
    return b"".join(
        b"event: message\r\ndata: %b\r\n\r\n" % json.dumps(e, ensure_ascii=False).encode()
        for e in events
    )


def text_events(text, stop="end_turn"):
    return [
        {"type": "message_start", "message": {"usage": {"input_tokens": 9, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 4}},
        {"type": "message_stop"},
    ]


def streaming(*events):
    return answering(lambda _: httpx2.Response(200, content=stream(*events)))


async def test_a_reply_streams_with_its_usage_and_headers_and_without_its_thinking():
    fake, watcher = FakeClaude(lambda _: " Keep it. \n"), Watcher()
    reply = await attempt(claude(fake), ask("One.", "Two.", effort="high"), watcher)
    (sent,) = fake.requests
    assert reply == Reply("Keep it.", "end", Usage(7, sent.usage["output_tokens"]))
    assert (watcher.pieces[0], "".join(watcher.pieces)) == ("", " Keep it. \n")
    assert "anthropic-ratelimit-requests-remaining" in watcher.seen_headers
    assert (sent.body["system"], sent.prompt) == ("You debate.", "One.\n\nTwo.")
    assert sent.body["output_config"] == {"effort": "high"}


async def test_a_stream_may_be_split_at_any_byte_and_hold_unknown_events():
    async def bytewise():
        for byte in stream({"type": "novel"}, *text_events("naïve \u2028 話")):
            yield bytes([byte])

    reply = await attempt(answering(lambda _: httpx2.Response(200, content=bytewise())))
    assert reply == Reply("naïve \u2028 話", "end", Usage(9, 4))


async def test_a_stream_cut_at_any_byte_is_never_a_reply():
    whole = stream(*text_events("Hello")).rstrip()
    sizes = iter(range(len(whole)))
    async with aclosing(
        answering(lambda _: httpx2.Response(200, content=whole[: next(sizes)]))
    ) as p:
        for _ in whole:
            with pytest.raises(ProviderError) as caught:
                await p.complete(ask(), Watcher())
            assert caught.value.retryable


@pytest.mark.parametrize(
    "event",
    [
        [],
        {"type": "content_block_delta", "index": 7, "delta": {"text": "x"}},
        {"type": "content_block_start", "content_block": {"text": "x"}},
        {"type": "content_block_start", "content_block": {"type": "text", "text": 5}},
    ],
)
async def test_an_event_that_makes_no_sense_is_worth_a_retry(event):
    assert (await failure(streaming(event, *text_events("Hello")))).retryable


async def test_a_whole_reply_stands_when_its_connection_then_hangs_or_breaks(autojump_clock):
    for last in [(10**6, b"\n"), (0, None)]:
        script = fake_http.Script(200, {}, [(0, stream(*text_events("Hello"))), last])
        client = httpx2.AsyncClient(transport=fake_http.mock_transport(lambda *_, s=script: s))
        with trio.fail_after(60):
            assert (
                await attempt(ApiProvider(Spec("anthropic", MODEL), http_client=client))
            ).text == "Hello"


async def test_a_typed_reply_is_asked_for_in_the_subset_that_claude_takes():
    fake = FakeClaude()
    reply = await attempt(claude(fake), ask(schema=VERDICT))
    jsonschema.validate(json.loads(reply.text), json.loads(VERDICT))
    assert fake.requests[0].schema["properties"]["why"] == {"type": "string"}


async def test_blank_text_is_left_out_and_its_cache_mark_moves_up():
    fake = FakeClaude()
    await attempt(claude(fake), ask(SHARED, " ", "Argue.", system="", cache=(1,)))
    assert "cache_control" in fake.requests[0].body["messages"][0]["content"][0]


async def test_a_marked_prefix_is_written_once_and_then_read():
    fake = FakeClaude()
    first = await attempt(claude(fake), ask(SHARED, "Seat one.", cache=(0,)))
    second = await attempt(claude(fake), ask(SHARED, "Seat two.", cache=(0,)))
    assert first.usage.cache_write == second.usage.cache_read > 2000
    assert first.usage.cache_read == second.usage.cache_write == 0


@pytest.mark.parametrize(
    ("reason", "stop", "text"),
    [
        ("end_turn", "end", "Half"),
        ("stop_sequence", "end", "Half"),
        ("max_tokens", "length", "Half"),
        ("model_context_window_exceeded", "context", "Half"),
        ("pause_turn", "paused", "Half"),
        ("refusal", "refused", ""),
        ("schema_enforcement_failed", "malformed", ""),
        ("tool_use", "malformed", ""),
        ("not_yet_invented", "malformed", ""),
    ],
)
async def test_every_stop_reason_is_told_with_what_it_cost(reason, stop, text):
    reply = await attempt(streaming(*text_events("Half", reason)))
    assert (reply.stop, reply.text, reply.usage) == (stop, text, Usage(9, 4))


async def test_a_reply_past_the_size_limit_is_malformed():
    reply = await attempt(claude(FakeClaude(lambda _: "話" * 400_000)), ask(max_tokens=128_000))
    assert reply == Reply("", "malformed")


def reads_twice(body):
    if len(body["messages"]) == 5:
        return "Done."
    use = {"type": "tool_use", "name": "read_file"}
    return [
        {"type": "text", "text": ""},
        use | {"input": {"path": "é.py"}},
        use | {"input": {}},
    ]


async def test_a_tool_loop_returns_thinking_verbatim_and_ends_when_tools_are_closed():
    fake, rounds = FakeClaude(reads_twice), ()
    results = (ToolResult(Text("print()")), ToolResult(Text(""), failed=True))
    for _ in range(2):
        request = ask("a", "b", SHARED, tools=(READ,), rounds=rounds, cache=(0, 1, 2))
        reply = await attempt(claude(fake), request)
        assert reply.stop == "tools"
        assert [use.arguments for use in reply.tool_uses] == [{"path": "é.py"}, {}]
        rounds += (ToolRound(reply, results),)
    request = ask("a", "b", SHARED, tools=(READ,), rounds=rounds, tools_closed=True)
    assert (await attempt(claude(fake), request)).text == "Done."
    _, middle, last = (sent.body for sent in fake.requests)
    assert last["tool_choice"] == {"type": "none"}
    assert last["messages"][1]["content"][0]["type"] == "thinking"
    assert [result["is_error"] for result in last["messages"][2]["content"]] == [False, True]
    assert "cache_control" in middle["messages"][-1]["content"][-1]
    assert "cache_control" not in last["messages"][-1]["content"][-1]


async def test_a_tool_loop_can_go_on_with_another_model():
    fake = FakeClaude(reads_twice)
    opus = await attempt(claude(fake, "claude-opus-5-6"), ask(tools=(READ,)))
    other = Reply(Text("Looking."), "tools", tool_uses=(ToolUse("read:0", "read_file", {}),))
    result = ToolResult(Text("x"))
    rounds = (ToolRound(opus, (result, result)), ToolRound(other, (result,)))
    assert (await attempt(claude(fake), ask(tools=(READ,), rounds=rounds))).text == "Done."


def searches(body):
    search = {"type": "server_tool_use", "name": "web_search", "input": {"query": "trio"}}
    if len(body["messages"]) == 1:
        return [{"type": "text", "text": "Searching."}, search]
    return [
        {"type": "text", "text": "So far."},
        {"type": "web_search_tool_result", "tool_use_id": "x", "content": []},
        {"type": "text", "text": "It is "},
        {"type": "text", "text": "fast.", "citations": [{"url": "https://example.org/a"}]},
    ]


@pytest.mark.parametrize(
    ("schema", "text"), [(None, "So far.\n\nIt is fast."), (VERDICT, "It is fast.")]
)
async def test_a_paused_web_search_is_sent_back_to_go_on(schema, text):
    fake = FakeClaude(searches)
    paused = await attempt(claude(fake), ask(web_search=True, schema=schema))
    assert (paused.stop, paused.tool_uses) == ("paused", ())
    rounds = (ToolRound(paused, ()),)
    reply = await attempt(claude(fake), ask(web_search=True, schema=schema, rounds=rounds))
    assert (reply.text, reply.usage.web_searches) == (text, 1)
    assert "https://example.org/a" in reply.native
    assert fake.requests[0].body["tools"][0]["max_uses"] == MAX_WEB_SEARCHES


@pytest.mark.parametrize("fault", RETRYABLE + FATAL)
async def test_each_fault_is_one_attempt_and_says_whether_to_retry_and_what_it_cost(fault):
    fake = FakeClaude(faults=[fault], retry_after=1.5)
    error = await failure(claude(fake))
    assert len(fake.requests) == 1
    assert error.retryable == (fault in RETRYABLE)
    assert (error.rate_limited, error.retry_after) == (
        (True, 1.5) if fault == "429" else (False, None)
    )
    may_be_billed = fault in (*BROKEN_STREAMS, "disconnect", "empty_body")
    assert error.usage == (None if may_be_billed else Usage())


@pytest.mark.parametrize(
    ("kind", "retryable", "rate_limited"),
    [
        ("overloaded_error", True, False),
        ("rate_limit_error", True, True),
        ("invalid_request_error", False, False),
    ],
)
async def test_an_error_event_is_judged_by_its_type(kind, retryable, rate_limited):
    event = stream({"type": "error", "error": {"type": kind, "message": "No."}})
    body = event.replace(b"event: message", b"event: error")
    error = await failure(answering(lambda _: httpx2.Response(200, content=body)))
    assert (error.retryable, error.rate_limited, error.usage) == (retryable, rate_limited, Usage())


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("7", 7), ("Mon, 01 Jan 2001 00:00:00 GMT", 0), ("nan", None), ("-1", None), ("soon", None)],
)
async def test_retry_after_is_read_in_each_of_its_forms(header, seconds):
    response = httpx2.Response(503, headers={"retry-after": header}, text="<h1>Down</h1>")
    assert (await failure(answering(lambda _: response))).retry_after == seconds


@pytest.mark.parametrize("fault", STALLS)
async def test_a_stalled_stream_shows_no_progress_and_can_be_cancelled(fault, autojump_clock):
    watcher = Watcher()
    with trio.move_on_after(1000) as scope:
        await attempt(claude(FakeClaude(faults=[fault])), progress=watcher)
    assert scope.cancelled_caught
    assert watcher.pieces == []


async def test_messages_give_the_cause_and_the_next_step():
    assert "Check ANTHROPIC_API_KEY" in str(await failure(claude(FakeClaude(key="another"))))
    assert "Check the model's name" in str(await failure(claude(FakeClaude(), "claude-sonet")))
    assert "Raise the limit" in str(await failure(claude(FakeClaude(faults=["spend_limit"]))))
    assert "fewer documents" in str(await failure(claude(FakeClaude()), ask("x" * 4_100_000)))


async def test_a_key_that_the_server_echoes_is_not_repeated():
    echo = httpx2.Response(401, json={"error": {"message": "x" * 390 + KEY}})
    assert KEY[:8] not in str(await failure(answering(lambda _: echo)))


@pytest.mark.parametrize(
    ("variable", "value", "advice"),
    [
        ("ANTHROPIC_API_KEY", "", "Set ANTHROPIC_API_KEY"),
        ("ANTHROPIC_API_KEY", "“pasted-key”", "stray characters"),
        ("ANTHROPIC_BASE_URL", "localhost:8080", "starts http://"),
        ("ANTHROPIC_BASE_URL", "http://localhost:port", "starts http://"),
    ],
)
async def test_a_bad_variable_is_named_before_anything_is_sent(
    monkeypatch, variable, value, advice
):
    monkeypatch.setenv(variable, value)
    fake = FakeClaude()
    error = await failure(claude(fake))
    assert advice in str(error)
    assert (error.retryable, fake.requests) == (False, [])


async def test_an_endpoint_may_have_a_key_of_its_own(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", LOCAL + "/")
    monkeypatch.setenv("GATEWAY", "the-gateway's")
    reply = await attempt(claude(FakeClaude(key="the-gateway's"), key_env="GATEWAY"))
    assert reply.stop == "end"


async def test_a_current_models_profile_takes_no_request():
    profile = await answering(lambda _: pytest.fail("asked")).profile()
    assert profile == Profile(1_000_000, 128_000, tools=True, web_search=True)


async def test_an_older_model_is_looked_up_and_sent_no_effort():
    def server(request):
        if request.method == "GET":
            older = {"id": "claude-old", "max_input_tokens": 200_000, "max_tokens": 8_000}
            older["capabilities"] = {"effort": {"supported": False}}
            return httpx2.Response(200, json={"data": [older]})
        assert b"effort" not in request.content
        return httpx2.Response(200, content=stream(*text_events("Hello")))

    provider = answering(server, "claude-old")
    assert await provider.profile() == Profile(200_000, 8_000, tools=True, web_search=True)
    assert (await attempt(provider)).text == "Hello"


async def test_settings_give_another_server_a_smaller_context(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", LOCAL)
    provider = answering(lambda _: httpx2.Response(404), context=4000, tools=False, small=True)
    assert await provider.profile() == Profile(4000, 1000, small=True)


async def test_a_server_that_is_down_cost_nothing(monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        error = await failure(ApiProvider(Spec("anthropic", MODEL)))
    assert (error.retryable, error.usage) == (True, Usage())
    assert "cannot be reached" in str(error)


async def test_streams_on_real_sockets_fail_alone_and_leave_nothing_behind(monkeypatch):
    faults = [*RETRYABLE, *[None] * 30]
    fake, outcomes = FakeClaude(duration=0.05, faults=["pings", *faults]), []

    async def call():
        try:
            outcomes.append((await provider.complete(ask(SHARED), Watcher())).text)
        except ProviderError as error:
            outcomes.append(error.retryable)

    with fake.serve() as url:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", url)
        async with aclosing(ApiProvider(Spec("anthropic", MODEL))) as provider:
            with trio.CancelScope() as scope:
                impatient = Watcher()
                impatient.headers = lambda _: scope.cancel()
                await provider.complete(ask(), impatient)
            async with trio.open_nursery() as nursery:
                for _ in faults:
                    nursery.start_soon(call)
    gc.collect()  # An abandoned generator or socket warns now, which fails the test.
    assert outcomes.count(True) == len(RETRYABLE)
    assert outcomes.count(fake.requests[-1].reply) == 30


def test_making_a_provider_imports_no_sdk():
    source = """
import sys
from runtime.models.provider import Spec
from runtime.models.providers.api import ApiProvider
ApiProvider(Spec("anthropic", "m")), ApiProvider(Spec("openai", "m"))
assert not {"anthropic", "openai", "httpx2"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", source], check=True)
