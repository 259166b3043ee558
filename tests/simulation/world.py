"""One seed: a debate lives through its faults, is resumed until it ends, and is replayed."""

import os
import random
from collections import Counter
from contextlib import contextmanager, nullcontext
from functools import partial
from unittest import mock

import trio
from msgspec.structs import replace

from runtime.engine.gates import Gatekeeper
from runtime.engine.options import Options
from runtime.engine.run import Run, started
from runtime.engine.setups import amend, prepare
from runtime.journal import events as ev
from runtime.journal.journal import Journal
from runtime.journal.store import MemoryStore
from runtime.models.pool import Models
from runtime.protocols.results.record import Record
from runtime.protocols.state.routing import count_turns
from runtime.settings import Price, Settings
from runtime.tools import Toolbox
from runtime.values.errors import InputError, JournalError, MootError
from runtime.values.result import FINAL
from runtime.workspace import writer
from tests.simulation import outside
from tests.simulation.invariants import Violation, check_journal, require
from tests.simulation.sabotage import Saboteur, Tasks, WatchedJournal
from tests.simulation.scenario import CALM, Scenario
from tests.support.fake_claude import KEY
from tests.support.scheduling import run_seeded

CALM_LIVES = 3
"""The first may find a failed turn, and the second a model that is too small for it."""

REPEAT_EVERY = 10
"""One seed in this many runs twice, to compare its journals."""

_DAY = 86_400
_STEPS_PER_TURN = 30
_SETTINGS = Settings(prices=dict.fromkeys(outside.PROFILES, Price(1, 1)), call_timeout=12)
_ENVIRONMENT = {"ANTHROPIC_BASE_URL": "http://fake.invalid", "ANTHROPIC_API_KEY": KEY}


class SeedFailed(AssertionError):
    def __init__(self, seed, error):
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        self.invariant = error.invariant if isinstance(error, Violation) else "no crash"
        super().__init__(
            f"Seed {seed} failed. {error if isinstance(error, Violation) else repr(error)}\n"
            f"Run it again with: python -m tests.simulation --seeds 1 --start {seed}"
        )


def simulate(seed):
    """Returns the finished `World`, or raises `SeedFailed`."""
    try:
        world = World(seed).run()
        if seed % REPEAT_EVERY == 0:
            same = World(seed).run().disk.lines == world.disk.lines
            require(same, "deterministic", "the same seed gave another journal")
    except (Violation, Exception, BaseExceptionGroup) as error:
        raise SeedFailed(seed, error) from error
    return world


