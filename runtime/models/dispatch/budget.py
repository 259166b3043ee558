"""A run's hard cap on spend: each attempt holds its worst case until its usage is known."""

import trio
from msgspec import Struct

from runtime.models.dispatch.spending import Spent
from runtime.settings import Price
from runtime.values.calls import Profile, Request, Usage
from runtime.values.errors import Suspended

TOKENS_PER_DOLLAR = 500_000
"""How the budget becomes a token cap for models without a known price."""

_FRAMING = 1_000
"""Tokens that a provider may add to a request: roles, and instructions for tools and schemas."""

WEB_SEARCHES, _SEARCH_TOKENS = 5, 200_000
"""An allowance, since the size of what a server-side search reads cannot be known beforehand."""


class Charge(Struct, frozen=True):
    cost: float | None
    """None when the price is unknown."""
    tokens: int

    @classmethod
    def of(cls, usage: Usage, price: Price | None) -> "Charge":
        return cls(price.cost(usage) if price else None, usage.total)


def worst_case(request: Request, profile: Profile, price: Price | None) -> Charge:
    """The most that one attempt can be billed."""
    # No tokenizer makes more than a token of a byte, and the estimate is at least 2 for 7 bytes.
    sent = min(request.tokens * 7 // 2 + _FRAMING, profile.context)
    searches = 0
    if request.web_search:
        sent, searches = sent + _SEARCH_TOKENS, WEB_SEARCHES
    output = min(request.max_tokens, profile.max_output)
    if price is None:
        return Charge(None, sent + output)
    ways = (
        Usage(sent, output, 0, 0, searches),
        Usage(0, output, sent, 0, searches),
        Usage(0, output, 0, sent, searches),
    )
    return Charge(max(map(price.cost, ways)), sent + output)


class _Account:
    def __init__(self, cap: float, used: float) -> None:
        self.cap = cap
        self.used = used
        self.held: list[float] = []


class Budget:
    """Dollars for models with a price, and apart from them, tokens for models without one."""

    def __init__(self, dollars: float, before: Spent) -> None:
        self.token_cap = round(dollars * TOKENS_PER_DOLLAR)
        self._dollars = _Account(dollars, before.cost + before.unsettled)
        self._tokens = _Account(self.token_cap, before.unpriced)
        self._waiting = trio.lowlevel.ParkingLot()

    async def hold(self, worst: Charge, spec: str) -> None:
        """Wait until `worst` fits beside the other holds. Suspends if it cannot fit alone."""
        account, amount = self._entry(worst)
        while amount and account.used + sum(account.held) + amount > account.cap:
            if account.used + amount > account.cap:
                raise Suspended("budget", self._shortfall(worst, spec))
            await self._waiting.park()
        account.held.append(amount)

    def settle(self, worst: Charge, actual: Charge | None) -> None:
        """Swap a hold for what it came to: None when nothing was sent."""
        account, amount = self._entry(worst)
        account.held.remove(amount)
        if actual:
            account.used += self._entry(actual)[1]
        self._waiting.unpark_all()

    def _entry(self, charge: Charge) -> tuple[_Account, float]:
        if charge.cost is None:
            return self._tokens, charge.tokens
        return self._dollars, charge.cost

    def _shortfall(self, worst: Charge, spec: str) -> str:
        if worst.cost is None:
            return (
                f"The price of {spec} is unknown, so the budget of {self._dollars.cap:g} USD caps "
                f"it at {self.token_cap:,} tokens. {self._tokens.used:,.0f} are charged, and the "
                f"next call could take {worst.tokens:,}. Resume with a higher --budget, or give "
                "the model's price under [prices] in the settings."
            )
        return (
            f"The budget of {self._dollars.cap:g} USD has no room for the next call: "
            f"{round(self._dollars.used, 4):g} USD is charged, and a call to {spec} could cost "
            f"up to {round(worst.cost, 4):g} USD. Resume with a higher --budget."
        )
