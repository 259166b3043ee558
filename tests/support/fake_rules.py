"""What Claude's documentation says that it rejects, and how its prompt cache bills."""

import hashlib
import re
from typing import NamedTuple

import msgspec

from tests.support.fake_answers import schema_of

FIELDS = {"model", "max_tokens", "messages", "system", "stream", "output_config", "tools"}
FIELDS |= {"tool_choice", "thinking", "metadata", "stop_sequences"}
KEYWORDS = {"type", "description", "title", "default", "enum", "const", "anyOf", "format"}
KEYWORDS |= {"properties", "required", "additionalProperties", "items", "minItems", "pattern"}
CONTEXT, MAX_OUTPUT = 1_000_000, 128_000
LOOKBACK = 20


class Invalid(Exception):
    """The request earns a 400."""


class Prefix(NamedTuple):
    """A request up to and including `block`."""

    block: dict
    digest: bytes
    tokens: int


def require(condition, message):
    if not condition:
        raise Invalid(message)


def count_tokens(text):
    return len(text) // 4 + 1


def content_of(value):
    return [{"type": "text", "text": value}] if isinstance(value, str) else value


def prefixes(body):
    """Every prefix of the request, in the order in which the cache reads it."""
    parts = [("tool", tool) for tool in body.get("tools", ())]
    parts += [("system", block) for block in content_of(body.get("system", []))]
    parts += [(m["role"], block) for m in body["messages"] for block in content_of(m["content"])]
    running, tokens, found = hashlib.sha256(body["model"].encode()), 0, []
    for role, block in parts:
        bare = {name: value for name, value in block.items() if name != "cache_control"}
        encoded = msgspec.json.encode(bare, order="sorted")
        running.update(role.encode() + encoded)
        tokens += count_tokens(block.get("text") or encoded)
        found.append(Prefix(block, running.digest(), tokens))
    return found


def signature(prefix, thinking):
    """Binds a thinking block to its text and to all that came before it."""
    return hashlib.sha256(prefix.digest + thinking.encode()).hexdigest()


def validate(body):
    """Return the request's prefixes, or raise `Invalid`."""
    require(not (extra := body.keys() - FIELDS), f"{sorted(extra)}: not supported on this model")
    require(1 <= body["max_tokens"] <= MAX_OUTPUT, f"max_tokens: must be 1 to {MAX_OUTPUT}")
    thinking = body.get("thinking", {"type": "adaptive"})
    require(thinking["type"] == "adaptive", "thinking: is always on")
    effort = body.get("output_config", {}).get("effort", "high")
    require(effort in ("low", "medium", "high", "xhigh", "max"), "effort: unknown level")
    if (schema := schema_of(body)) is not None:
        _validate_schema(schema)
    _validate_tools(body)
    _validate_messages(body["messages"])
    found = prefixes(body)
    for before, (block, _, _) in zip([None, *found], found, strict=False):
        if block.get("type") == "text":
            require(block["text"].strip(), "text content blocks must contain non-whitespace text")
        if block.get("type") == "thinking":
            valid = block.get("signature") == signature(before, block["thinking"])
            require(valid and "cache_control" not in block, "invalid signature in thinking block")
    require(sum("cache_control" in p.block for p in found) <= 4, "at most 4 cache_control blocks")
    require(found[-1].tokens <= CONTEXT, f"prompt is too long: {found[-1].tokens} > {CONTEXT}")
    return found


def _validate_tools(body):
    names = [tool["name"] for tool in body.get("tools", ())]
    require(len(set(names)) == len(names), "tools: names must be unique")
    for tool in body.get("tools", ()):
        require(re.fullmatch(r"[\w-]{1,128}", tool["name"], re.ASCII), "tools: invalid name")
        if not tool.get("type", "").startswith("web_search_"):
            require(tool["input_schema"].get("type") == "object", "input_schema: not an object")
    if "tool_choice" in body:
        require(names, "tool_choice: only allowed with tools")
        require(body["tool_choice"]["type"] in ("auto", "none"), "tool_choice: cannot be forced")


def _validate_messages(messages):
    require(messages and messages[0]["role"] == "user", "messages: the first must be the user's")
    waiting = set()
    for message in messages:
        blocks = content_of(message["content"])
        require(message["role"] in ("user", "assistant"), "messages: unknown role")
        require(blocks, "messages: content must not be empty")
        answered = {b["tool_use_id"] for b in blocks if b["type"] == "tool_result"}
        require(answered == waiting, "each tool_use needs its tool_result in the next message")
        waiting = {b["id"] for b in blocks if b["type"] == "tool_use"}
        require(all(re.fullmatch(r"[\w-]+", id_) for id_ in waiting), "tool_use: invalid id")
    if messages[-1]["role"] == "assistant":
        paused = blocks[-1]["type"] in ("server_tool_use", "web_search_tool_result")
        require(paused, "this model does not support assistant message prefill")


def _validate_schema(root):
    optional = unions = 0
    pending = [root]
    while pending:
        schema = pending.pop()
        require(not (extra := schema.keys() - KEYWORDS), f"schema: {sorted(extra)} not supported")
        require(schema.keys() & {"type", "enum", "const", "anyOf"}, "schema: a type is missing")
        require(schema.get("minItems", 0) <= 1, "schema: minItems above 1 is not supported")
        if schema.get("type") == "object" or "properties" in schema:
            closed = schema.get("additionalProperties") is False
            require(closed, "schema: objects need additionalProperties: false")
        for name, part in schema.get("properties", {}).items():
            optional += name not in schema.get("required", ())
            unions += "anyOf" in part or isinstance(part.get("type"), list)
            pending.append(part)
        pending += schema.get("anyOf", ())
        pending += [schema["items"]] if "items" in schema else []
    require(optional <= 24, "schema: more than 24 optional properties")
    require(unions <= 16, "schema: more than 16 union-typed properties")


class Entry(NamedTuple):
    readable: float
    expires: float
    lifetime: float


class PromptCache:
    def __init__(self, shortest):
        self._shortest = shortest
        self._entries = {}

    def bill(self, body, found, now, begins):
        """The input counters for a request that arrives `now`, whose response then `begins`."""
        settings = [body.get(name) for name in ("output_config", "thinking", "tool_choice")]
        salt = hashlib.sha256(msgspec.json.encode([*settings, body.get("tools")])).digest()
        marks = [at for at, prefix in enumerate(found) if "cache_control" in prefix.block]
        read = 0
        for mark in marks:
            for prefix in reversed(found[max(mark - LOOKBACK + 1, 0) : mark + 1]):
                entry = self._entries.get(key := salt + prefix.digest)
                if entry and entry.readable <= now < entry.expires:
                    self._entries[key] = entry._replace(expires=now + entry.lifetime)
                    read = max(read, prefix.tokens)
                    break
        cached, written = read, {"5m": 0, "1h": 0}
        for prefix in (found[mark] for mark in marks if found[mark].tokens >= self._shortest):
            ttl = prefix.block["cache_control"].get("ttl", "5m")
            lifetime = {"5m": 300, "1h": 3600}[ttl]
            entry = self._entries.get(key := salt + prefix.digest)
            readable = entry.readable if entry and now < entry.expires else begins
            self._entries[key] = Entry(readable, now + lifetime, lifetime)
            written[ttl] += max(prefix.tokens - cached, 0)
            cached = max(cached, prefix.tokens)
        return {
            "input_tokens": found[-1].tokens - cached,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": cached - read,
            "cache_creation": {f"ephemeral_{ttl}_input_tokens": n for ttl, n in written.items()},
        }
