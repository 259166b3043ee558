import trio
from trio.testing import wait_all_tasks_blocked

from runtime.models.providers.local.queue import MAX_OVERTAKEN, CallQueue


async def served(first, others):
    line, order = CallQueue(), []

    async def call(prompt):
        async with line.turn(prompt):
            order.append(prompt)

    async with trio.open_nursery() as nursery, line.turn(first):
        for prompt in others:
            nursery.start_soon(call, prompt)
            await wait_all_tasks_blocked()
    return order


async def test_the_prompt_most_like_the_last_goes_next_and_ties_go_to_the_oldest():
    assert await served("sa1", ["sb1", "sc1", "sa2", "sb2"]) == ["sa2", "sb1", "sb2", "sc1"]


async def test_no_call_is_passed_over_for_ever():
    order = await served("a", ["b", *["a"] * (MAX_OVERTAKEN + 5)])
    assert order.index("b") == MAX_OVERTAKEN


async def test_a_cancelled_call_leaves_the_line(autojump_clock):
    line = CallQueue()
    async with line.turn():
        with trio.move_on_after(1) as waiting:
            async with line.turn():
                pass
    assert waiting.cancelled_caught
    with trio.fail_after(1):
        async with line.turn():
            pass
