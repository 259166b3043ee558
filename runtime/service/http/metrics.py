"""What a server tells Prometheus."""

import time
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import get_args

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from runtime.values.result import LiveStatus, Status

MEDIA_TYPE = "text/plain; version=0.0.4"

_BUCKETS = (0.005, 0.025, 0.1, 0.25, 1.0, 5.0, 30.0)
_METHODS = ("GET", "HEAD", "POST", "DELETE")


class Metrics:
    """Labels come from fixed sets, so that no client can make them grow."""

    def __init__(self) -> None:
        self._requests: Counter[tuple[str, str, int]] = Counter()
        self._buckets: defaultdict[str, list[int]] = defaultdict(lambda: [0] * (len(_BUCKETS) + 1))
        self._seconds: defaultdict[str, float] = defaultdict(float)

    def watching(self, app: ASGIApp) -> ASGIApp:
        """Times each request up to its status line, so that a stream does not count as slow."""

        async def watched(scope: Scope, receive: Receive, send: Send) -> None:
            began = time.monotonic()

            async def note(message: Message) -> None:
                if message["type"] == "http.response.start":
                    route = getattr(scope.get("route"), "path_format", "other")
                    method = scope["method"] if scope["method"] in _METHODS else "other"
                    seconds = time.monotonic() - began
                    self._requests[method, route, message["status"]] += 1
                    self._buckets[route][bisect_left(_BUCKETS, seconds)] += 1
                    self._seconds[route] += seconds
                await send(message)

            await app(scope, receive, note)

        return watched

    def text(self, debates: Mapping[str, int]) -> str:
        return "".join(f"{line}\n" for line in self._lines(debates))

    def _lines(self, debates: Mapping[str, int]) -> Iterator[str]:
        name = "moot_debates"
        yield from _heading(name, "gauge", "Debates in the store, by status.")
        for status in (*get_args(LiveStatus), *get_args(Status)):
            yield f'{name}{{status="{status}"}} {debates.get(status, 0)}'

        name = "moot_http_requests_total"
        yield from _heading(name, "counter", "Requests answered.")
        for (method, route, code), count in sorted(self._requests.items()):
            yield f'{name}{{method="{method}",route="{route}",code="{code}"}} {count}'

        name = "moot_http_response_seconds"
        yield from _heading(name, "histogram", "Time until the response begins.")
        for route, counts in sorted(self._buckets.items()):
            for bound, count in zip((*_BUCKETS, "+Inf"), accumulate(counts), strict=True):
                yield f'{name}_bucket{{route="{route}",le="{bound}"}} {count}'
            yield f'{name}_sum{{route="{route}"}} {self._seconds[route]:.6f}'
            yield f'{name}_count{{route="{route}"}} {sum(counts)}'

        name = "process_cpu_seconds_total"
        yield from _heading(name, "counter", "Processor time used.")
        yield f"{name} {time.process_time():.3f}"


def _heading(name: str, kind: str, meaning: str) -> tuple[str, str]:
    return f"# HELP {name} {meaning}", f"# TYPE {name} {kind}"
