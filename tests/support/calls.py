"""One run's `Calls` on a journal in memory, and a provider that takes virtual time."""

import trio
from msgspec import Struct

from runtime.journal.effects import Effects
from runtime.journal.events import FORMAT, RunResumed, RunStarted
from runtime.journal.journal import Journal
from runtime.journal.store import MemoryStore
from runtime.models.dispatch.calls import Call, Calls
from runtime.values.brief import Brief
from runtime.values.calls import Block, Profile, Reply, Request, Usage
from runtime.values.errors import Suspended
from runtime.values.setup import Setup
from runtime.values.text import EMPTY, Text

CLAUDE = "anthropic:claude-sonnet-5-6"


def ask(*texts, **options):
    blocks = tuple(Block(EMPTY, Text(text)) for text in texts)
    return Request(Text("Debate."), blocks, **options)


class Act(Struct):
    """What one attempt does. `outcome` is returned, or raised if it is an error."""

    outcome: object = Reply(Text("Yes."), usage=Usage(100, 10))
    first_content: float | None = 1
    seconds: float = 5
    headers: dict = {}


class Timed:
    """Plays `acts` in turn, then `then`. `started` has each attempt's time and last block."""

    def __init__(self, *acts, then=None):
        self.acts, self.then = list(acts), then or Act()
        self.started, self.requests = [], []
        self.in_flight = self.peak = 0
        self.closed = False

    @property
    def times(self):
        return [round(time, 6) for time, _ in self.started]

    async def profile(self):
        return Profile(context=1_000_000, max_output=128_000)

    async def complete(self, request, progress):
        act = self.acts.pop(0) if self.acts else self.then
        self.requests.append(request)
        self.started.append((trio.current_time(), request.blocks[-1].body))
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        try:
            progress.headers(act.headers)
            if act.first_content is not None:
                await trio.sleep(act.first_content)
                progress.content("Yes.")
            await trio.sleep(act.seconds - (act.first_content or 0))
        finally:
            self.in_flight -= 1
        if isinstance(act.outcome, Exception):
            raise act.outcome
        return act.outcome

    async def aclose(self):
        self.closed = True


def failing(error, seconds=0):
    return Act(error, first_content=None, seconds=seconds)


class Run:
    def __init__(self, nursery, models, lines=(), on_text=None, **setup):
        self.store = MemoryStore(lines)
        self.journal = Journal(self.store)
        setup = Setup(protocol=EMPTY, brief=Brief("Why?"), models={}, profiles={}, **setup)
        started = RunStarted(format=FORMAT, id="run", version="0", setup=setup)
        self.journal.append(RunResumed(setup=setup) if lines else started)
        self.calls = Calls(Effects(self.journal, nursery), models, setup, on_text)

    def events(self, kind):
        return [event for event in self.journal.events if isinstance(event, kind)]

    async def call(self, key="a", request=None, spec=CLAUDE, seat="ann"):
        """The answer, or the `Suspended` that came in its place."""
        try:
            call = Call(key, "opening", seat, "turn")
            return await self.calls.complete(call, spec, request or ask(key))
        except Suspended as why:
            return why

    async def together(self, requests, spec=CLAUDE, gap=0.0):
        """Make a call for each request, keyed by its last block."""
        outcomes = [None] * len(requests)

        async def one(index, request):
            await trio.sleep(index * gap)
            outcomes[index] = await self.call(str(request.blocks[-1].body), request, spec)

        async with trio.open_nursery() as nursery:
            for index, request in enumerate(requests):
                nursery.start_soon(one, index, request)
        return outcomes
