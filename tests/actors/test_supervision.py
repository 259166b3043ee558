import subprocess
import sys
from pathlib import Path

import pytest
import trio

from runtime.actors import (
    ActorCrashed,
    ActorStopped,
    Bus,
    Deadlock,
    NoSuchActor,
    Restart,
    Started,
    StopActor,
    Stopped,
    TooManyRestarts,
    open_supervisor,
)
from tests.support.puppet import Puppet, crash, finish, hang, instance, nap


def ends(events):
    return [(event.name, event.reason) for event in events if isinstance(event, Stopped)]


REPLACED = {
    (Restart.ALWAYS, "crashed"),
    (Restart.ALWAYS, "finished"),
    (Restart.ON_CRASH, "crashed"),
}


@pytest.mark.parametrize("restart", Restart)
@pytest.mark.parametrize("reason", ["crashed", "finished", "stopped", "killed", "cancelled"])
async def test_the_policy_and_the_reason_decide_whether_an_actor_is_replaced(
    restart, reason, autojump_clock
):
    events = []
    with trio.CancelScope() as outside:
        async with open_supervisor(Bus(), on_event=events.append) as supervisor:
            ref = await supervisor.start("a", Puppet, restart=restart)
            first = await ref.ask(instance)
            await ref.tell({"crashed": crash, "finished": finish, "stopped": nap}.get(reason, hang))
            if reason in ("stopped", "killed"):
                await ref.stop()
            elif reason == "cancelled":
                outside.cancel()
            await trio.sleep(10)
            if (restart, reason) in REPLACED:
                assert await ref.ask(instance) is not first
            else:
                with pytest.raises(NoSuchActor):
                    await ref.ask(instance)
    starts = [event.restarts for event in events if isinstance(event, Started)]
    assert starts == ([0, 1] if (restart, reason) in REPLACED else [0])
    assert ends(events) == [("a", reason), ("a", "stopped")][: len(starts)]
    assert first.cleaned_up


async def test_a_replacement_handles_the_queue_but_not_the_message_that_crashed(autojump_clock):
    bus = Bus()
    async with open_supervisor(bus) as supervisor:
        ref = await supervisor.start("a", Puppet)
        for message in (1, crash, 2, 3):
            await ref.tell(message)
        assert (await ref.ask(instance)).seen == [2, 3]
    assert [(dead.message, dead.reason) for dead in bus.dead_letters] == [(crash, "crashed")]


async def test_too_many_restarts_end_the_block_and_every_other_actor(autojump_clock):
    events = []

    async def run():
        async with open_supervisor(Bus(), max_restarts=2, on_event=events.append) as supervisor:
            await supervisor.start("bystander", Puppet)
            ref = await supervisor.start("a", Puppet)
            for _ in range(5):
                await ref.tell(crash)
            await trio.sleep_forever()

    with pytest.raises(TooManyRestarts, match=r"'a'.*2 restarts") as failure:
        await run()
    assert isinstance(failure.value.__cause__, ZeroDivisionError)
    assert ends(events) == [("a", "crashed")] * 3 + [("bystander", "cancelled")]


async def test_restarts_outside_the_period_are_forgotten(autojump_clock):
    async with open_supervisor(Bus(), max_restarts=1, period=10) as supervisor:
        ref = await supervisor.start("a", Puppet)
        for _ in range(4):
            with pytest.raises(ActorCrashed):
                await ref.ask(crash)
            await trio.sleep(11)
        assert supervisor.running == ["a"]


async def test_a_last_crash_while_stopping_needs_no_restart_and_so_passes_no_limit(autojump_clock):
    events = []
    async with open_supervisor(Bus(), max_restarts=0, on_event=events.append) as supervisor:
        await supervisor.start("a", lambda: Puppet(on_stop=crash))
    assert ends(events) == [("a", "crashed")]


async def test_a_first_start_that_fails_is_raised_and_frees_the_name(autojump_clock):
    events = []
    async with open_supervisor(Bus(), on_event=events.append) as supervisor:
        with pytest.raises(ZeroDivisionError):
            await supervisor.start("a", lambda: Puppet(on_start=crash))
        assert ends(events) == [("a", "crashed")]
        await supervisor.start("a", Puppet)


async def test_a_start_that_is_cancelled_leaves_no_actor(autojump_clock):
    async with open_supervisor(Bus()) as supervisor:
        with trio.move_on_after(1):
            await supervisor.start("a", lambda: Puppet(on_start=hang))
        assert supervisor.running == []


async def test_an_actor_killed_while_starting_fails_its_start(nursery, autojump_clock):
    async with open_supervisor(Bus()) as supervisor:

        async def kill():
            await trio.sleep(1)
            await supervisor.stop("a")

        nursery.start_soon(kill)
        with pytest.raises(ActorStopped, match="killed"):
            await supervisor.start("a", lambda: Puppet(on_start=hang))


