"""A supervised actor that survives a bad message. Run with `python examples/actors.py`."""

import trio

from runtime.actors import Actor, ActorCrashed, Bus, open_supervisor


class Adder(Actor[str]):
    def __init__(self) -> None:
        self.total = 0

    async def receive(self, message: str) -> int:
        self.total += int(message)
        return self.total


async def main() -> None:
    bus = Bus(on_dead_letter=print)
    async with open_supervisor(bus, on_event=print) as supervisor:
        adder = await supervisor.start("adder", Adder)
        await adder.tell("2")
        print("total:", await adder.ask("3"))
        try:
            await adder.ask("four")
        except ActorCrashed as crash:
            print("failed:", crash.__cause__)
        print("total after the restart:", await adder.ask("1"))
    await adder.tell("too late")


if __name__ == "__main__":
    trio.run(main)
