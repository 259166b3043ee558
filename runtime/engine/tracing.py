"""A run's events as OpenTelemetry spans. Every span and attribute name is in this file.

The names follow the GenAI conventions, which are not stable yet.
"""

import json
import os
import re
import time

from opentelemetry import trace
from opentelemetry.trace import Span, SpanKind, StatusCode
from opentelemetry.util.types import AttributeValue

from runtime import __version__
from runtime.journal import events as ev
from runtime.protocols.language.schema import restore
from runtime.values.setup import Setup

CAPTURE_CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"

Attributes = dict[str, AttributeValue]

_WITHIN_TURN = re.compile(r"(/(redo\d+|try\d+|round\d+|tool\d+|review))+$")
"""What the key of a call or a tool's use adds to that of its turn."""


class Trace:
    """One start or resume of a run, under the span that is current when this is made.

    It sees only new events, so what a resume takes from the journal is not traced again.
    """

    def __init__(self, run_id: str, setup: Setup) -> None:
        self._tracer = trace.get_tracer("moot", __version__)
        self._run_id = run_id
        self._content = os.environ.get(CAPTURE_CONTENT, "").casefold() in ("true", "span_only")
        self._turns: dict[str, Span] = {}
        self._calls: dict[str, Span] = {}
        name = restore(setup.protocol).name
        self._debate = self._start("invoke_workflow", name, None, {"gen_ai.workflow.name": name})

    def see(self, event: ev.Event) -> None:
        if not self._debate.is_recording():
            return
        match event:
            case ev.CallReserved():
                self._calls[event.key] = self._start_call(event)
            case ev.ModelCall() if call := self._calls.pop(event.key, None):
                call.set_attributes(_answered(event) | (_said(event) if self._content else {}))
                call.end()
            case ev.CallFailed() if call := self._calls.pop(event.key, None):
                _fail(call, "provider_error")
                call.end()
            case ev.ToolCall():
                self._tool(event)
            case ev.Message() if turn := self._turns.pop(event.key, None):
                turn.end()
            case ev.PhaseStarted():
                _end(self._turns)
            case ev.Concluded():
                self._debate.set_attributes(
                    {"moot.status": event.status, "moot.cause": event.cause}
                )
                if event.status == "failed":
                    _fail(self._debate, event.cause)

    def close(self) -> None:
        for call in self._calls.values():
            _fail(call, "cancelled")
        _end(self._calls)
        _end(self._turns)
        self._debate.end()

    def _start(
        self,
        operation: str,
        subject: str,
        parent: Span | None,
        attributes: Attributes,
        seconds_ago: float = 0.0,
    ) -> Span:
        common = {"gen_ai.operation.name": operation, "gen_ai.conversation.id": self._run_id}
        return self._tracer.start_span(
            f"{operation} {subject}",
            trace.set_span_in_context(parent) if parent else None,
            SpanKind.CLIENT if operation == "chat" else SpanKind.INTERNAL,
            attributes | common,
            start_time=time.time_ns() - round(seconds_ago * 1e9),
        )

    def _start_call(self, event: ev.CallReserved) -> Span:
        if (turn := _WITHIN_TURN.sub("", event.key)) not in self._turns:
            about: Attributes = {
                "gen_ai.agent.name": event.seat,
                "moot.phase": event.phase,
                "moot.turn": turn,
            }
            self._turns[turn] = self._start("invoke_agent", event.seat, self._debate, about)
        provider, _, model = event.model.partition("@")[0].partition(":")
        about = {
            "gen_ai.provider.name": provider,
            "gen_ai.request.model": model or provider,
            "moot.call": event.key,
        }
        return self._start("chat", model or provider, self._turns[turn], about)

    def _tool(self, event: ev.ToolCall) -> None:
        about: Attributes = {"gen_ai.tool.name": event.tool, "gen_ai.tool.call.id": event.key}
        if self._content:
            about["gen_ai.tool.call.arguments"] = json.dumps(event.arguments)
            about["gen_ai.tool.call.result"] = str(event.result.text)
        parent = self._turns.get(_WITHIN_TURN.sub("", event.key), self._debate)
        span = self._start("execute_tool", event.tool, parent, about, event.seconds)
        if event.result.failed:
            _fail(span, "tool_error")
        span.end()


def _answered(call: ev.ModelCall) -> Attributes:
    about: Attributes = {
        "gen_ai.response.finish_reasons": [call.reply.stop],
        "moot.purpose": call.purpose,
    }
    if usage := call.reply.usage:
        about |= {
            # The conventions count cached tokens as input too.
            "gen_ai.usage.input_tokens": usage.input + usage.cache_read + usage.cache_write,
            "gen_ai.usage.output_tokens": usage.output,
            "gen_ai.usage.cache_read.input_tokens": usage.cache_read,
            "gen_ai.usage.cache_creation.input_tokens": usage.cache_write,
        }
    if call.cost is not None and not call.unsettled:
        about["moot.cost_usd"] = call.cost
    return about


def _said(call: ev.ModelCall) -> Attributes:
    def parts(text: str) -> list[dict[str, str]]:
        return [{"type": "text", "content": text}]

    asked = {"role": "user", "parts": parts(call.request.prompt)}
    reply = {"role": "assistant", "parts": parts(call.reply.text), "finish_reason": call.reply.stop}
    return {
        "gen_ai.system_instructions": json.dumps(parts(call.request.system)),
        "gen_ai.input.messages": json.dumps([asked]),
        "gen_ai.output.messages": json.dumps([reply]),
    }


def _fail(span: Span, kind: str) -> None:
    """Without the error's message, which may quote a prompt."""
    span.set_attribute("error.type", kind)
    span.set_status(StatusCode.ERROR)


def _end(spans: dict[str, Span]) -> None:
    while spans:
        spans.popitem()[1].end()
