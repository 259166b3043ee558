"""A run's hard cap on spend: each attempt holds its worst case until its usage is known."""

from bisect import bisect_right
from typing import NamedTuple

import trio
from msgspec import Struct
from msgspec.structs import replace

from runtime.journal.spending import Spent
from runtime.models.provider import Partial, ProviderError
from runtime.settings import Price
from runtime.values.calls import Profile, Reply, Request, Usage
from runtime.values.errors import Suspended

TOKENS_PER_DOLLAR = 500_000
"""How the budget becomes a token cap for models without a known price."""

_FRAMING = 1_000
"""Tokens that a provider may add to a request: roles, and instructions for tools and schemas."""

WEB_SEARCHES, _SEARCH_TOKENS = 5, 200_000
"""An allowance, since the size of what a server-side search reads cannot be known beforehand."""

_LEAST_OUTPUT = 2_000
"""With less than this beyond its words, a model that thinks is unlikely to finish its reply."""

_UNSEEN_PER_SECOND = 400
"""An allowance for thinking that is billed but not streamed."""

_SHARE_AT_RISK = 0.25
"""Of what is left, the most that calls hold together once a run has lost track of some."""


class Charge(Struct, frozen=True):
    cost: float | None
    """None when the price is unknown."""
    tokens: int
    reported: bool = False
    """Otherwise it is an upper bound."""


class Hold(NamedTuple):
    request: Request
    """With as much of its `max_tokens` as the budget has room for."""
    worst: Charge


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


def charge_for(
    outcome: Reply | ProviderError,
    seconds: float,
    hold: Hold,
    profile: Profile,
    price: Price | None,
) -> Charge:
    """What the provider reported for an attempt, or else the most that it can have cost."""
    usage = outcome.usage
    if isinstance(outcome, Reply) and outcome.cost is not None:
        return Charge(outcome.cost, usage.total if usage else hold.worst.tokens, reported=True)
    if usage is not None:
        return Charge(price.cost(usage) if price else None, usage.total, reported=True)
    if isinstance(outcome, ProviderError) and outcome.partial:
        return _broken_off(outcome.partial, seconds, hold.request, profile, price)
    return hold.worst


def _broken_off(
    got: Partial, seconds: float, request: Request, profile: Profile, price: Price | None
) -> Charge:
    """A model stops when its stream ends, so it wrote what arrived and what it had time to hide."""
    counted = got.counted or Usage()
    unseen = round(_UNSEEN_PER_SECOND * (seconds + 1))
    output = min(max(got.size, counted.output) + unseen, request.max_tokens)
    if request.web_search or not counted.sent:  # A search adds input after it was counted.
        return worst_case(replace(request, max_tokens=output), profile, price)
    usage = replace(counted, output=output)
    return Charge(price.cost(usage) if price else None, usage.total)


class _Account:
    def __init__(self, cap: float, used: float) -> None:
        self.cap = cap
        self.used = used
        self.held: list[float] = []

    @property
    def left(self) -> float:
        return self.cap - self.used


class Budget:
    """Dollars for models with a price, and apart from them, tokens for models without one."""

    def __init__(self, dollars: float, before: Spent) -> None:
        self.token_cap = round(dollars * TOKENS_PER_DOLLAR)
        self._dollars = _Account(dollars, before.cost + before.unsettled)
        self._tokens = _Account(self.token_cap, before.unpriced)
        self._unsettled = before.unsettled
        # A process that dies leaves its holds charged, so a few deaths could use up the budget.
        self._share = _SHARE_AT_RISK if before.unsettled else 1.0
        self._waiting = trio.lowlevel.ParkingLot()

    async def hold(
        self, request: Request, profile: Profile, price: Price | None, spec: str
    ) -> Hold:
        """Wait until the request fits beside the other holds. Suspends if it cannot fit alone."""
        while True:
            hold = self._affordable(request, profile, price, spec)
            account, amount = self._entry(hold.worst)
            others = sum(account.held)
            if not (amount and others) or others + amount <= account.left * self._share:
                account.held.append(amount)
                return hold
            await self._waiting.park()

    def settle(self, worst: Charge, actual: Charge | None) -> None:
        """Swap a hold for what it came to: None when nothing was sent."""
        account, amount = self._entry(worst)
        account.held.remove(amount)
        if actual:
            self._dollars.used += actual.cost or 0.0
            self._tokens.used += actual.tokens if worst.cost is None else 0
            self._unsettled += 0.0 if actual.reported else actual.cost or 0.0
        self._waiting.unpark_all()

    def shortfall(self, why: str) -> Suspended:
        """The pause for a budget that has run out."""
        spent = f"{abs(round(self._dollars.used - self._unsettled, 4)):g} USD is spent"
        if self._unsettled:
            spent += f", up to {round(self._unsettled, 4):g} USD more is unsettled"
        return Suspended(
            "budget",
            f"The budget of {self._dollars.cap:g} USD has no room for the next call: {spent}, "
            f"and {why}. Resume with a higher --budget.",
        )

    def _affordable(
        self, request: Request, profile: Profile, price: Price | None, spec: str
    ) -> Hold:
        """The request with the largest allowance that what is left can pay for."""
        if price is None and self._dollars.left < 0:
            raise self.shortfall(f"{spec} tells its cost only afterwards")
        whole = worst_case(request, profile, price)
        account, amount = self._entry(whole)
        if not amount or amount <= account.left:
            return Hold(request, whole)

        def holding(allowance: int) -> Hold:
            lesser = replace(request, max_tokens=allowance)
            return Hold(lesser, worst_case(lesser, profile, price))

        words = request.shape.words[1] if request.shape.words else 0
        least = min(_LEAST_OUTPUT + 2 * words, request.max_tokens)
        allowances = range(least, request.max_tokens)
        fit = bisect_right(allowances, account.left, key=lambda n: self._entry(holding(n).worst)[1])
        if not fit:
            raise self._refusal(holding(least).worst, spec)
        return holding(allowances[fit - 1])

    def _entry(self, charge: Charge) -> tuple[_Account, float]:
        if charge.cost is None:
            return self._tokens, charge.tokens
        return self._dollars, charge.cost

    def _refusal(self, worst: Charge, spec: str) -> Suspended:
        if worst.cost is not None:
            return self.shortfall(f"a call to {spec} could cost up to {round(worst.cost, 4):g} USD")
        return Suspended(
            "budget",
            f"The price of {spec} is unknown, so the budget of {self._dollars.cap:g} USD caps "
            f"it at {self.token_cap:,} tokens. {self._tokens.used:,.0f} are charged, and the "
            f"next call could take {worst.tokens:,}. Resume with a higher --budget, or give "
            "the model's price under [prices] in the settings.",
        )
