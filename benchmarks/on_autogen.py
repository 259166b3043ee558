"""The skeleton on autogen-core, by its cheapest way in: `BaseAgent`, no tracing, nothing stored."""

import asyncio
import os
from collections import defaultdict
from functools import partial

from autogen_core import (
    BaseAgent,
    MessageContext,
    SingleThreadedAgentRuntime,
    TopicId,
    TypeSubscription,
)

from benchmarks.measuring import Timing
from benchmarks.skeleton import LEAD, SEATS, USER, Letter, Party, holding, model, opening

os.environ["AUTOGEN_DISABLE_RUNTIME_TRACING"] = "true"


class Speaker(BaseAgent):
    """Its type is the party's name, and its key the debate's."""

    def __init__(self, done: dict[str, asyncio.Event]) -> None:
        super().__init__("A party to a debate.")
        self._party, self._done = Party(self.id.type), done[self.id.key]

    async def on_message_impl(self, message: Letter, ctx: MessageContext) -> None:
        for letter in self._party.answer(message):
            letter.text = letter.text or model()
            if letter.recipient == USER:
                self._done.set()
            else:
                await self.publish_message(letter, TopicId(letter.recipient, self.id.key))


def debates(count: int) -> Timing:
    async def main() -> Timing:
        runtime, done = SingleThreadedAgentRuntime(), defaultdict[str, asyncio.Event](asyncio.Event)
        for name in (LEAD, *SEATS):
            factory = partial(Speaker, done)
            await Speaker.register(runtime, name, factory, skip_direct_message_subscription=True)
            await runtime.add_subscription(TypeSubscription(name, name))
        runtime.start()

        async def debate(key: str) -> None:
            await runtime.publish_message(opening(), TopicId(LEAD, key))
            await done[key].wait()

        await debate("warm")
        with holding(count) as timing:
            for number in range(count):
                await debate(str(number))
        await runtime.close()
        return timing

    return asyncio.run(main())
