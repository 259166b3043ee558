"""What a run has spent, read from its journal."""

from collections.abc import Iterable

from msgspec import Struct

from runtime.journal.events import CallFailed, CallReserved, Event, ModelCall


class Spent(Struct, frozen=True):
    """The budget is charged with `cost + unsettled`, and the token cap with `unpriced`."""

    cost: float = 0.0
    """US dollars for the usage that providers reported, failed attempts included."""
    tokens: int = 0
    """The tokens in that usage."""
    unsettled: float = 0.0
    """US dollars on top of `cost`: the worst case of each attempt whose usage has not arrived."""
    unpriced: int = 0
    """Tokens of models without a known price, worst cases included."""


def spent(events: Iterable[Event]) -> Spent:
    cost, tokens, unpriced = 0.0, 0, 0
    sent: dict[str, CallReserved] = {}
    lost: list[CallReserved] = []
    for event in events:
        if isinstance(event, CallReserved):
            if event.key in sent:  # The process died with that attempt in flight.
                lost.append(sent[event.key])
            sent[event.key] = event
        elif isinstance(event, ModelCall | CallFailed):
            reserved = sent.pop(event.key, None)
            if reserved and _without_usage(event, reserved):
                lost.append(reserved)
                continue
            used = event.usage.total if isinstance(event, ModelCall) else event.tokens
            cost += event.cost or 0.0
            tokens += used
            if (reserved or event).cost is None:
                unpriced += used
    lost += sent.values()
    return Spent(
        cost=round(cost, 9),
        tokens=tokens,
        unsettled=round(sum(each.cost or 0.0 for each in lost), 9),
        unpriced=unpriced + sum(each.tokens for each in lost if each.cost is None),
    )


def _without_usage(event: ModelCall | CallFailed, reserved: CallReserved) -> bool:
    if isinstance(event, ModelCall):
        return event.reply.usage is None
    return (event.cost, event.tokens) == (reserved.cost or 0.0, reserved.tokens)
