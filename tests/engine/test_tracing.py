"""Spans, as the real SDK exports them."""

from collections import Counter

import anyio
import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import runtime
from runtime import ProviderError, Reply, ScriptedProvider, Text, Tool, ToolUse, Usage
from runtime.engine.tracing import CAPTURE_CONTENT

PROTOCOL = """
name = "pair"
seats.speaker = { count = 2, tools = ["custom"] }
phases = [
  { id = "opening", speakers = "debaters", prompt = "Open." },
  { id = "ruling", speakers = "synthesizer", sees = ["opening"], prompt = "Rule." },
]
verdict.from = "ruling"
"""
ASKED = {"question": "Is the SECRET safe?", "model": "acme:big", "screen": False}
USAGE = Usage(input=10, output=5, cache_read=100)


@pytest.fixture
def spans(monkeypatch, tmp_path):
    """The global provider can be set only once, and would trace every later test."""
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    monkeypatch.delenv(CAPTURE_CONTENT, raising=False)
    monkeypatch.chdir(tmp_path)
    return exporter.get_finished_spans


def script(request):
    if request.tools and not request.rounds:
        return Reply(Text(""), "tools", USAGE, (ToolUse("1", "look", {"for": "SECRET"}),))
    return Reply(Text("The SECRET is safe."), usage=USAGE)


async def look(arguments):
    return "A SECRET finding."


def shared(script=script):
    tool = Tool("look", "Looks.", {"type": "object", "properties": {"for": {}}}, look)
    return {"providers": {"acme:big": ScriptedProvider(script)}, "tools": tool}


@pytest.mark.parametrize("loop", ["trio", "asyncio"])
def test_each_debate_hangs_under_its_own_callers_span(spans, loop):
    async def main():
        opened = runtime.open_runtime if loop == "trio" else runtime.open_runtime_asyncio
        async with opened(**shared()) as moot:
            for caller in ("first", "second"):
                with trace.get_tracer("host").start_as_current_span(caller):
                    await moot.run(PROTOCOL, **ASKED)

    anyio.run(main, backend=loop)
    names = {span.context.span_id: span.name for span in spans()}
    edges = Counter((names[s.parent.span_id], s.name) for s in spans() if s.parent)
    speakers = ("invoke_agent speaker_a", "invoke_agent speaker_b")
    assert edges == {
        ("first", "invoke_workflow pair"): 1,
        ("second", "invoke_workflow pair"): 1,
        ("invoke_workflow pair", "invoke_agent synthesizer"): 2,
        ("invoke_agent synthesizer", "chat big"): 2,
        **{("invoke_workflow pair", speaker): 2 for speaker in speakers},
        **{(speaker, "chat big"): 4 for speaker in speakers},
        **{(speaker, "execute_tool look"): 2 for speaker in speakers},
    }
    chat = next(span.attributes for span in spans() if span.name == "chat big")
    assert (chat["gen_ai.usage.input_tokens"], chat["gen_ai.usage.output_tokens"]) == (110, 5)
    assert not any("SECRET" in span.to_json() for span in spans())


async def test_content_is_recorded_on_request(spans, monkeypatch):
    monkeypatch.setenv(CAPTURE_CONTENT, "true")
    await runtime.run_debate(PROTOCOL, **ASKED, **shared())
    told = {key for span in spans() for key, v in span.attributes.items() if "SECRET" in str(v)}
    assert told == {
        "gen_ai.input.messages",
        "gen_ai.output.messages",
        "gen_ai.tool.call.arguments",
        "gen_ai.tool.call.result",
    }


async def test_a_failed_call_is_an_error_and_a_resume_traces_only_what_is_new(spans):
    def failing(request):
        return script(request) if request.tools else ProviderError("No SECRET here.")

    paused = await runtime.run_debate(PROTOCOL, **ASKED, **shared(failing))
    assert [span.name for span in spans() if not span.status.is_ok] == ["chat big"]
    assert spans()[-1].attributes["moot.cause"] == "provider"
    assert not any("SECRET" in span.to_json() for span in spans())
    before = len(spans())
    async with runtime.open_runtime(**shared()) as moot:
        await (await moot.resume(paused.folder)).wait()
    new = [span.name for span in spans()[before:]]
    assert new == ["chat big", "invoke_agent synthesizer", "invoke_workflow pair"]
