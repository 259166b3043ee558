"""What a saved run's brief would cost today, with default settings and replies as long as its own.

Each request goes through Claude's real provider to a fake server that simulates the prompt cache.
Tokens are estimated, thinking is not counted, and prices are list prices.
"""

import argparse
import json
import sys
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import trio
import trio.testing

from benchmarks.measuring import Figure
from benchmarks.targets import USUAL_SECONDS
from runtime.journal import events as ev
from runtime.journal.reading import read_journal
from runtime.protocols.results.record import Record, spend
from runtime.protocols.state.state import DebateState
from runtime.values.calls import Request
from runtime.values.gates import Answer, Gate
from tests.support.debates import Debate, speaker
from tests.support.full_length import full_reply, on_claude


class _Replies:
    """The saved reply to each request, and filler for the steps and fields that the run lacks."""

    def __init__(self, events: Sequence[ev.Event]) -> None:
        calls = (e for e in events if isinstance(e, ev.ModelCall) and e.purpose == "turn")
        self._saved = {call.key: call.reply.text for call in calls}
        self.events: Sequence[ev.Event] = ()
        """Those of the new run, so far."""

    def __call__(self, request: Request) -> str:
        key = f"{DebateState(self.events).step.key}/{speaker(request)}"
        sent = {
            each.removeprefix(f"{key}/to/"): text
            for each, text in self._saved.items()
            if each.startswith(f"{key}/to/")
        }
        for recipient, text in sent.items():
            if f"goes to {recipient} alone" in request.blocks[-1].body:
                return text
        if sent:
            return "\n\n".join(f"## To {recipient}\n\n{text}" for recipient, text in sent.items())
        saved = self._saved.get(key, "")
        if not request.schema:
            return saved or full_reply(request)
        filler: dict[str, Any] = json.loads(full_reply(request))
        kept = json.loads(saved) if saved.startswith("{") else {}
        return json.dumps({name: kept.get(name, value) for name, value in filler.items()})


def again(record: Record, seconds: float, review: bool | None = None) -> Debate:
    """The run's brief, parameters and answers at gates, under the installed protocol."""
    replies, brief = _Replies(record.events), record.setup.brief
    answers = {e.key: e.answer for e in record.events if isinstance(e, ev.GateAnswered)}

    async def answer(gate: Gate) -> Answer:
        return answers.get(gate.id, Answer())

    hold = partial(
        on_claude,
        record.protocol.name,
        0,
        seconds=seconds,
        reply=replies,
        on_journal=lambda journal: setattr(replies, "events", journal.events),
        question=brief.question,
        documents=brief.documents,
        cases=brief.cases,
        constraints=brief.constraints,
        mode=record.protocol.mode or None,
        parameters=record.protocol.params,
        review=review,
        gates="ask",
        on_gate=answer,
    )
    held: Debate = trio.run(hold, clock=trio.testing.MockClock(autojump_threshold=0))[0]
    assert held.result.status == "complete", held.result.reason
    return held


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks bill", description=__doc__)
    parser.add_argument("run", type=Path, help="the folder of a finished run of a bundled protocol")
    parser.add_argument("--most", type=float, metavar="USD", help="a target for today's cost")
    parser.add_argument("--seconds", type=float, default=USUAL_SECONDS, help="for each call")
    given = parser.parse_args()
    record = Record(read_journal(given.run).events)
    held = again(record, given.seconds)
    by_step = defaultdict(list)
    for call in held.calls():
        by_step[f"{call.phase} ({call.purpose})"].append(call)
    print(f"  {'':<26}{'calls':>6}{'in':>9}{'read':>9}{'written':>9}{'out':>9}{'USD':>8}")
    for step, calls in by_step.items():
        used = spend(calls)
        tokens = (used.input_tokens, used.cache_read_tokens, used.cache_write_tokens)
        columns = "".join(f"{count:>9,}" for count in (*tokens, used.output_tokens))
        print(f"  {step:<26}{len(calls):>6}{columns}{used.cost:>8.3f}")
    reviewed = again(record, given.seconds, review=True)
    figures = [
        Figure("As it was recorded", record.result.usage.cost or 0, "USD"),
        Figure("Today", held.result.usage.cost or 0, "USD", most=given.most),
        Figure("Today, with --moderate", reviewed.result.usage.cost or 0, "USD"),
    ]
    print("", *figures, sep="\n")
    sys.exit(any(figure.missed for figure in figures))


if __name__ == "__main__":
    main()
