"""A stand-in for a server of Chat Completions, with room for one server's habits."""

import json

from tests.support import fake_http
from tests.support.fake_answers import default_answer, stated_in
from tests.support.fake_http import Script

KEY = "fake-key-for-tests"


def delta(**fields):
    return {"choices": [{"delta": fields, "finish_reason": None}]}


def finish(reason="stop"):
    return {"choices": [{"delta": {}, "finish_reason": reason}]}


def streamed(*chunks):
    lines = (chunk if isinstance(chunk, str) else json.dumps(chunk) for chunk in chunks)
    events = [(0, f"data: {line}\n\n".encode()) for line in lines]
    return Script(200, {"content-type": "text/event-stream"}, events)


def whole(status, value):
    return Script(status, {"content-type": "application/json"}, [(0, json.dumps(value).encode())])


def rejection(message, status=400):
    return whole(status, {"error": {"message": message, "type": "invalid_request_error"}})


def filler(body):
    """Nonsense that meets whatever the request asks for."""
    prompt = next(message["content"] for message in body["messages"] if message["role"] == "user")
    if isinstance(prompt, list):
        prompt = "\n\n".join(part["text"] for part in prompt)
    schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
    asked = {
        "model": body["model"],
        "messages": [{"content": prompt}],
        "output_config": {"format": {"schema": schema or stated_in(prompt)}},
    }
    return streamed(delta(content=default_answer(asked)), finish(), "[DONE]")


class FakeChat:
    """`habit(body)` gives a `Script`, or None for filler. `listed` are its models' entries."""

    def __init__(self, habit=lambda body: None, *, listed=()):
        self.habit, self.listed = habit, list(listed)
        self.bodies, self.headers = [], []
        self.transport = fake_http.mock_transport(self.respond)

    def respond(self, method, path, headers, content, now):
        self.headers.append(dict(headers))
        if method == "GET":
            return whole(200, {"data": self.listed})
        if not path.endswith("/chat/completions"):
            return rejection("No such route.", 404)
        self.bodies.append(body := json.loads(content))
        return self.habit(body) or filler(body)
