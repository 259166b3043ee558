"""A stand-in for OpenAI's Responses API: as much of it as Moot and Codex need.

with FakeResponses().serve() as url:
    ...  # The base URL is f"{url}/v1".
"""

import json
from dataclasses import dataclass, field

from tests.support import fake_http
from tests.support.fake_answers import default_answer, stated_in
from tests.support.fake_http import Script
from tests.support.fake_rules import count_tokens

KEY = "fake-key-for-tests"
CACHED = 16
"""Of each request's input tokens, the most that are reported as read from the cache."""

FAULTS = {
    "401": (401, {"type": "invalid_request_error", "code": "invalid_api_key"}),
    "503": (503, {"type": "server_error"}),
    "usage_limit": (429, {"type": "usage_limit_reached", "plan_type": "plus"}),
}


@dataclass
class Received:
    """One request for a response."""

    body: dict
    headers: dict
    usage: dict = field(default_factory=dict)

    @property
    def prompt(self):
        """The user's messages."""
        return "\n\n".join(self.texts("user"))

    @property
    def schema(self):
        enforced = (self.body.get("text") or {}).get("format", {}).get("schema")
        return enforced or stated_in(self.prompt)

    def texts(self, role):
        items = self.body["input"]
        if isinstance(items, str):
            items = [{"role": "user", "content": items}]
        found = []
        for content in (i["content"] for i in items if i.get("role") == role and "content" in i):
            found += [content] if isinstance(content, str) else [p.get("text", "") for p in content]
        return found


def filler(received):
    """Nonsense that meets whatever the request asks for."""
    return default_answer(
        {
            "model": received.body["model"],
            "messages": [{"content": received.prompt}],
            "output_config": {"format": {"schema": received.schema}},
        }
    )


class FakeResponses:
    """`answer(received)` gives a reply's text, or its items. `rule(body)` may give the message
    of a 400. `faults` has a name from `FAULTS`, or None, for
    each authorized request in turn.
    """

    def __init__(self, answer=filler, *, key=KEY, faults=(), rule=lambda body: None):
        self.answer, self.key, self.faults = answer, key, list(faults)
        self.requests, self.rule = [], rule
        self.transport = fake_http.mock_transport(self.respond)

    def serve(self, port=0):
        return fake_http.serve(self.respond, port)

    def respond(self, method, path, headers, content, now):
        if method != "POST" or not path.endswith("/responses"):
            return _error(404, {"type": "invalid_request_error"})
        self.requests.append(received := Received(json.loads(content), dict(headers)))
        if headers.get("authorization") != f"Bearer {self.key}":
            return _error(*FAULTS["401"])
        if self.faults and (fault := self.faults.pop(0)):
            return _error(*FAULTS[fault])
        if broken := self.rule(received.body):
            return _error(400, {"type": "invalid_request_error", "message": broken})
        text = self.answer(received)
        sent, written = count_tokens(received.prompt), count_tokens(str(text))
        received.usage = {
            "input_tokens": sent,
            "input_tokens_details": {"cached_tokens": min(CACHED, sent)},
            "output_tokens": written,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": sent + written,
        }
        events = _events(f"resp_{len(self.requests)}", text, received)
        return Script(200, {"content-type": "text/event-stream"}, [(0, each) for each in events])


def _error(status, error):
    body = json.dumps({"error": {"message": error["type"], **error}}).encode()
    return Script(status, {"content-type": "application/json"}, [(0, body)])


def _events(id_, text, received):
    response = {"id": id_, "object": "response", "model": received.body["model"]}
    empty = {"type": "message", "id": f"msg_{id_}", "role": "assistant", "content": []}
    item = empty | {"content": [{"type": "output_text", "text": text, "annotations": []}]}
    output = [item] if isinstance(text, str) else text
    done = {"status": "completed", "output": output, "usage": received.usage}
    place = {"output_index": 0, "item_id": item["id"], "content_index": 0}
    events = {
        "response.created": {"response": response | {"status": "in_progress", "output": []}},
        "response.output_item.added": {"output_index": 0, "item": empty},
        "response.output_text.delta": place | {"delta": text},
        "response.output_item.done": {"output_index": 0, "item": item},
        "response.completed": {"response": response | done},
    }
    if not isinstance(text, str):
        events = {kind: events[kind] for kind in ("response.created", "response.completed")}
    for number, (kind, fields) in enumerate(events.items()):
        data = json.dumps({"type": kind, "sequence_number": number, **fields})
        yield f"event: {kind}\ndata: {data}\n\n".encode()
