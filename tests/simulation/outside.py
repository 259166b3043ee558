"""All that a simulated run can reach: models, a tool, a user, a disk and a desk."""

import json

import trio
from msgspec.structs import replace

from runtime.journal.reading import split_lines
from runtime.models.provider import ProviderError
from runtime.models.testing.scripted import fake_reply
from runtime.tools import Tool
from runtime.values.calls import Profile, Reply, ToolUse, Usage
from runtime.values.errors import JournalError
from runtime.values.gates import Answer
from runtime.values.text import EMPTY, Text
from runtime.workspace.writer import MemoryWriter
from tests.simulation.invariants import require
from tests.support import fake_claude

_LARGE = Profile(context=1_000_000, max_output=128_000, tools=True)
PROFILES = {
    "main": _LARGE,
    "spare": _LARGE,
    # These two bring on digests, passages, excerpts, and material that cannot fit at all.
    "plain": Profile(context=3200, max_output=800),
    "tiny": Profile(context=1100, max_output=300),
}

_UNUSABLE = ("end", "length", "context", "malformed")
_SDK_UNUSABLE = (*(stop for stop in fake_claude.STOPS if stop != "refusal"), "empty_reply")
_SDK_PASSING = (*fake_claude.RETRYABLE, *fake_claude.STALLS)


def _effect():
    """The key of the effect that is being caused: its task is named for it."""
    return trio.lowlevel.current_task().name


class Model:
    """A provider that answers at a random pace, and fails as the weather says."""

    def __init__(self, world, spec):
        self._world, self._spec, self._rng = world, spec, world.rng

    async def profile(self):
        return PROFILES[self._spec]

    async def complete(self, request, progress):
        world, key = self._world, _effect()
        with world.causing("model_call", key):
            reply = await self._send(key, request, progress)
        if reply.stop == "refused":
            world.forget("model_call", key)
        world.tally["tool loop"] += bool(request.rounds)
        return reply

    async def _send(self, key, request, progress):
        weather, rng = self._world.weather, self._rng
        await trio.sleep(rng.choice((0, 0, 1, 3, 9)))
        if self._is_down(key) or rng.random() < weather.transport / 20:
            if rng.random() < 0.3:
                return Reply(EMPTY, "refused", Usage(100, 0))
            raise ProviderError("The key was refused.")
        if rng.random() < weather.transport:
            progress.content("Half a")
            limited = rng.random() < 0.3
            raise ProviderError("Overloaded.", retryable=True, rate_limited=limited, usage=None)
        reply = self._intended(key, request)
        if self._is_mute(key):
            reply = Reply(EMPTY)
        elif rng.random() < weather.content:
            stop = rng.choice(_UNUSABLE)
            reply = Reply(EMPTY if stop == "end" else Text(reply.text[:-9].strip()), stop)
        progress.content(reply.text)
        return replace(reply, usage=Usage(100, 10))

    def _is_down(self, key):
        return self._spec != "spare" and self._world.seat_of(key) == self._world.weather.outage

    def _is_mute(self, key):
        return self._world.seat_of(key) == self._world.weather.mute

    def _intended(self, key, request):
        """The whole reply, which differs for each key so that any text can be traced."""
        rng, scenario = self._rng, self._world.scenario
        if request.tools and not request.tools_closed and rng.random() < scenario.tool_use:
            names = rng.choices(("lookup", "lookup", "lookup", "unknown"), k=rng.randint(1, 2))
            uses = (ToolUse(f"use{n}", name, {"term": key}) for n, name in enumerate(names))
            return Reply(EMPTY, "tools", tool_uses=tuple(uses))
        text = fake_reply(replace(request, system=Text(key), blocks=(), rounds=()))
        if schema := request.json_schema:
            text = json.dumps(json.loads(text) | dict(self._choices(schema)))
        elif rng.random() < scenario.sloppiness:
            text = f"{text} {text} No more."
        self._world.whole.add(text)
        return Reply(Text(text))

    def _choices(self, schema):
        rng = self._rng
        for name, field in schema["properties"].items():
            options = [each for each in field.get("enum", ()) if each != "harmful"]
            if options:
                yield name, rng.choice((*options, options[-1]))
            elif field.get("type") == "boolean":
                yield name, rng.random() < 0.3

    async def aclose(self):
        pass


