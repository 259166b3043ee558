"""Asking again without what a server refuses. Moot's own checks still judge the reply."""

import re
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from msgspec.structs import replace

from runtime.models.provider import Progress
from runtime.models.providers.server import Rejected, Server
from runtime.models.providers.wire.common import Json, Target, Wire
from runtime.settings import Feature
from runtime.values.calls import Reply, Request


class _Step(NamedTuple):
    sign: str
    """What the server's message holds when this is what it refused."""
    instead: str


_UNSUPPORTED = r"(?=.*(support|enable|allow|availab|permit|require|unknown|unrecogni))"
# In order of trial. Tools come last, because messages about the others mention them too.
_STEPS: dict[Feature, _Step] = {
    "stream_options": _Step(r"stream_options|include_usage", "may get no usage from it"),
    "max_tokens": _Step(r"max_completion_tokens", "sends max_completion_tokens"),
    "cache": _Step(r"cache_control|prompt_cache|caching", "marks nothing for the cache"),
    "effort": _Step(
        r"effort|\breasoning\b|encrypted.content|output_config:", "leaves the effort to the model"
    ),
    "web_search": _Step(r"web.search", "lets it search no more"),
    "schema": _Step(
        r"schema|response.format|output_(config|format)|text\.format|structured.output|grammar"
        r"|json.mode|invalid argument",
        "states the schema in the prompt, and checks the reply itself",
    ),
    "tool_choice": _Step(r"tool_choice", "leaves that out"),
    "tools": _Step(
        rf"^{_UNSUPPORTED}.*(\btools?\b|function.call)",
        "offers it none. Set the endpoint's `tools` to false, to give it passages instead",
    ),
}
_ONE_SCHEMA = re.compile(r"too (large|complex|many)|compil|invalid (schema|argument)", re.I)


class StepDown:
    """Sends one model its requests, and remembers what it refused while the process lasts."""

    def __init__(self, server: Server, wire: Wire) -> None:
        self._server = server
        self._wire = wire
        self._refused: dict[Feature, str] = {}
        """With the server's words, as in `_refused_schemas`."""
        self._refused_schemas: dict[bytes, str] = {}

    async def send(
        self,
        request: Request,
        target: Target,
        progress: Progress,
        post: Callable[[Json], Awaitable[Reply]],
    ) -> Reply:
        refused, schema = dict(self._refused), request.schema.digest if request.schema else b""
        if schema in self._refused_schemas:
            refused["schema"] = self._refused_schemas[schema]
        while True:
            target = replace(target, without=target.without.union(refused))
            try:
                reply = await post(self._wire.body(request, target))
                break
            except Rejected as error:
                if not (feature := self._culprit(error.said, request, target)):
                    raise
                refused[feature] = error.said
        # Only a reply shows that the right thing was left out.
        for feature, said in refused.items():
            if feature == "schema" and _ONE_SCHEMA.search(said):
                self._refused_schemas[schema] = said
            else:
                self._refused[feature] = said
            what = f"refused `{feature}` ({said}), so Moot {_STEPS[feature].instead}."
            progress.notice(feature, self._server.says(what))
        return reply

    def _culprit(self, said: str, request: Request, target: Target) -> Feature | None:
        """The first feature that the server names, and that the request really held."""
        sent = self._wire.body(request, target)
        for feature, step in _STEPS.items():
            lesser = replace(target, without=target.without | {feature})
            if re.search(step.sign, said, re.I) and self._wire.body(request, lesser) != sent:
                return feature
        return None
