"""A stand-in for a model, for tests and estimates. No model spec leads to it."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import msgspec
import trio
from msgspec.structs import replace

from runtime.models.provider import Progress, ProviderError
from runtime.models.testing.fake_replies import fake_reply
from runtime.values.calls import Profile, Reply, Request, Usage
from runtime.values.text import Text

__all__ = ["ScriptedProvider", "fake_reply"]

Line = str | dict[str, Any] | Reply | Exception
"""A reply's text, a typed reply's fields, a whole reply, or an error to raise."""

Script = Sequence[Line] | Callable[[Request], Line | Awaitable[Line]]

_PROFILE = Profile(context=1_000_000, max_output=128_000, tools=True)


class ScriptedProvider:
    """Answers with the lines of `script` in turn, or with what it returns for each request.

    With no script, it gives each request a reply of the right form that means nothing.
    """

    def __init__(self, script: Script | None = None, *, profile: Profile = _PROFILE) -> None:
        self.requests: list[Request] = []
        script = fake_reply if script is None else script
        self._script = (script,) if isinstance(script, str) else script
        self._profile = profile

    async def profile(self) -> Profile:
        return self._profile

    async def complete(self, request: Request, progress: Progress) -> Reply:
        number = len(self.requests)
        self.requests.append(request)
        if trio.lowlevel.in_trio_task():  # It also runs on an asyncio host's loop.
            await trio.lowlevel.checkpoint()
        if callable(self._script):
            result = self._script(request)
            line = await result if inspect.isawaitable(result) else result
        elif number < len(self._script):
            line = self._script[number]
        else:
            raise ProviderError(f"The script has no line for request {number + 1}.")
        if isinstance(line, Exception):
            raise line
        if isinstance(line, dict):
            line = msgspec.json.encode(line, enc_hook=str).decode()
        reply = Reply(Text(line.strip())) if isinstance(line, str) else line
        progress.content(reply.text)
        if reply.usage is not None:
            return reply
        output = min(Text(reply.text).tokens, request.max_tokens)
        return replace(reply, usage=Usage(request.tokens, output))

    async def aclose(self) -> None:
        pass
