"""A strict stand-in for Claude's Messages API, written from its documentation.

On loopback:

    with fake.serve() as url:
        subprocess.run(..., env=os.environ | fake.environment(url))

In virtual time, with ANTHROPIC_API_KEY set to `fake.key`:

    ApiProvider(Spec("anthropic", model), http_client=httpx2.AsyncClient(transport=fake.transport))

As a process, which prints its URL and serves `fake.totals` at /totals:

    python -m tests.support.fake_claude --port 0 --first-content 0.2 --duration 2
"""

import argparse
import contextlib
import hashlib
import itertools
import random
import signal
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import msgspec

from tests.support import fake_http, fake_rules
from tests.support.fake_answers import blocks_of, default_answer, schema_of
from tests.support.fake_http import Script
from tests.support.fake_rules import Invalid

KEY = "fake-key-for-tests"
MODELS = ("claude-opus-5-6", "claude-sonnet-5-6", "claude-fable-5-2", "claude-haiku-5-5")

ERROR_TYPES = {
    "400": "invalid_request_error",
    "401": "authentication_error",
    "402": "billing_error",
    "403": "permission_error",
    "404": "not_found_error",
    "408": "timeout_error",
    "409": "conflict_error",
    "413": "request_too_large",
    "429": "rate_limit_error",
    "500": "api_error",
    "502": "api_error",
    "503": "api_error",
    "529": "overloaded_error",
}
BROKEN_STREAMS = ("cut", "reset", "error_event", "bad_json")
RETRYABLE = ("408", "409", "429", "500", "502", "503", "529", "disconnect", "empty_body")
RETRYABLE += BROKEN_STREAMS
STALLS = ("pings", "silence")
"""These end only when the client gives up, so they suit virtual time."""
FATAL = ("400", "401", "402", "403", "404", "413", "spend_limit")
STOPS = ("refusal", "max_tokens", "model_context_window_exceeded", "schema_enforcement_failed")
FAULTS = (*RETRYABLE, *STALLS, *FATAL, *STOPS, "empty_reply")

RATE_LIMITS = {
    f"anthropic-ratelimit-{what}-{part}": str(amount)
    for what, amount in [("requests", 10**6), ("input-tokens", 10**10), ("output-tokens", 10**9)]
    for part in ("limit", "remaining")
}


@dataclass
class Received:
    """One request for a message, and what became of it."""

    body: dict
    at: float
    fault: str | None = None
    status: int | None = 200
    error: str = ""
    usage: dict = field(default_factory=dict)
    reply: str = ""

    @property
    def model(self):
        return self.body["model"]

    @property
    def prompt(self):
        return "\n\n".join(blocks_of(self.body))

    @property
    def schema(self):
        return schema_of(self.body)


