"""What a server tells Prometheus."""

import time
from collections.abc import Mapping
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from runtime.journal.events import CallFailed, Event, ModelCall
from runtime.values.result import LiveStatus, Status

MEDIA_TYPE = "text/plain; version=0.0.4"

_METHODS = ("GET", "HEAD", "POST", "DELETE")
_TOKENS = ("input", "output", "cache_read", "cache_write")


class Metrics:
    """Labels come from fixed sets or the operator's models, so no client can make them grow."""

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
        self._tokens = Counter(
            "moot_model_tokens",
            "Tokens that models reported.",
            ["model", "kind"],
            registry=registry,
        )
        self._cost = Counter(
            "moot_model_cost_usd", "Cost of calls, where it is known.", ["model"], registry=registry
        )
        self._latency = Histogram(
            "moot_model_call_seconds",
            "Time of each attempt at a model call.",
            ["model", "outcome"],
            buckets=(0.5, 1.0, 2.5, 5.0, 10.0, 20.0, 40.0, 80.0, 160.0, 320.0, 640.0),
            registry=registry,
        )
        # The library's own process collector reports nothing outside Linux.
        self._cpu = Counter("process_cpu_seconds", "Processor time used.", registry=registry)

    def see(self, event: Event) -> None:
        if isinstance(event, ModelCall):
            self._latency.labels(event.model, "answered").observe(event.seconds)
            for kind in _TOKENS:
                self._tokens.labels(event.model, kind).inc(max(getattr(event.usage, kind), 0))
            if event.cost is not None:
                self._cost.labels(event.model).inc(max(event.cost - event.unsettled, 0))
        elif isinstance(event, CallFailed):
            self._latency.labels(event.model, "failed").observe(event.seconds)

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
