"""A canary: if trio's private names change their meaning, seeds stop standing for anything."""

import trio

from tests.support.scheduling import run_seeded


async def race():
    order = []

    async def runner(number):
        for _ in range(3):
            await trio.sleep(3600)
            await trio.to_thread.run_sync(order.append, number)

    async with trio.open_nursery() as nursery:
        for number in range(8):
            nursery.start_soon(runner, number)
    return tuple(order), trio.current_time()


def test_a_seed_fixes_the_order_of_tasks_and_another_seed_changes_it():
    runs = [run_seeded(seed, race) for seed in range(10)]
    assert runs == [run_seeded(seed, race) for seed in range(10)]
    assert len({order for order, _ in runs}) == 10
    assert {time for _, time in runs} == {3 * 3600}
