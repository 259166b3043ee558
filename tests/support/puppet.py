"""An actor whose messages say what it does."""

import trio

from runtime.actors import Actor, StopActor


class Puppet(Actor):
    """Awaits a message that is a function; notes and echoes any other."""

    def __init__(self, on_start=None, on_stop=None):
        self.seen = []
        self.cleaned_up = False
        self._on_start, self._on_stop = on_start, on_stop

    async def receive(self, message):
        if callable(message):
            return await message(self)
        self.seen.append(message)
        return message

    async def on_start(self):
        if self._on_start:
            await self._on_start(self)

    async def on_stop(self):
        await trio.lowlevel.checkpoint()
        if self._on_stop:
            await self._on_stop(self)
        self.cleaned_up = True


async def instance(actor):
    return actor


async def crash(_):
    raise ZeroDivisionError


async def finish(_):
    raise StopActor("goodbye")


async def nap(_):
    await trio.sleep(1)


async def hang(_):
    await trio.sleep_forever()
