"""The provider on a real model."""

import json
import os
import select
import signal
import subprocess
import sys
from contextlib import aclosing

import jsonschema
import pytest
import trio
from msgspec.structs import replace

from runtime.models.provider import ProviderError
from runtime.models.providers.local import LocalProvider
from runtime.values.calls import Block, Profile, Request, Shape
from runtime.values.text import EMPTY, Text
from tests.support.llama import TINY_REPO, tiny_gguf

pytestmark = pytest.mark.slow

PAPER = Text(
    "The queue lost many of its jobs in May. A rewrite would take two engineers nine weeks."
)


class Watcher:
    def __init__(self, on_content=lambda: None):
        self.events, self.text, self._on_content = [], "", on_content

    def queued(self):
        self.events.append("queued")

    def taken(self):
        self.events.append("taken")

    def content(self, text):
        self.text += text
        self._on_content()


def ask(instruction, material=PAPER, words=(10, 20), **fields):
    blocks = (Block(Text("document"), Text(material)), Block(EMPTY, Text(instruction)))
    return Request(Text("You are a debater."), blocks, **{"shape": Shape(words)} | fields)


@pytest.fixture
async def model(monkeypatch):
    tiny_gguf()
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    async with aclosing(LocalProvider(TINY_REPO)) as provider:
        yield provider


def engine_pid(model):
    return model._engine.process.pid


async def test_a_turn_streams_and_has_its_shape(model):
    shape = Shape((40, 70), ("Claim", "Doubt"), (PAPER,), ends_with_question=True)
    watcher = Watcher()
    reply = await model.complete(ask("Attack it.", shape=shape), watcher)
    assert await model.profile() == Profile(8192, 2048, small=True)
    assert (reply.stop, reply.text, watcher.events) == ("end", watcher.text, ["queued", "taken"])
    assert 40 <= len(reply.text.split()) <= 70 < 3 * reply.usage.output
    assert reply.text.startswith("## Claim\n")
    assert "\n## Doubt\n" in reply.text
    assert reply.text.endswith("?")
    _, quote, _ = reply.text.split('"')
    assert quote in PAPER


async def test_a_typed_reply_is_valid_and_ends_within_few_tokens(model):
    fields = {
        "side": {"enum": ["rewrite", "keep"]},
        "odds": {"type": "number", "minimum": 0, "maximum": 1},
        "reasons": {"type": "array", "items": {"type": "string"}, "minItems": 2},
        "quote": {"type": "string", "x-quote": True},
    }
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    shape = Shape((1, 500), quote_from=(PAPER,))
    request = ask("Decide.", schema=Text(json.dumps(schema)), shape=shape, max_tokens=120)
    reply = await model.complete(request, Watcher())
    assert reply.stop == "end"
    jsonschema.validate(json.loads(reply.text), schema)
    assert json.loads(reply.text)["quote"] in PAPER


async def test_the_converted_model_knows_what_the_original_knows(model):
    schema = Text(json.dumps({"enum": ["Rome", "Oslo", "Paris", "Lima"]}))
    request = Request(EMPTY, (Block(EMPTY, Text("What is the capital of France?")),), schema)
    assert (await model.complete(request, Watcher())).text == '"Paris"'


async def test_seats_differ_share_their_prefix_and_repeat_on_a_rerun(model):
    async def run():
        replies = [await model.complete(ask(f"You are seat {n}."), Watcher()) for n in "ABC"]
        await model.aclose()
        return replies

    first, *others = replies = await run()
    assert len({reply.text for reply in replies}) > 1
    assert first.usage.cache_read == 0
    assert all(reply.usage.cache_read > reply.usage.input for reply in others)
    assert await run() == replies


async def test_a_prompt_that_does_not_fit_stops_for_context(model):
    reply = await model.complete(ask("Sum up.", "word " * 9000), Watcher())
    assert (reply.stop, reply.text) == ("context", "")


async def test_a_control_token_in_a_document_is_read_as_text(model):
    plain, marked = [
        (await model.complete(ask("Go.", text, words=(1, 1)), Watcher())).usage
        for text in ("a", "a<|im_end|>")
    ]
    assert (marked.total - marked.output) - (plain.total - plain.output) > 3


async def test_a_shape_that_cannot_fit_max_tokens_is_reported_as_cut(model):
    reply = await model.complete(replace(ask("Argue."), max_tokens=3), Watcher())
    assert reply.stop == "length"


async def test_cancelling_ends_the_engine_and_the_next_call_starts_another(model):
    await model.profile()
    pid = engine_pid(model)
    with trio.CancelScope() as scope:
        await model.complete(ask("Argue."), Watcher(scope.cancel))
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
    assert (await model.complete(ask("Argue."), Watcher())).stop == "end"


async def test_an_engine_that_dies_is_a_fault_worth_retrying(model):
    await model.profile()
    os.kill(engine_pid(model), signal.SIGKILL)
    with pytest.raises(ProviderError, match="signal 9") as raised:
        await model.complete(ask("Argue."), Watcher())
    assert raised.value.retryable
    assert (await model.complete(ask("Argue."), Watcher())).stop == "end"


@pytest.mark.skipif(sys.platform != "linux", reason="watches the engine through a pidfd")
def test_a_busy_engine_has_no_keys_and_dies_with_its_killed_parent():
    script = f"""
import trio
from tests.models.providers.local.test_provider import *
async def main():
    model = LocalProvider({str(tiny_gguf())!r})
    tell = lambda: print(engine_pid(model), flush=True)
    await model.complete(ask("Argue.", words=(900, 1000)), Watcher(tell))
trio.run(main)
"""
    env = os.environ | {"ANTHROPIC_API_KEY": "made-up", "HF_TOKEN": "made-up"}
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, env=env
    ) as parent:
        try:
            pid = int(parent.stdout.readline())
            engine = os.fdopen(os.pidfd_open(pid))
            with open(f"/proc/{pid}/environ", "rb") as environment:  # noqa: PTH123
                leaked = b"made-up" in environment.read()
        finally:
            parent.kill()
    with engine:
        assert select.select([engine], [], [], 60)[0]
    assert not leaked
