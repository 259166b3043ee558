"""The Messages API as Claude Code uses it, which is more than the strict fake allows."""

import json

from tests.support import fake_http
from tests.support.agents import LOGIN
from tests.support.fake_answers import blocks_of, default_answer
from tests.support.fake_claude import _events, _json
from tests.support.fake_http import Script
from tests.support.fake_rules import content_of, count_tokens

TYPED = "StructuredOutput"
"""The tool through which Claude Code takes a typed reply."""
CACHED = 16

FAULTS = {
    "401": (401, "authentication_error", {}),
    "503": (503, "api_error", {}),
    "usage_limit": (
        429,
        "rate_limit_error",
        {
            "anthropic-ratelimit-unified-status": "rejected",
            "anthropic-ratelimit-unified-representative-claim": "five_hour",
        },
    ),
}


class Received:
    def __init__(self, body, headers):
        self.body, self.headers, self.usage = body, headers, {}
        self.prompt = "\n\n".join(blocks_of(body))
        self.tools = {tool["name"]: tool.get("input_schema") for tool in body.get("tools", ())}
        self.schema = self.tools.get(TYPED)


def filler(received):
    """Nonsense that meets whatever the request asks for."""
    return default_answer(
        received.body | {"output_config": {"format": {"schema": received.schema}}}
    )


class FakeForClaudeCode:
    """`answer(received)` gives text, which is JSON where a typed reply is due, or content blocks.

    `key` is a login's token or an API key. `faults` has a name from `FAULTS`, or None, for each
    authorized request in turn.
    """

    def __init__(self, answer=filler, *, key=LOGIN, faults=()):
        self.answer, self.key, self.faults = answer, key, list(faults)
        self.requests = []

    def serve(self, port=0):
        return fake_http.serve(self._respond, port)

    def _respond(self, method, path, headers, content, now):
        if (method, path) != ("POST", "/v1/messages"):
            return _error(404, "not_found_error", {})
        self.requests.append(received := Received(json.loads(content), headers))
        if headers.get("x-api-key", headers.get("authorization", "")[7:]) != self.key:
            return _error(*FAULTS["401"])
        if self.faults and (fault := self.faults.pop(0)):
            return _error(*FAULTS[fault])
        answer = self.answer(received)
        if received.schema and isinstance(answer, str):
            answer = [{"type": "tool_use", "name": TYPED, "input": json.loads(answer)}]
        blocks = [dict(block) for block in content_of(answer)]
        for number, block in enumerate(blocks):
            if block["type"] == "tool_use":
                block.setdefault("id", f"toolu_{len(self.requests)}_{number}")
        received.usage = {
            "input_tokens": count_tokens(received.prompt),
            "cache_read_input_tokens": CACHED,
            "output_tokens": count_tokens(json.dumps(blocks)),
        }
        message = {
            "id": f"msg_{len(self.requests)}",
            "type": "message",
            "role": "assistant",
            "model": received.body["model"],
            "content": blocks,
            "stop_reason": "tool_use" if blocks[-1]["type"] == "tool_use" else "end_turn",
            "usage": received.usage,
        }
        chunks = [(0, event) for event in _events(message, pieces=2)]
        return Script(200, {"content-type": "text/event-stream"}, chunks)


def _error(status, kind, headers):
    return _json(status, {"type": "error", "error": {"type": kind, "message": kind}}, headers)
