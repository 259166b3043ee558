"""One debate at the command line, from its first line to its exit code."""

import sys
from collections.abc import Awaitable, Callable
from typing import NoReturn

import trio

from runtime.api.manager import Hooks, Manager, Running, open_manager
from runtime.api.options import Options
from runtime.cli.flags import Given, configure_logs, options_from, settings_from
from runtime.cli.terminal import say, say_json, tell
from runtime.models.pool import Models

Begin = Callable[[Manager, Options, Hooks], Awaitable[Running]]

EXIT_CODES = {"complete": 0, "failed": 1, "declined": 2, "paused": 3, "degraded": 4, "cancelled": 130}


def drive(given: Given, begin: Begin) -> NoReturn:
    configure_logs(given)

    async def debate() -> int:
        async with open_manager(Models(settings_from(given))) as manager:
            running = await begin(manager, options_from(given), Hooks())
            result = await running.wait()
        say_json(result) if given.get("as_json") else say(result.status)
        tell(result.reason)
        return EXIT_CODES[result.status]

    sys.exit(trio.run(debate))
