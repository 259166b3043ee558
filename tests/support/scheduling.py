"""Trio with a seeded scheduler and a virtual clock. The only user of trio's private names."""

import random
from unittest import mock

import trio
from trio._core import _run
from trio.testing import MockClock


def run_seeded(seed, function, *arguments, instruments=()):
    """Like `trio.run`, but the same seed runs the same tasks in the same order.

    A thread would finish in real time, so work meant for one is done in place.
    """
    with (
        mock.patch.object(_run, "_ALLOW_DETERMINISTIC_SCHEDULING", True),
        mock.patch.object(_run, "_r", random.Random(seed)),
        mock.patch.object(trio.to_thread, "run_sync", _in_place),
        mock.patch.object(trio.from_thread, "check_cancelled", return_value=None),
    ):
        clock = MockClock(autojump_threshold=0)
        return trio.run(function, *arguments, clock=clock, instruments=instruments)


async def _in_place(function, *arguments, **_):
    await trio.lowlevel.checkpoint()
    return function(*arguments)
