"""An asyncio program that runs two debates at once, answers their gates and follows their events.

Run with `python examples/asyncio_host.py` and ANTHROPIC_API_KEY.
"""

import asyncio

import runtime
from runtime import Answer, Gate, events

RESEARCH = runtime.Upload(
    "queue.md",
    b"Jobs run from a PostgreSQL table: 90 a second at peak, with a p99 wait of 4 seconds.\n"
    b"A broker would cost 900 USD a month, and nobody on the team has run one.\n",
)
CASES = ["Sale day: ten times the usual load", "Night shift: one engineer on call"]


async def on_gate(gate: Gate) -> Answer:
    """Runs on this program's loop, so it could await a chat message or another agent."""
    print("Gate:", gate.question)
    if "deselect" in gate.offers and len(gate.items) > gate.keep:
        return Answer(deselect={gate.items[-1].id: "We have time for one thread fewer."})
    return Answer()


async def on_event(event: events.Event) -> None:
    if isinstance(event, events.PhaseStarted):
        print("Phase:", event.phase)


async def main() -> None:
    async with runtime.open_runtime_asyncio() as moot:
        results = await asyncio.gather(
            moot.run(
                "four_position",
                question="Should our job queue move from PostgreSQL to a message broker?",
                documents=RESEARCH,
                cases=CASES,
                on_gate=on_gate,
                on_event=on_event,
            ),
            moot.run("vote", question="Is the p99 wait under 5 seconds?", documents=RESEARCH),
        )
    for result in results:
        print(f"{result.protocol} is {result.status}:", result.folder / result.summary)


if __name__ == "__main__":
    asyncio.run(main())
