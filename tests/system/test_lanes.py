import threading

import trio

from runtime.system.lanes import compute
from runtime.values.text import LONG


async def test_only_long_work_leaves_the_loop():
    assert await compute("test", LONG, threading.get_ident) == threading.get_ident()
    assert await compute("test", LONG + 1, threading.get_ident) != threading.get_ident()


async def test_work_waits_only_behind_work_of_its_own_size_and_purpose():
    released, begun = threading.Event(), []

    def stuck():
        begun.append(True)
        released.wait()

    async with trio.open_nursery() as nursery:
        for _ in range(50):  # More than trio has threads.
            nursery.start_soon(compute, "test", 100 * LONG, stuck)
        await trio.testing.wait_all_tasks_blocked()
        try:
            with trio.fail_after(60):
                assert await compute("test", 2 * LONG, lambda: "smaller") == "smaller"
                assert await compute("other", 100 * LONG, lambda: "other") == "other"
                assert await trio.to_thread.run_sync(len, begun) <= 2
        finally:
            released.set()
    assert len(begun) == 50
