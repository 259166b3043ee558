"""Model calls as text: what was asked, what came back, and how two requests differ."""

import difflib
import json
from collections.abc import Iterator

from runtime.journal.events import ModelCall
from runtime.values.calls import Reply, Request


def cost_text(call: ModelCall) -> str:
    if call.cost is None:
        return "price unknown"
    return f"up to ${call.unsettled:.4f} unsettled" if call.unsettled else f"${call.cost:.4f}"


def call_text(call: ModelCall) -> str:
    request, usage = call.request, call.usage
    head = (
        f"Call {call.key} (event {call.seq}): {call.purpose} by {call.seat} on {call.model}\n"
        f"{call.seconds:.1f} s, {cost_text(call)}. Tokens: {usage.sent:,} in "
        f"({usage.cache_read:,} from the cache, {usage.cache_write:,} written to it), "
        f"{usage.output:,} out.\n"
        f"Effort {request.effort}, at most {request.max_tokens:,} tokens, digest {call.digest}."
    )
    return "\n\n".join((head, request_text(request), *_reply(call.reply, "reply")))


def request_text(request: Request) -> str:
    """Everything that a request's digest covers."""
    parts = [_part("system", request.system)]
    parts += (_part(f"tool {t.name}", f"{t.description}\n{t.schema}") for t in request.tools)
    if request.schema:
        parts.append(_part("schema", _indented(request.schema)))
    parts.append(_part("user", request.prompt))
    for past in request.rounds:
        parts += _reply(past.reply, "earlier reply")
        parts += (_part("tool error" if r.failed else "tool result", r.text) for r in past.results)
    return "\n\n".join(parts)


def unified(before: str, after: str, names: tuple[str, str]) -> str:
    lines = difflib.unified_diff(before.split("\n"), after.split("\n"), *names, lineterm="", n=2)
    return "\n".join(lines)


def _reply(reply: Reply, title: str) -> Iterator[str]:
    yield _part(f"{title} (stop: {reply.stop})", reply.text)
    for use in reply.tool_uses:
        yield _part(f"tool use {use.name}", json.dumps(use.arguments, ensure_ascii=False))


def _part(title: str, text: str) -> str:
    return f"=== {title} ===\n{text}"


def _indented(schema: str) -> str:
    try:
        return json.dumps(json.loads(schema), indent=1, ensure_ascii=False)
    except (ValueError, RecursionError):
        return schema