class World:
    def __init__(self, seed):
        self.seed, self.rng = seed, random.Random(seed)
        self.scenario, self.weather = Scenario(self.rng), CALM
        self.tasks, self.saboteur = Tasks(), Saboteur(self)
        self.disk, self.writer = outside.Disk(self.rng), outside.WorkspaceWriter(self)
        self.whole = set()
        """Every reply that a model meant to give."""
        self.tally = Counter({self.scenario.variant: 1, f"mailbox {self.scenario.mailbox}": 1})
        """What happened, so that a test can see that each kind of thing does."""
        self._toolbox = Toolbox(extra=[outside.lookup(self)])
        self._caused = set()

    def run(self):
        with (
            self.saboteur.installed(),
            mock.patch.object(writer, "render_report", new=_no_report),
            mock.patch.dict(os.environ, _ENVIRONMENT)
            if self.scenario.through_sdk
            else nullcontext(),
        ):
            run_seeded(self.seed, self._main, instruments=[self.tasks])
        return self

    def seat_of(self, key):
        return self._journal.seats[key]

    @contextmanager
    def causing(self, kind, key):
        """Around an outside effect, which is never recorded, under way or already had."""
        effect = kind, key
        fresh = effect not in self._journal.keys and effect not in self._caused
        require(fresh, "no repeat", f"{kind} {key} was caused again")
        self._caused.add(effect)
        deadline = trio.current_time() + _SETTINGS.call_timeout
        try:
            yield
        except BaseException as error:
            # One that failed or ran out of time may be tried again; one that was abandoned, not.
            if isinstance(error, Exception) or trio.current_time() >= deadline:
                self._caused.remove(effect)
            raise

    def forget(self, kind, key):
        """The effect came to nothing, so it may be tried again."""
        self._caused.remove((kind, key))

    async def _main(self):
        self._changed = []
        kind = outside.SdkModel if self.scenario.through_sdk else outside.Model
        self._providers = {"main": kind(self, "main")}
        self._providers |= {s: outside.Model(self, s) for s in outside.PROFILES if s != "main"}
        try:
            result = None
            for weather in self.scenario.weathers:
                self.weather = weather
                result = await self._live(result)
                if weather.cut:
                    self.disk.cut()
                    self.tally["cut"] += 1
                    result = None
                if result and result.status in FINAL:
                    break
            self.weather = CALM
            for _ in range(CALM_LIVES):
                if not (result and result.status in FINAL):
                    result = await self._live(result)
        finally:
            await self._providers["main"].aclose()
        reason = result and f"{result.status}: {result.reason}"
        require(result and result.status in FINAL, "finishes", f"after the faults, {reason}")
        self.tally.update({f"flag {flag.kind}" for flag in result.flags})
        self.tally.update(f"{purpose} call" for purpose in result.usage.calls)
        if result.status != "declined":
            check_journal(self._journal.events, self.scenario.protocol, self.whole)
        await self._replay(result)

    async def _live(self, previous):
        """One process's attempt at the run. None if it gave no result."""
        before, weather, result = set(self.tasks.alive), self.weather, None
        self._journal, self._caused = WatchedJournal(self), set()
        async with Models(_SETTINGS, self._providers) as models:
            await self._open(models, previous)
            run = Run(
                self._journal,
                self.writer,
                models=models,
                toolbox=self._toolbox,
                gates=Gatekeeper(self.scenario.options.tuning.gates, outside.user(self)),
                on_mismatch=self._changed.append,
                mailbox=self.scenario.mailbox,
            )
            with trio.move_on_after(_DAY) as patience, trio.CancelScope() as process:
                self._plot(run, process)
                try:
                    result = await run.advance()
                except JournalError:
                    if not (self.disk.full or self.disk.unsyncable):
                        raise
                    self.tally[weather.ending] += 1
                except MootError as error:
                    if "Sabotage" not in str(error):
                        raise
        self.tasks.forget()
        self.saboteur.disarm()
        require(not patience.cancel_called, "finishes", "the run hung")
        left = [task.name for task in self.tasks.alive if task not in before]
        require(not left, "no task outlives", f"{left} outlived the run")
        if not (self.disk.full or self.disk.unsyncable):
            self._check_ending()
        return result

    async def _open(self, models, previous):
        scenario, journal, rng = self.scenario, self._journal, self.rng
        budget = rng.uniform(0, 0.03) if self.weather.ending == "budget" else 1000
        if not journal.events:
            options = scenario.options.but(budget=budget)
            setup = await prepare(scenario.inputs, options, models, self._toolbox, {})
            if scenario.casting:
                profiles = setup.profiles | {"spare": outside.PROFILES["spare"]}
                setup = replace(setup, agents={"one": "main", "two": "spare"}, profiles=profiles)
            journal.append(started("simulated", setup))
            return
        record = Record(journal.events)
        if record.conclusion and record.conclusion.status in FINAL:
            return
        options = Options.of(budget=budget)
        if (previous and previous.cause == "turn") or rng.random() < 0.15:
            options = options.but(model=rng.choice(("main", "spare")))
        go_on = partial(amend, record, models=models, toolbox=self._toolbox, checks={})
        setup = await go_on(options)
        chance = 0.5 if previous and previous.cause == "provider" else 0.15
        if not setup.without and rng.random() < chance:
            try:
                seat = rng.choice(list(record.protocol.seats))
                setup = await go_on(options.but(without=[seat]))
                self.tally["without"] += 1
            except InputError:
                self.tally["without refused"] += 1
        journal.append(ev.RunResumed(setup=setup))

    def _plot(self, run, process):
        """Choose the moments of this life's crashes and of its end."""
        horizon = _STEPS_PER_TURN * (count_turns(self.scenario.protocol) + 1)
        endings = {
            "cancel": run.cancel,
            "stop": partial(run.stop, self.rng.choice((0, 2, 60))),
            "interrupt": process.cancel,
            "full disk": partial(setattr, self.disk, "full", True),
            "failed sync": partial(setattr, self.disk, "unsyncable", True),
        }
        strikes = [self.saboteur.crash] * self.weather.crashes
        strikes += filter(None, [endings.get(self.weather.ending)])
        for strike in strikes:
            if steps := self.rng.randrange(horizon):
                self.tasks.after(steps, strike)
            else:
                strike()

    def _check_ending(self):
        """The journal says how the life ended, and only a fault of this life ended it early."""
        events, weather = self._journal.events, self.weather
        end = next(event for event in reversed(events) if isinstance(event, ev.Concluded))
        self.tally[f"{end.status} {end.cause}".strip()] += 1
        excuses = {
            ("cancelled", "user"): weather.ending == "cancel",
            ("cancelled", "interrupted"): weather.ending == "interrupt",
            ("paused", "stopped"): weather.ending == "stop",
            ("paused", "budget"): weather.ending == "budget",
            ("paused", "gate"): weather.absent_user,
            ("paused", "provider"): weather.transport or weather.outage,
            ("failed", "crash"): weather.crashes > 3,
            ("failed", "turn"): "no usable reply" in end.reason,
        }
        excused = end.status in FINAL or excuses.get((end.status, end.cause))
        require(excused, "finishes", f"{end.status} ({end.cause}) in {weather}: {end.reason}")
        closed = isinstance(events[-1], ev.RunClosed) or weather.crashes > 3
        require(closed, "shut down, then write", "the workspace was not written")

    async def _replay(self, result):
        journal = Journal(MemoryStore(self.disk.lines))
        length = len(journal.events)
        gates = Gatekeeper("pause")
        run = Run(
            journal,
            self.writer,
            models=None,
            toolbox=None,
            gates=gates,
            on_mismatch=self._changed.append,
        )
        end = await run.debate()
        # Only now, so that the journal's check can first name what a request lacked or was shown.
        changed = [mismatch.recorded.key for mismatch in self._changed]
        require(not changed, "replays", f"the requests for {changed} have changed")
        require(end.status == result.status, "replays", f"the replay ended {end}")
        added = [event for event in journal.events[length:] if isinstance(event, ev.Keyed)]
        require(not added, "replays", f"the replay added {added}")
        last = max(event.seq for event in journal.events if isinstance(event, ev.Concluded))
        same = writer.render(journal.events[:last]).files == self.writer.files
        require(same, "replays", "the stored journal gives another workspace")


def _no_report(*_):
    """report.html would cost more than the debate, and has tests of its own."""
    return ""
