import random
from collections import Counter
from contextlib import suppress

import pytest
import trio

from runtime.actors import (
    Actor,
    ActorCrashed,
    ActorStopped,
    AskFailed,
    Bus,
    DeadLetter,
    Deadlock,
    Delivery,
    NoSuchActor,
    Restart,
    open_supervisor,
)
from tests.support.puppet import Puppet, crash, finish, hang, instance, nap


async def test_an_actor_handles_one_message_at_a_time(autojump_clock):
    async with open_supervisor(Bus()) as supervisor, trio.open_nursery() as nursery:
        ref = await supervisor.start("a", Puppet)
        for _ in range(5):
            nursery.start_soon(ref.ask, nap)
    assert trio.current_time() == 5


async def test_an_ask_gets_the_answer_the_crash_or_the_last_word(autojump_clock):
    async with open_supervisor(Bus()) as supervisor:
        ref = await supervisor.start("a", Puppet)
        assert await ref.ask("hello") == "hello"
        with pytest.raises(ActorCrashed) as failure:
            await ref.ask(crash)
        assert isinstance(failure.value.__cause__, ZeroDivisionError)
        assert await ref.ask(finish) == "goodbye"


@pytest.mark.parametrize("ending", [crash, finish, hang])
async def test_queued_and_blocked_asks_fail_when_the_actor_ends(ending, autojump_clock):
    async def ask(ref):
        with pytest.raises(ActorStopped):
            await ref.ask("unanswered")

    bus = Bus()
    async with trio.open_nursery() as nursery, open_supervisor(bus) as supervisor:
        ref = await supervisor.start("a", Puppet, restart=Restart.NEVER, capacity=2)
        await ref.tell(nap)
        await ref.tell(ending)
        for _ in range(4):
            nursery.start_soon(ask, ref)
        await trio.sleep(2)
    assert "unanswered" not in [letter.message for letter in bus.dead_letters]


async def test_a_full_mailbox_holds_its_sender_back(autojump_clock):
    async with open_supervisor(Bus()) as supervisor:
        ref = await supervisor.start("a", Puppet, capacity=2)
        sent_at = []
        for _ in range(6):
            await ref.tell(nap)
            sent_at.append(trio.current_time())
    assert sent_at == [0, 0, 0, 1, 2, 3]


async def test_a_cancelled_send_counts_only_if_it_was_admitted(autojump_clock):
    async with open_supervisor(Bus()) as supervisor:
        ref = await supervisor.start("a", Puppet, capacity=1)
        await ref.tell(nap)
        for send, message in (ref.ask, "admitted"), (ref.ask, "blocked"), (ref.tell, "blocked"):
            with trio.move_on_after(0.1):
                await send(message)
        assert (await ref.ask(instance)).seen == ["admitted"]


async def test_an_actor_that_feeds_itself_starves_nobody(autojump_clock):
    async with open_supervisor(Bus()) as supervisor:
        busy, other = await supervisor.start("busy", Puppet), await supervisor.start("b", Puppet)
        rounds = iter(range(10_000))

        async def again(_):
            if next(rounds, None) is not None:
                await busy.tell(again)

        await busy.tell(again)
        await other.ask("hello")
        assert next(rounds, None) is not None


async def test_a_circle_of_asks_fails_instead_of_hanging(autojump_clock):
    async with open_supervisor(Bus()) as supervisor:
        a, b = await supervisor.start("a", Puppet), await supervisor.start("b", Puppet)

        async def ask_back(_):
            with pytest.raises(Deadlock, match="'b' -> 'a' -> 'b'"):
                await a.ask("hello")
            await a.tell("a tell is fine")

        await a.ask(lambda _: b.ask(ask_back))
        assert (await a.ask(instance)).seen == ["a tell is fine"]


async def test_what_cannot_be_delivered_is_a_dead_letter_unless_its_sender_is_told(
    nursery, autojump_clock
):
    reported = []
    bus = Bus(on_dead_letter=reported.append)
    await bus.tell("nobody", 1)
    with pytest.raises(NoSuchActor):
        await bus.ask("nobody", 2)
    async with open_supervisor(bus) as supervisor:
        ref = await supervisor.start("a", Puppet)
        await ref.tell(nap)
        nursery.start_soon(ref.stop)
        await trio.sleep(0.5)
        await ref.tell(3)
        with pytest.raises(ActorStopped, match="is stopping"):
            await ref.ask(4)
    assert reported == [DeadLetter("nobody", 1, "unknown"), DeadLetter("a", 3, "stopped")]
    assert list(bus.dead_letters) == reported


async def test_only_the_latest_dead_letters_are_kept(autojump_clock):
    bus = Bus()
    for number in range(300):
        await bus.tell("nobody", number)
    assert [letter.message for letter in bus.dead_letters] == list(range(44, 300))


async def test_a_slow_subscriber_misses_deliveries_and_delays_nobody(autojump_clock):
    bus = Bus()
    async with open_supervisor(bus) as supervisor:
        ref = await supervisor.start("a", Puppet)
        with bus.subscribe(capacity=2) as slow, bus.subscribe() as roomy:
            for number in range(5):
                await ref.ask(number)
        await ref.ask("unwatched")
    assert [delivery async for delivery in slow] == [Delivery("a", 0), Delivery("a", 1)]
    assert [delivery.message async for delivery in roomy] == [0, 1, 2, 3, 4]
    assert (slow.dropped, roomy.dropped) == (3, 0)


@pytest.mark.parametrize("seed", range(40))
async def test_under_crashes_and_shutdown_each_message_has_one_fate_and_keeps_its_order(
    seed, autojump_clock
):
    dice = random.Random(seed)
    begun, handled, failed, dead = [], [], [], []

    class Flaky(Actor):
        async def receive(self, message):
            begun.append(message)
            await trio.sleep(dice.choice([0, 0, 1]))
            if dice.random() < 0.2:
                raise ZeroDivisionError
            handled.append(message)
            return message

    async def send(sender):
        for number in range(12):
            message, name = (sender, number), "ab"[sender % 2]
            if dice.random() < 0.5:
                await bus.tell(name, message)
                continue
            failed.append(message)
            with suppress(AskFailed):
                assert await bus.ask(name, message) == message
                failed.remove(message)

    bus = Bus(on_dead_letter=lambda letter: dead.append(letter.message))
    async with (
        trio.open_nursery() as senders,
        open_supervisor(bus, max_restarts=99, grace=dice.choice([0, 1, 9])) as supervisor,
    ):
        for name in "ab":
            await supervisor.start(name, Flaky, capacity=dice.choice([1, 3]))
        for sender in range(6):
            senders.start_soon(send, sender)
        await trio.sleep(dice.uniform(0, 15))
    assert Counter(handled + failed + dead) == Counter((s, n) for s in range(6) for n in range(12))
    for sender in range(6):
        numbers = [number for source, number in begun if source == sender]
        assert numbers == sorted(set(numbers))
