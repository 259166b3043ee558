"""What a server tells Prometheus."""

import time
from collections.abc import Mapping
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from runtime.values.result import LiveStatus, Status

MEDIA_TYPE = "text/plain; version=0.0.4"

_METHODS = ("GET", "HEAD", "POST", "DELETE")


class Metrics:
    """Labels come from fixed sets, so that no client can make them grow."""

    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        self._debates = Gauge(
            "moot_debates", "Debates in the store, by status.", ["status"], registry=registry
        )
        self._requests = Counter(
            "moot_http_requests",
            "Requests answered.",
            ["method", "route", "code"],
            registry=registry,
        )
        self._seconds = Histogram(
            "moot_http_response_seconds",
            "Time until the response begins.",
            ["route"],
            buckets=(0.005, 0.025, 0.1, 0.25, 1.0, 5.0, 30.0),
            registry=registry,
        )
        # The library's own process collector reports nothing outside Linux.
        self._cpu = Counter("process_cpu_seconds", "Processor time used.", registry=registry)

    def watching(self, app: ASGIApp) -> ASGIApp:
        """Times each request up to its status line, so that a stream does not count as slow."""

        async def watched(scope: Scope, receive: Receive, send: Send) -> None:
            began = time.monotonic()

            async def note(message: Message) -> None:
                if message["type"] == "http.response.start":
                    route = getattr(scope.get("route"), "path_format", "other")
                    method = scope["method"] if scope["method"] in _METHODS else "other"
                    self._requests.labels(method, route, message["status"]).inc()
                    self._seconds.labels(route).observe(time.monotonic() - began)
                await send(message)

            await app(scope, receive, note)

        return watched

    def text(self, debates: Mapping[str, int]) -> bytes:
        for status in (*get_args(LiveStatus), *get_args(Status)):
            self._debates.labels(status).set(debates.get(status, 0))
        self._cpu.reset()
        self._cpu.inc(time.process_time())
        return generate_latest(self._registry)
