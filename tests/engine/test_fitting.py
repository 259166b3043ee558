"""Fitting a debate to a machine, with models of given speeds in virtual time."""

import pytest
import trio
from msgspec.structs import replace

from runtime import Answer, Profile, ScriptedProvider, Settings, Usage
from runtime.cli.session.embedded import CANDIDATES, about_fit
from runtime.engine import fitting
from runtime.engine.manager import Hooks, open_manager
from runtime.engine.options import Options
from runtime.journal import events as ev
from runtime.journal.setups import Setups
from runtime.models.pool import Models
from runtime.models.spec import is_plain
from runtime.models.speed import measure
from runtime.values.calls import Speed

LARGER, SMALLER = (candidate.spec for candidate in CANDIDATES)
FAST, SLOW = Speed(120, 35), Speed(38, 8)
"""Of the larger model. The slow reading speed is inferred from a whole debate's time there."""


class Paced(ScriptedProvider):
    def __init__(self, clock, read, write):
        super().__init__()
        self._clock, self._speed = clock, Speed(read, write)

    async def profile(self):
        return Profile(8192, 2048, small=True)

    async def complete(self, request, progress):
        self._clock.jump(300 / self._speed.read)
        reply = await super().complete(request, progress)
        progress.content("")
        self._clock.jump(30 / self._speed.write)
        await trio.lowlevel.checkpoint()
        return replace(reply, usage=Usage(input=300, output=31))


def machine(clock, speed):
    return {
        LARGER: Paced(clock, speed.read, speed.write),
        SMALLER: Paced(clock, speed.read * 2.5, speed.write * 2.5),
    }


async def fitted(manager, protocol="four_position", timed=SMALLER):
    inputs = await manager.read(protocol, Options())
    setup = await manager.prepare(inputs, Options(), lambda: timed)
    return inputs, await fitting.fit(setup, timed, CANDIDATES, manager.models)


async def test_reading_and_writing_are_timed_apart(mock_clock):
    assert await measure(Paced(mock_clock, 120, 35)) == Speed(120, 35)


@pytest.mark.parametrize("timed", [SMALLER, LARGER])
@pytest.mark.parametrize(("speed", "chosen"), [(FAST, LARGER), (SLOW, SMALLER)])
async def test_the_example_is_planned_to_end_in_time(mock_clock, speed, chosen, timed):
    providers = machine(mock_clock, speed)
    async with open_manager(Models(Settings(), providers)) as manager:
        _, setup = await fitted(manager, timed=timed)
    assert set(setup.models.values()) == {chosen}
    assert 200 < sum(fitting.planned_seconds(setup)) <= 300  # A minute is left for installing.
    assert {spec for spec, provider in providers.items() if provider.requests} == {timed, chosen}
    [said] = about_fit(setup)
    assert chosen.rpartition("/")[2] in said
    assert is_plain(chosen)


async def test_a_short_protocol_keeps_the_larger_model_on_a_slow_machine(mock_clock):
    async with open_manager(Models(Settings(), machine(mock_clock, SLOW))) as manager:
        _, setup = await fitted(manager, "vote")
    assert setup.profiles[setup.models["lead"]].speed == SLOW


async def test_a_hopeless_machine_gets_the_shortest_debate_and_the_true_time(mock_clock):
    async with open_manager(Models(Settings(), machine(mock_clock, Speed(5, 1)))) as manager:
        _, setup = await fitted(manager)
    assert setup.profiles[SMALLER].length == CANDIDATES[-1].lengths[-1]
    assert sum(fitting.planned_seconds(setup)) > fitting.TARGET


async def test_the_fit_shortens_turns_and_holds_after_a_resume(mock_clock, tmp_path):
    async with open_manager(Models(Settings(), machine(mock_clock, SLOW))) as manager:
        inputs, setup = await fitted(manager)
        options = Options.of(out=tmp_path / "run", gates="pause")
        assert (await (await manager.start(inputs, setup, options)).wait()).gate
        running = await manager.resume(tmp_path / "run", Options(), Hooks(on_gate=approve))
        assert (await running.wait()).status == "complete"
    events = running.run.journal.events
    profile = Setups(events)[-1].profiles[SMALLER]
    assert profile == setup.profiles[SMALLER]
    papers = [e for e in events if isinstance(e, ev.ModelCall) and e.phase == "paper"]
    assert {call.request.shape.words[1] for call in papers} == {round(80 * profile.length)}
    assert profile.length < 1
    assert fitting.seconds_left(events) == 0


async def approve(gate):
    return Answer()


async def test_the_time_left_follows_the_pace_that_the_run_keeps(mock_clock):
    async with open_manager(Models(Settings(), providers := machine(mock_clock, SLOW))) as manager:
        _, setup = await fitted(manager)
    plan, request = list(fitting.planned_seconds(setup)), providers[SMALLER].requests[0]
    start = ev.RunStarted(format=1, id="run", version="", setup=setup)

    def after(turns, pace):
        """All the calls began together, and each waited for those before it."""
        ends = [pace * sum(plan[: n + 1]) for n in range(turns)]
        said = {"phase": "", "seat": "", "digest": "", "request": request, "reply": None}
        calls = [
            ev.ModelCall(key="", purpose="turn", model=SMALLER, at=end, seconds=end, **said)
            for end in ends
        ]
        return fitting.seconds_left([start, *calls])

    assert after(0, 1) == pytest.approx(sum(plan))
    assert after(20, 1) == pytest.approx(sum(plan[20:]))
    assert 1.7 < after(20, 2) / sum(plan[20:]) < 2