class FakeClaude:
    """`answer(body)` gives text or content blocks; blocks that end in a `tool_use` stop for its
    result, and those that end in a `server_tool_use` pause. A thinking block is put first.

    `first_content` and `duration` are seconds from a request's arrival, and `pieces` is the
    number of deltas in each block. `faults` is a name from `FAULTS`, or None, for each valid
    request in turn, or else a function of the body that gives one. Past those, `fault_rate` of
    the requests draw one of `fault_kinds`, whatever order they arrive in. `rule(body, headers)`
    may give the message of a 400.
    """

    def __init__(
        self,
        answer=default_answer,
        *,
        key=KEY,
        models=MODELS,
        first_content=0.0,
        duration=0.0,
        pieces=4,
        faults=(),
        fault_rate=0.0,
        fault_kinds=RETRYABLE,
        seed=0,
        retry_after=0.05,
        headers=RATE_LIMITS,
        shortest_cached=1024,
        record=True,
        rule=lambda body, headers: None,
    ):
        self.answer, self.key, self.models, self.headers = answer, key, models, headers
        self.first_content, self.duration, self.pieces = first_content, duration, pieces
        self.faults = faults if callable(faults) else list(faults)
        self.fault_rate, self.fault_kinds, self.seed = fault_rate, fault_kinds, seed
        self.retry_after, self.record, self.rule = retry_after, record, rule
        self.requests = []
        self.totals = defaultdict(Counter)
        """By model: `requests`, the usage counters, and `billed` against `uncached` input."""
        self.transport = fake_http.mock_transport(self.respond)
        self._cache = fake_rules.PromptCache(shortest_cached)
        self._attempts = Counter()

    def serve(self, port=0):
        return fake_http.serve(self.respond, port)

    def environment(self, url):
        return {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": self.key}

    def billed_share(self, model=None):
        """What the input cost, as a share of what it would have cost without the cache."""
        total = self.totals[model] if model else sum(self.totals.values(), Counter())
        return total["billed"] / total["uncached"]

    def respond(self, method, path, headers, content, now):
        if (method, path) == ("GET", "/totals"):
            return _json(200, self.totals)
        authorized = headers.get("authorization") == f"Bearer {self.key}"
        if (method, path) == ("GET", "/v1/models") and authorized:
            sizes = {"max_input_tokens": fake_rules.CONTEXT, "max_tokens": fake_rules.MAX_OUTPUT}
            return _json(200, {"data": [{"id": model, **sizes} for model in self.models]})
        if (method, path) != ("POST", "/v1/messages"):
            return self._error(Received({}, now), "404" if authorized else "401")
        received = Received({}, now)
        if self.record:
            self.requests.append(received)
        if len(content) > 32_000_000:
            return self._error(received, "413")
        try:
            received.body = msgspec.json.decode(content, type=dict)
            if not authorized:
                return self._error(received, "401", "invalid API key")
            fake_rules.require("anthropic-version" in headers, "anthropic-version: required")
            if received.model not in self.models:
                return self._error(received, "404", f"model: {received.model}")
            if broken := self.rule(received.body, headers):
                return self._error(received, "400", broken)
            prefixes = fake_rules.validate(received.body)
        except (Invalid, msgspec.DecodeError, LookupError, TypeError) as error:
            return self._error(received, "400", f"{type(error).__name__}: {error}")
        received.fault = self._draw_fault(received.body, prefixes[-1].digest)
        return self._script(received, prefixes)

    def _draw_fault(self, body, digest):
        if callable(self.faults):
            fault = self.faults(body)
        else:
            fault = self.faults.pop(0) if self.faults else None
        if fault is None and self.fault_rate:
            self._attempts[digest] += 1
            rng = random.Random(f"{self.seed} {digest.hex()} {self._attempts[digest]}")
            fault = rng.choice(self.fault_kinds) if rng.random() < self.fault_rate else None
        assert fault is None or fault in FAULTS, f"{fault!r} is not one of {FAULTS}"
        return fault

    def _error(self, received, status, message=""):
        received.status, received.error = int(status), message or ERROR_TYPES[status]
        error, headers = {"type": ERROR_TYPES[status], "message": received.error}, {}
        if received.fault == "spend_limit":
            error["details"] = {"error_code": "enforced_spend_limit_reached"}
        elif status == "429":
            headers["retry-after-ms"] = str(round(self.retry_after * 1000))
        return _json(received.status, {"type": "error", "error": error}, headers)

    def _script(self, received, prefixes):
        headers = {"content-type": "text/event-stream", **self.headers}
        match received.fault:
            case status if status in ERROR_TYPES:
                return self._error(received, status)
            case "spend_limit":
                return self._error(received, "429", "You have reached your usage limits.")
            case "disconnect":
                received.status = None
                return Script(None, {}, ())
            case "empty_body":
                return Script(200, headers, ())
            case "silence":
                return Script(200, headers, [(10**9, None)])
            case "pings":
                return Script(200, headers, ((at, _event("ping")) for at in itertools.count()))
        message = self._message(received, prefixes)
        if not received.body.get("stream"):
            return _json(200, message, self.headers, self.duration)
        events = list(_events(message, self.pieces))
        if received.fault in BROKEN_STREAMS:
            overloaded = {"type": "overloaded_error", "message": "Overloaded"}
            events[-4:] = {
                "cut": [],
                "reset": [None],
                "error_event": [_event("error", error=overloaded)],
                "bad_json": [b'event: content_block_delta\ndata: {"type": \n\n', *events[-3:]],
            }[received.fault]
        step = max(self.duration - self.first_content, 0) / (len(events) - 1)
        times = (self.first_content + step * index for index in itertools.count())
        return Script(200, headers, zip(times, events, strict=False))

    def _message(self, received, prefixes):
        body, thought = received.body, "Weighing the task."
        signature = fake_rules.signature(prefixes[-1], thought)
        content = [{"type": "thinking", "thinking": thought, "signature": signature}]
        if received.fault not in ("refusal", "empty_reply") and (answer := self.answer(body)):
            content += map(dict, fake_rules.content_of(answer))
        for index, block in enumerate(content):
            if block["type"] in ("tool_use", "server_tool_use"):
                suffix = hashlib.sha256(f"{signature}{index}".encode()).hexdigest()[:20]
                block.setdefault("id", f"toolu_{suffix}")
        stops = {"tool_use": "tool_use", "server_tool_use": "pause_turn"}
        stop = stops.get(content[-1]["type"], "end_turn")
        if received.fault in STOPS:
            stop = received.fault
        last, room = content[-1], body["max_tokens"] * 4
        if len(text := last.get("text", "")) > room:
            last["text"], stop = text[:room], "max_tokens"
        elif text and received.fault in STOPS:
            last["text"] = text[: len(text) // 2]
        received.reply = "".join(block.get("text", "") for block in content)
        usage = self._cache.bill(body, prefixes, received.at, received.at + self.first_content)
        output = fake_rules.count_tokens(thought + received.reply)
        usage["output_tokens"] = min(output, body["max_tokens"])
        if searches := sum(block["type"] == "web_search_tool_result" for block in content):
            usage["server_tool_use"] = {"web_search_requests": searches}
        received.usage = usage
        self._count(received.model, usage, prefixes[-1].tokens)
        return {
            "id": f"msg_{signature[:20]}",
            "type": "message",
            "role": "assistant",
            "model": received.model,
            "content": content,
            "stop_reason": stop,
            "usage": usage,
        }

    def _count(self, model, usage, uncached):
        written = usage["cache_creation"]
        billed = usage["input_tokens"] + 0.1 * usage["cache_read_input_tokens"]
        billed += 1.25 * written["ephemeral_5m_input_tokens"]
        billed += 2 * written["ephemeral_1h_input_tokens"]
        counters = {name: n for name, n in usage.items() if name.endswith("_tokens")}
        self.totals[model].update(counters, requests=1, billed=billed, uncached=uncached)


def _json(status, value, headers=(), after=0.0):
    headers = {"content-type": "application/json", **dict(headers)}
    return Script(status, headers, [(after, msgspec.json.encode(value))])


def _event(kind, **fields):
    data = msgspec.json.encode({"type": kind, **fields})
    return b"event: %b\ndata: %b\n\n" % (kind.encode(), data)


def _events(message, pieces):
    usage = message["usage"]
    opening = usage | {"output_tokens": 1, "server_tool_use": None}
    start = message | {"content": [], "stop_reason": None, "usage": opening}
    # One write, so that the first content arrives at exactly the time that was set.
    pending = _event("message_start", message=start) + _event("ping")
    for index, block in enumerate(message["content"]):
        empty, deltas = _deltas(block, pieces)
        yield pending + _event("content_block_start", index=index, content_block=block | empty)
        pending = b""
        for delta in deltas:
            yield _event("content_block_delta", index=index, delta=delta)
        yield _event("content_block_stop", index=index)
    delta = {"stop_reason": message["stop_reason"]}
    if message["stop_reason"] == "refusal":
        delta["stop_details"] = {"type": "refusal", "category": "cyber", "explanation": None}
    yield _event("message_delta", delta=delta, usage=usage)
    yield _event("message_stop")


def _deltas(block, pieces):
    """The fields that a block starts without, and the deltas that fill them."""

    def split(kind, name, text):
        size = len(text) // pieces + 1
        return [{"type": kind, name: text[at : at + size]} for at in range(0, len(text), size)]

    match block:
        case {"type": "text", "text": text, "citations": citations}:
            cited = [{"type": "citations_delta", "citation": one} for one in citations]
            return {"text": "", "citations": []}, cited + split("text_delta", "text", text)
        case {"type": "text", "text": text}:
            return {"text": ""}, split("text_delta", "text", text)
        case {"type": "thinking", "thinking": thinking, "signature": signature}:
            return {"thinking": "", "signature": ""}, [
                {"type": "thinking_delta", "thinking": thinking},
                {"type": "signature_delta", "signature": signature},
            ]
        case {"input": arguments}:
            encoded = msgspec.json.encode(arguments).decode() if arguments else ""
            return {"input": {}}, split("input_json_delta", "partial_json", encoded)
    return {}, []


def main(answer=default_answer):
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--key", default=KEY)
    parser.add_argument("--first-content", type=float, default=0.0, metavar="SECONDS")
    parser.add_argument("--duration", type=float, default=0.0, metavar="SECONDS")
    parser.add_argument("--pieces", type=int, default=4, help="deltas in each content block")
    parser.add_argument("--fault-rate", type=float, default=0.0)
    parser.add_argument("--seed", type=int, default=0)
    options = vars(parser.parse_args())
    port = options.pop("port")
    with FakeClaude(answer, **options, record=False).serve(port) as url:
        print(url, flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            signal.pause()


if __name__ == "__main__":
    main()