async def test_a_replacement_that_cannot_start_counts_towards_the_limit(autojump_clock):
    hooks = iter([None, crash, crash, crash])

    async def run():
        async with open_supervisor(Bus()) as supervisor:
            ref = await supervisor.start("a", lambda: Puppet(on_start=next(hooks)))
            await ref.tell(crash)
            await trio.sleep_forever()

    with pytest.raises(TooManyRestarts):
        await run()


@pytest.mark.parametrize("ending", ["return", "error", "cancel"])
async def test_actors_stop_one_by_one_in_reverse_and_no_task_is_left(ending, autojump_clock):
    tasks = trio.lowlevel.current_statistics().tasks_living
    stops = []

    def record(event):
        if isinstance(event, Stopped):
            stops.append((event.name, trio.current_time()))

    async def run():
        with trio.CancelScope() as outside:
            async with open_supervisor(Bus(), on_event=record) as supervisor:
                for name in "abc":
                    await supervisor.start(name, lambda: Puppet(on_stop=nap))
                if ending == "cancel":
                    outside.cancel()
                elif ending == "error":
                    raise KeyError

    if ending == "error":
        with pytest.raises(KeyError):
            await run()
    else:
        await run()
    assert stops == [("c", 1), ("b", 2), ("a", 3)]
    assert trio.lowlevel.current_statistics().tasks_living == tasks


async def test_a_stopping_actor_has_its_grace_for_what_was_already_sent(autojump_clock):
    bus = Bus()
    async with open_supervisor(bus) as supervisor:
        ref = await supervisor.start("a", Puppet)
        actor = await ref.ask(instance)
        for message in (nap, "in time", hang, "too late"):
            await ref.tell(message)
        await supervisor.stop("a", "unknown", grace=3)
        assert trio.current_time() == 3
    assert actor.seen == ["in time"]
    assert [(d.message, d.reason) for d in bus.dead_letters] == [
        (hang, "killed"),
        ("too late", "killed"),
    ]


async def test_a_restart_does_not_extend_the_grace(autojump_clock):
    async with open_supervisor(Bus(), grace=3) as supervisor:
        ref = await supervisor.start("a", Puppet)
        for message in (nap, crash, hang):
            await ref.tell(message)
    assert trio.current_time() == 3


async def test_a_cleanup_that_hangs_is_cut_off(autojump_clock):
    events = []
    async with open_supervisor(Bus(), grace=2, on_event=events.append) as supervisor:
        await supervisor.start("a", lambda: Puppet(on_stop=hang))
    assert (ends(events), trio.current_time()) == ([("a", "killed")], 2)


async def test_an_actor_may_stop_itself(autojump_clock):
    async with open_supervisor(Bus()) as supervisor:
        ref = await supervisor.start("a", Puppet, restart=Restart.ALWAYS)
        await ref.ask(lambda _: ref.stop())
        await trio.sleep(1)
        assert supervisor.running == []


@pytest.mark.parametrize("source", ["actor", "observer"])
async def test_an_exit_or_a_broken_observer_ends_the_block_unwrapped(source, autojump_clock):
    async def leave(_):
        raise SystemExit

    def observe(event):
        if source == "observer" and isinstance(event, Stopped):
            raise OSError

    async def run():
        async with open_supervisor(Bus(), on_event=observe) as supervisor:
            ref = await supervisor.start("a", Puppet)
            await ref.tell(leave if source == "actor" else crash)
            await trio.sleep_forever()

    with pytest.raises(SystemExit if source == "actor" else OSError):
        await run()


async def test_misuse_is_refused_with_its_cause(autojump_clock):
    async with open_supervisor(Bus()) as supervisor:
        await supervisor.start("a", Puppet)
        with pytest.raises(ValueError, match="'a' is running"):
            await supervisor.start("a", Puppet)
        with pytest.raises(TypeError, match="class or function"):
            await supervisor.start("b", Puppet())
        with pytest.raises(ValueError, match="capacity"):
            await supervisor.start("b", Puppet, capacity=0)
        with pytest.raises(ValueError, match="grace"):
            await supervisor.stop("a", grace=float("nan"))
    with pytest.raises(RuntimeError, match="has ended"):
        await supervisor.start("b", Puppet)


def test_the_example_runs():
    example = Path(__file__).parents[2] / "examples" / "actors.py"
    printed = subprocess.check_output([sys.executable, example], text=True)
    assert "total: 5" in printed
    assert "total after the restart: 1" in printed
    assert "too late" in printed


async def test_the_restart_limit_is_reported_when_the_block_waits_in_a_nursery(autojump_clock):
    async def block():
        async with open_supervisor(Bus(), max_restarts=0) as supervisor:
            puppet = await supervisor.start("a", Puppet)
            async with trio.open_nursery() as nursery:
                nursery.start_soon(trio.sleep_forever)
                await puppet.tell(crash)

    with pytest.raises(TooManyRestarts):
        await block()


