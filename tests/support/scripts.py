"""Scripted models that misbehave in chosen calls, and small debates to try them in."""

import inspect
from fnmatch import fnmatch

import trio

from runtime.models.testing.scripted import fake_reply
from tests.simulation.scenario import FOUR_POSITION, RING

SMALL = {
    "vote": {"seats": 3, "words": 20, "options": "yes,no"},
    "four_position": FOUR_POSITION,
    RING: {},
}
"""Parameters, by protocol."""


class ByKey:
    """A script with lines for the calls whose keys match its patterns. The rest are plausible.

    A line is a reply, or a function of the request that gives one. `asked` lists every key.
    """

    def __init__(self, lines=()):
        self._lines, self.asked = dict(lines), []

    async def __call__(self, request):
        key = trio.lowlevel.current_task().name  # A call's task is named for its key.
        self.asked.append(key)
        line = next((it for keys, it in self._lines.items() if fnmatch(key, keys)), fake_reply)
        line = line(request) if callable(line) else line
        return await line if inspect.isawaitable(line) else line
