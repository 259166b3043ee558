"""How fast a model reads and writes on this machine."""

from collections.abc import Mapping

import trio

from runtime.models.provider import Provider
from runtime.values.calls import Block, Request, Shape, Speed, Usage
from runtime.values.text import EMPTY, Text

_WARM_UP = "Say hello."
_SAMPLE = (
    " ".join(
        f"On day {day} the ferry left the harbour with {3 * day} cars." for day in range(1, 21)
    )
    + " Describe the ferry's month."
)
_INSTANT = 0.001


class _Stopwatch:
    """The first content marks the end of the reading."""

    def __init__(self) -> None:
        self.began = trio.current_time()
        self.first: float | None = None

    def queued(self) -> None: ...

    def taken(self) -> None:
        self.began = trio.current_time()

    def headers(self, headers: Mapping[str, str]) -> None: ...

    def notice(self, topic: str, text: str) -> None:
        pass

    def content(self, text: str) -> None:
        if self.first is None:
            self.first = trio.current_time()


async def measure(provider: Provider) -> Speed:
    """It makes two calls outside any journal or budget, so it is only for a free model."""
    # A model's first call also brings its weights in from the disk.
    await provider.complete(_request(_WARM_UP, 2), _Stopwatch())
    watch = _Stopwatch()
    usage = (await provider.complete(_request(_SAMPLE, 24), watch)).usage or Usage()
    ended = trio.current_time()
    first = ended if watch.first is None else watch.first
    return Speed(_rate(usage.input, first - watch.began), _rate(usage.output - 1, ended - first))


def _request(prompt: str, words: int) -> Request:
    return Request(EMPTY, (Block(EMPTY, Text(prompt)),), shape=Shape((words, words + 6)))


def _rate(tokens: int, seconds: float) -> float:
    return max(round(tokens / max(seconds, _INSTANT), 1), 0.1)
