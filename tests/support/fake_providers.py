"""Any row of the registry, pointed at a fake of its wire format on loopback."""

import base64
import contextlib
import json
import re
import struct
import zlib

from msgspec.structs import replace

from runtime.models.registry import APIS
from tests.support import fake_http
from tests.support.fake_chat import KEY, FakeChat, rejection
from tests.support.fake_claude import FakeClaude
from tests.support.fake_responses import FakeResponses


def fake_for(prefix):
    api = APIS[prefix]
    if api.wire == "messages":
        return FakeClaude(models=api.defaults)
    return FakeResponses() if api.wire == "responses" else FakeChat()


@contextlib.contextmanager
def serving(prefix, fake, monkeypatch):
    """Give the provider a dummy key and the fake's address. Yields each request's headers."""
    api, seen = APIS[prefix], []
    front = {"bedrock": _bedrock, "vertex": _vertex, "foundry": _foundry}.get(prefix)

    def respond(method, path, headers, content, now):
        seen.append(headers)
        if front:
            return front(fake, path, headers, json.loads(content), now)
        return fake.respond(method, path, headers, content, now)

    with fake_http.serve(respond) as url:
        monkeypatch.setenv("AWS_REGION", "eu-west-1")
        for name in api.keys[:1]:
            monkeypatch.setenv(name, KEY)
        for name in api.needs[-1:]:
            monkeypatch.setenv(name, url if name == api.url_env else "a-project")
        monkeypatch.setitem(APIS, prefix, replace(api, url=url))
        yield seen


def _forward(fake, key, body, now):
    headers = {"authorization": key, "anthropic-version": body.pop("anthropic_version", "")}
    return fake.respond("POST", "/v1/messages", headers, json.dumps(body).encode(), now)


def _foundry(fake, path, headers, body, now):
    return _forward(fake, f"Bearer {headers.get('api-key')}", body, now)


def _vertex(fake, path, headers, body, now):
    route = (
        r"/projects/a-project/locations/global/publishers/anthropic/models/(.+):streamRawPredict"
    )
    if not (found := re.fullmatch(route, path)) or "model" in body:
        return rejection("Not found.", 404)
    return _forward(fake, headers.get("authorization"), body | {"model": found[1]}, now)


def _bedrock(fake, path, headers, body, now):
    key = headers.get("authorization", "")
    if key.startswith("AWS4-HMAC-SHA256 Credential=dummy/"):
        key = f"Bearer {KEY}"
    version = body.get("anthropic_version") or headers.get("anthropic-version")
    if version == "2026-10-21" and re.search(r"-4-[1-6]", body.get("model", path)):
        return rejection("This model does not support that API version.")
    if path == "/v1/messages":
        return _forward(fake, key, body, now)
    if not (found := re.fullmatch(r"/model/(.+)/invoke-with-response-stream", path)):
        return rejection("Not found.", 404)
    script = _forward(fake, key, body | {"model": found[1], "stream": True}, now)
    if script.status != 200:
        return script
    events = re.findall(rb"^data: (.*)$", b"".join(c for _, c in script.chunks), re.MULTILINE)
    kind = {"content-type": "application/vnd.amazon.eventstream"}
    return fake_http.Script(200, kind, [(0, _frame(event)) for event in events])


def _frame(event):
    """One message of AWS's event stream: lengths, headers and payload, with checksums."""
    fields = {b":message-type": b"event", b":event-type": b"chunk"}
    head = b"".join(
        bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value
        for name, value in fields.items()
    )
    payload = json.dumps({"bytes": base64.b64encode(event).decode()}).encode()
    prelude = struct.pack(">II", 16 + len(head) + len(payload), len(head))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + head + payload
    return message + struct.pack(">I", zlib.crc32(message))
