"""The skeleton on LangGraph with its SQLite saver: a node for each call, and no tracing."""

import asyncio
import operator
import os
import tempfile
from collections.abc import Awaitable, Callable
from itertools import permutations
from typing import Annotated, TypedDict

from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, StateGraph

from benchmarks.measuring import Timing
from benchmarks.skeleton import LEAD, SEATS, USER, holding, model

os.environ["LANGSMITH_TRACING"] = os.environ["LANGCHAIN_TRACING_V2"] = "false"

_TO_LEAD, _PAIRS = [(seat, LEAD) for seat in SEATS], list(permutations(SEATS, 2))
_PHASES = {
    "paper": _TO_LEAD,
    "challenge": _PAIRS,
    "defense": _PAIRS,
    "rebuttal": _TO_LEAD,
    "synthesis": [(LEAD, USER)],
}


class State(TypedDict):
    letters: Annotated[list[dict[str, str]], operator.add]


def _node(**address: str) -> Callable[[State], Awaitable[State]]:
    async def write(state: State) -> State:
        return {"letters": [address | {"text": model()}]}

    return write


def _graph() -> StateGraph:
    graph, before = StateGraph(State), [START]
    for phase, routes in _PHASES.items():
        names = [f"{phase} {sender} {recipient}" for sender, recipient in routes]
        for name, (sender, recipient) in zip(names, routes, strict=True):
            graph.add_node(name, _node(phase=phase, sender=sender, recipient=recipient))
            graph.add_edge(before if len(before) > 1 else before[0], name)
        before = names
    return graph


def stored_debates(count: int, *, fsync: bool) -> Timing:
    async def main(scratch: str) -> Timing:
        async with AsyncSqliteSaver.from_conn_string(f"{scratch}/debates.db") as saver:
            await saver.setup()
            if not fsync:
                await saver.conn.execute("PRAGMA synchronous = OFF")
            app = _graph().compile(saver)

            async def debate(key: object) -> None:
                await app.ainvoke({"letters": []}, {"configurable": {"thread_id": str(key)}})

            await debate("warm")
            with holding(count) as timing:
                for number in range(count):
                    await debate(number)
        return timing

    with tempfile.TemporaryDirectory() as scratch:
        return asyncio.run(main(scratch))
