"""What it takes to call a provider directly."""

import json
from contextlib import aclosing

import pytest

from runtime.models.provider import ProviderError
from runtime.values.calls import Block, Request, ToolSpec
from runtime.values.text import EMPTY, Text

READ = ToolSpec(
    "read_file",
    "files",
    Text("Read a file."),
    Text('{"type": "object", "properties": {"path": {"type": "string"}}}'),
)

VERDICT = Text(
    json.dumps(
        {
            "type": "object",
            "properties": {
                "winner": {"type": "string", "enum": ["red", "blue"]},
                "score": {"type": "integer", "minimum": 1, "maximum": 5},
                "why": {"type": "string", "x-words": [5, 20], "maxLength": 400},
                "points": {
                    "type": "array",
                    "description": "5 to 8 points.",
                    "items": {"type": "string"},
                    "minItems": 5,
                    "maxItems": 8,
                },
            },
            "required": ["winner", "score", "points"],
        }
    )
)


class Watcher:
    """A `Progress` that keeps what it is told."""

    def __init__(self):
        self.seen_headers = {}
        self.pieces = []
        self.notices = {}

    def queued(self):
        pass

    def taken(self):
        pass

    def headers(self, headers):
        self.seen_headers = dict(headers)

    def notice(self, topic, text):
        self.notices[topic] = text

    def content(self, text):
        self.pieces.append(text)


def ask(*texts, system="You debate.", **fields):
    blocks = tuple(Block(EMPTY, Text(text)) for text in texts or ["Argue."])
    return Request(Text(system), blocks, **fields)


async def attempt(provider, request=None, progress=None):
    async with aclosing(provider):
        return await provider.complete(request or ask(), progress or Watcher())


async def failure(provider, request=None):
    with pytest.raises(ProviderError) as caught:
        await attempt(provider, request)
    return caught.value
