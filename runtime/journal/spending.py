"""What a run has spent, read from its journal."""

from collections.abc import Iterable
from math import fsum

from msgspec import Struct

from runtime.journal.events import CallFailed, CallReserved, Event, ModelCall


class Spent(Struct, frozen=True):
    """The budget is charged with `cost + unsettled`, and the token cap with `unpriced`."""

    cost: float = 0.0
    """US dollars for the usage that providers reported, failed attempts included."""
    tokens: int = 0
    """The tokens in that usage."""
    unsettled: float = 0.0
    """US dollars on top of `cost`: the most that attempts which reported nothing can have cost."""
    unpriced: int = 0
    """Tokens of models without a known price, unsettled ones included."""


def spent(events: Iterable[Event]) -> Spent:
    ended: list[ModelCall | CallFailed] = []
    sent: dict[str, CallReserved] = {}
    lost: list[CallReserved] = []
    unpriced = 0
    for event in events:
        if isinstance(event, CallReserved):
            if event.key in sent:  # The process died with that attempt in flight.
                lost.append(sent[event.key])
            sent[event.key] = event
        elif isinstance(event, ModelCall | CallFailed):
            ended.append(event)
            reserved = sent.pop(event.key, None)
            if (reserved or event).cost is None:
                unpriced += _tokens_charged(event, reserved)
    lost += sent.values()
    unsettled = [each.unsettled for each in ended] + [each.cost or 0.0 for each in lost]
    return Spent(
        cost=round(fsum((each.cost or 0.0) - each.unsettled for each in ended), 9),
        tokens=sum(each.usage.total for each in ended),
        unsettled=round(fsum(unsettled), 9),
        unpriced=unpriced + sum(each.tokens for each in lost if each.cost is None),
    )


def _tokens_charged(event: ModelCall | CallFailed, reserved: CallReserved | None) -> int:
    if isinstance(event, CallFailed):
        return event.tokens
    return reserved.tokens if reserved and event.reply.usage is None else event.usage.total