class SdkModel(Model):
    """The same replies from the fake Messages API, through the real provider and SDK."""

    def __init__(self, world, spec):
        import httpx2

        from runtime.models.provider import Spec
        from runtime.models.providers.api import ApiProvider

        super().__init__(world, spec)
        fake = fake_claude.FakeClaude(
            self._content, first_content=1, duration=2, pieces=2, faults=self._fault, record=False
        )
        client = httpx2.AsyncClient(transport=fake.transport)
        self._claude = ApiProvider(Spec("anthropic", fake_claude.MODELS[1]), http_client=client)
        self._requests = {}

    async def _send(self, key, request, progress):
        self._requests[key] = request
        return await self._claude.complete(request, progress)

    def _fault(self, body):
        weather, rng, key, fault = self._world.weather, self._rng, _effect(), None
        if self._is_down(key) or rng.random() < weather.transport / 8:
            fault = rng.choice((*fake_claude.FATAL, "refusal"))
        elif rng.random() < weather.transport:
            fault = rng.choice(_SDK_PASSING)
        elif self._is_mute(key) or rng.random() < weather.content:
            fault = rng.choice(_SDK_UNUSABLE)
        self._world.tally[f"sdk {fault}"] += bool(fault)
        return fault

    def _content(self, body):
        reply = self._intended(_effect(), self._requests[_effect()])
        uses = [{"type": "tool_use", "name": u.name, "input": u.arguments} for u in reply.tool_uses]
        return uses or str(reply.text)

    async def aclose(self):
        await self._claude.aclose()


def lookup(world):
    async def run(arguments):
        with world.causing("tool_call", _effect()):
            await trio.sleep(world.rng.choice((0, 2)))
        if world.rng.random() < 0.1:
            raise OSError("The index is gone.")
        return f"Nothing is known of {arguments['term']}."

    schema = {"type": "object", "properties": {"term": {"type": "string"}}}
    return Tool("lookup", "Look a term up.", schema, run)


def user(world):
    """A gate callback that takes up whatever a gate offers, or now and then walks away."""
    rng = world.rng

    async def answer(gate):
        if world.weather.absent_user and rng.random() < 0.6:
            return None
        with world.causing("gate", gate.id):
            await trio.sleep(rng.choice((0, 30)))
        changes = {"note": f"Mind {gate.id}."} if rng.random() < 0.3 else {}
        offer = rng.choice((None, *gate.offers))
        item = rng.choice(gate.items) if gate.items else None
        if offer == "documents" or gate.id == "documents":
            changes["documents"] = {"added.md": "The queue was last resized in May."}
        elif offer == "redo":
            changes["redo"] = True
        elif offer == "edits" and item:
            changes["edits"] = {item.id: rng.choice(item.options or [f"Edited in {gate.id}."])}
        elif offer == "deselect" and len(gate.items) > gate.keep:
            changes["deselect"] = {item.id: "Not worth it."}
        world.tally.update(f"gate {name}" for name in changes)
        return Answer(approve=rng.random() > 0.02, **changes)

    return answer


class Disk:
    """A journal's store that outlasts each life, fills up, and can be cut at any byte."""

    name, size = "The journal", 0

    def __init__(self, rng):
        self.lines, self.durable = [], 0
        self.full = self.unsyncable = False
        self._rng = rng

    def load(self):
        self.durable, self.full, self.unsyncable = len(self.lines), False, False
        return tuple(self.lines)

    def append(self, line):
        if self.full:
            raise JournalError("No space is left on the disk.")
        self.lines.append(line)

    async def commit(self):
        written = len(self.lines)
        await trio.sleep(0.004 if self._rng.random() < 0.2 else 0)
        if self.unsyncable and self.durable < written:
            del self.lines[max(self.durable, 1) :]
            raise JournalError("The disk lost a write.")
        self.durable = max(self.durable, written)

    def cut(self):
        """Keep the first line, without which there is no run."""
        rest = b"".join(line + b"\n" for line in self.lines[1:])
        self.lines[1:] = split_lines(rest[: self._rng.randint(0, len(rest))])[0]


class WorkspaceWriter(MemoryWriter):
    def __init__(self, world):
        super().__init__()
        self._world = world

    async def write(self, render, earlier):
        others = [name for name in self._world.tasks.actors if name != "synthesizer"]
        require(not others, "shut down, then write", f"{others} lived while files were written")
        return await super().write(render, earlier)
