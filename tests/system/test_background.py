import pytest
import trio

from runtime.system.background import in_background, until


async def test_a_blocks_error_ends_its_tasks_and_comes_out_bare():
    with pytest.raises(KeyError):
        async with in_background(trio.sleep_forever):
            raise KeyError


async def test_a_block_ends_quietly_when_any_of_its_waits_is_over():
    over = trio.Event()
    async with until(trio.sleep_forever, over.wait):
        over.set()
        await trio.sleep_forever()
