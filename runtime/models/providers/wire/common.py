"""What the wire formats share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from runtime.models.provider import Progress
from runtime.models.providers.server import Server
from runtime.models.providers.strict import strict_schema
from runtime.settings import Feature
from runtime.values.calls import Reply, Request, ToolSpec, ToolUse, Usage
from runtime.values.text import Text

Json = dict[str, Any]

CACHE_MARK = {"cache_control": {"type": "ephemeral"}}
_STATED_SCHEMA = "The reply must fit this JSON Schema:\n"


class Target(Struct, frozen=True):
    """The model that a body is built for, and what it must not be sent."""

    model: str
    without: frozenset[Feature]
    small: bool = False
    routed_claude: bool = False
    """Claude, behind a router that speaks another format."""

    def takes(self, feature: Feature) -> bool:
        return feature not in self.without

    def tools(self, request: Request) -> tuple[ToolSpec, ...]:
        return request.tools if self.takes("tools") else ()

    def parts(self, request: Request, stated: str) -> list[tuple[str, bool]]:
        """The texts of the prompt that are not blank, and whether each ends a prefix to cache."""
        parts: list[tuple[str, bool]] = []
        for index, block in enumerate(request.blocks):
            if (text := block.render()) and not text.isspace():
                parts.append((text, False))
            if index in request.cache and parts and self.takes("cache"):
                parts[-1] = (parts[-1][0], True)
        return [*parts, (stated, False)] if stated else parts


class Assembler(ABC):
    """Builds one reply from the events of one stream."""

    def __init__(self, server: Server, request: Request, progress: Progress) -> None:
        self._server = server
        self._request = request
        self._progress = progress
        self.size = 0
        """Bytes of content so far."""
        self.usage: Usage | None = None
        self.begun = False
        """The model has started, so a failure may be billed."""
        self.ended = False
        self.prepare()

    @abstractmethod
    def prepare(self) -> None: ...

    @abstractmethod
    def feed(self, data: Any) -> None:
        """Take one event, or the whole body of a server that did not stream."""

    @abstractmethod
    def reply(self, *, done: bool) -> Reply | None:
        """The reply, if it is whole. `done` means that the stream closed with `[DONE]`."""


class Wire(NamedTuple):
    path: str
    listing: str
    """The path of the list of models."""
    body: Callable[[Request, Target], Json]
    assembler: type[Assembler]


def text_parts(request: Request, target: Target, stated: str) -> list[Json]:
    """The prompt as Claude takes it, with a mark at the end of each prefix to cache."""
    return [
        {"type": "text", "text": text} | (CACHE_MARK if marked else {})
        for text, marked in target.parts(request, stated)
    ]


def typed_by(request: Request, target: Target, *, enforce: bool, bounds: bool) -> tuple[Any, str]:
    """The schema for the server to enforce, or else the text that states it in the prompt."""
    schema = request.schema and strict_schema(request.schema, bounds=bounds, small=target.small)
    if not schema:
        return None, ""
    if enforce and target.takes("schema"):
        return msgspec.json.decode(schema), ""
    return None, _STATED_SCHEMA + bytes(schema).decode()


def tool_schema(tool: ToolSpec) -> Any:
    return msgspec.json.decode(tool.schema.encode())


def arguments_of(use: ToolUse) -> str:
    return msgspec.json.encode(use.arguments, enc_hook=str).decode()


def usage_of(prompt: int, output: int, cached: int | None, written: int | None) -> Usage:
    """From OpenAI's counters, where the prompt's includes what was cached."""
    counts = (prompt - (cached or 0) - (written or 0), output, cached or 0, written or 0)
    return Usage(*(max(count, 0) for count in counts))


class _Native(Struct, frozen=True):
    """What `Reply.native` holds. Thinking is valid only for the model that did it."""

    model: str
    content: list[Any]


def as_native(author: str, content: list[Any]) -> Text:
    return Text(msgspec.json.encode(_Native(author, content)).decode())


def native_content(reply: Reply, author: str) -> list[Any]:
    """What to send back verbatim in a tool loop. It is empty if another wrote the reply."""
    if not reply.native:
        return []
    native = msgspec.json.decode(reply.native.encode(), type=_Native)
    return native.content if native.model == author else []