@pytest.mark.parametrize("generations", [1, 2])
async def test_a_child_that_asks_whoever_is_starting_it_is_a_deadlock(generations, autojump_clock):
    async with open_supervisor(Bus()) as supervisor:
        parent = await supervisor.start("parent", Puppet)

        def start(left):
            hook = start(left - 1) if left > 1 else lambda _: parent.ask(instance)
            return lambda _: supervisor.start(f"child {left}", lambda: Puppet(on_start=hook))

        with trio.fail_after(60), pytest.raises(ActorCrashed, match="'child 1' -> 'parent'") as end:
            await parent.ask(start(generations))
        assert isinstance(end.value.__cause__, Deadlock)
        assert supervisor.running == ["parent"]


async def test_a_child_that_asks_whoever_is_stopping_it_is_a_deadlock(autojump_clock):
    events = []
    async with open_supervisor(Bus(), on_event=events.append) as supervisor:
        parent = await supervisor.start("parent", Puppet)
        child = await supervisor.start("child", lambda: Puppet(on_stop=lambda _: parent.ask(1)))
        await parent.ask(lambda _: child.stop())
        assert (type(events[-1].error), trio.current_time()) == (Deadlock, 0)


async def test_stopping_an_actor_that_already_waits_for_the_stopper_takes_its_grace(autojump_clock):
    async with open_supervisor(Bus()) as supervisor:
        parent, child, other = [await supervisor.start(name, Puppet) for name in "pco"]
        for message in (nap, lambda _: child.stop()):
            await parent.tell(message)
        await child.tell(lambda _: parent.ask(instance))
        await trio.sleep(2)
        await other.ask(lambda _: parent.ask(instance))
        assert (supervisor.running, trio.current_time()) == (["p", "o"], 6)


def in_nurseries(*errors):
    async def throw(error):
        raise error

    async def handle(_):
        async with trio.open_nursery() as outer, trio.open_nursery() as inner:
            outer.start_soon(trio.sleep_forever)
            for error in errors:
                inner.start_soon(throw, error)

    return handle


async def test_a_stop_from_inside_a_nursery_is_a_stop_unless_a_task_failed(autojump_clock):
    events = []
    async with open_supervisor(Bus(), on_event=events.append) as supervisor:
        ref = await supervisor.start("a", Puppet)
        with pytest.raises(ActorCrashed, match="KeyError"):
            await ref.ask(in_nurseries(StopActor("bye"), KeyError()))
        assert await ref.ask(in_nurseries(StopActor("bye"), StopActor("bye"))) == "bye"
    assert ends(events) == [("a", "crashed"), ("a", "finished")]


async def test_a_dependency_that_is_down_for_a_second_is_outwaited(autojump_clock):
    async def connect(_):
        if 10 <= trio.current_time() < 11:
            raise ConnectionError

    async with open_supervisor(Bus()) as supervisor:
        ref = await supervisor.start("a", lambda: Puppet(on_start=connect))
        await trio.sleep(10)
        await ref.tell(connect)
        await ref.tell("kept")
        assert (await ref.ask(instance)).seen == ["kept"]


@pytest.mark.parametrize(
    ("backoff", "starts"), [(0.5, [0, 0, 0.5, 1.5, 3.5, 7.5, 15.5, 23.5]), (0, [0] * 8)]
)
async def test_failed_starts_back_off_and_still_reach_the_limit(backoff, starts, autojump_clock):
    times = []

    def build():
        times.append(trio.current_time())
        return Puppet(on_start=crash if times[1:] else None)

    async def run():
        async with open_supervisor(Bus(), max_restarts=7, period=5, backoff=backoff) as supervisor:
            await (await supervisor.start("a", build)).tell(crash)
            await trio.sleep(1000)

    with pytest.raises(TooManyRestarts):
        await run()
    assert times == starts


async def test_bad_messages_in_a_row_do_not_delay_a_good_one(autojump_clock):
    async with open_supervisor(Bus(), max_restarts=20) as supervisor:
        ref = await supervisor.start("a", Puppet)
        for _ in range(20):
            await ref.tell(crash)
        assert (await ref.ask("good"), trio.current_time()) == ("good", 0)


@pytest.mark.parametrize(("waiting", "last"), [([], "crashed"), (["sent"], "stopped")])
async def test_a_stop_does_not_wait_for_the_back_off(waiting, last, autojump_clock):
    bus, events = Bus(), []
    instances = iter([Puppet(), Puppet(on_start=crash), Puppet()])
    async with open_supervisor(bus, backoff=30, on_event=events.append) as supervisor:
        ref = await supervisor.start("a", lambda: next(instances))
        for message in (crash, *waiting):
            await ref.tell(message)
        await trio.sleep(1)
    assert (ends(events)[-1], trio.current_time()) == (("a", last), 1)
    assert [dead.message for dead in bus.dead_letters] == [crash]


def test_a_crash_that_nobody_observes_is_printed():
    program = """
import trio
from runtime.actors import Actor, Bus, open_supervisor

class Saver(Actor):
    async def receive(self, message): ...
    async def on_stop(self): raise OSError("not saved")

async def main():
    async with open_supervisor(Bus()) as supervisor:
        await supervisor.start("saver", Saver)

trio.run(main)
"""
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ran.returncode == 0
    assert "Actor 'saver' crashed" in ran.stderr
    assert "in on_stop\nOSError: not saved" in ran.stderr
