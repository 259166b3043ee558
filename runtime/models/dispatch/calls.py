"""A run's model calls: each made at most once, within the budget, and through outages."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import trio
from msgspec import Struct
from msgspec.structs import replace

from runtime.journal.effects import Effects
from runtime.journal.events import CallFailed, CallReserved, Flagged, ModelCall, Purpose
from runtime.journal.spending import Spent, spent
from runtime.models.dispatch.attempt import MAX_ATTEMPTS, Attempt, as_failure, delay
from runtime.models.dispatch.budget import Budget, Charge, charge_for
from runtime.models.dispatch.outage import Caller
from runtime.models.dispatch.parking import park
from runtime.models.pool import Model, Models
from runtime.models.provider import ProviderError
from runtime.system.logs import log
from runtime.system.secrets import scrub
from runtime.values.calls import DEFAULT_MAX_TOKENS, Profile, Reply, Request, ToolRound, Usage
from runtime.values.errors import PauseCause, Suspended
from runtime.values.setup import HOST, Setup
from runtime.values.text import EMPTY, Text, wellformed

__all__ = ["Call", "Calls", "Mismatch", "Spent", "spent"]

_MAX_ERROR = 2_000
_LEAST_SHARE = 8
"""Of very few places, a run may take them all. The limiter then goes round the runs."""
_NOTHING = Charge(0.0, 0, reported=True)


class Call(Struct, frozen=True):
    """Which call this is. `key` is the same every time the actors come to it."""

    key: str
    phase: str
    seat: str
    purpose: Purpose
    memory: str = ""
    """Names what the seat remembers. It changes when the seat must forget."""
    reads_files: bool = False
    """The seat may read the user's project."""


class Mismatch(Struct, frozen=True):
    """The actors would now ask something other than what the journal has the answer to."""

    recorded: ModelCall
    request: Request


class _Tried(Struct, frozen=True):
    model: Model | None
    """None when it could not be opened."""
    outcome: Reply | ProviderError
    charge: Charge
    seconds: float
    shrunk: bool = False
    """The budget had no room for all of the request's `max_tokens`."""


class _Down(Exception):
    """A model cannot serve a seat. The message is scrubbed."""


class _Refused(_Down):
    """A model will not answer this request, though it may answer the seat's next."""


class Calls:
    """With `models` None, nothing is called and every answer comes from the journal.

    `on_text` is given each streamed piece, and None when what it was given so far is void.
    """

    def __init__(
        self,
        effects: Effects,
        models: Models | None,
        setup: Setup,
        on_text: Callable[[Call, str | None], None] | None = None,
    ) -> None:
        self.mismatches: list[Mismatch] = []
        self.on_mismatch: Callable[[Mismatch], None] | None = None
        self.suspended: Suspended | None = None
        """Why no new attempt starts."""
        self._effects = effects
        self._journal = effects.journal
        self._models = models
        self._setup = setup
        self._on_text = on_text
        self._budget = Budget(setup.budget, spent(self._journal.events))
        # A quarter of the process's places stay free of this run's calls, however many it has.
        places = models.settings.max_calls if models else 1
        self._share = trio.Semaphore(max(places * 3 // 4, _LEAST_SHARE))
        self._waits: dict[trio.CancelScope, None] = {}
        self._down: dict[tuple[str, str], str] = {}
        """Why, by seat and spec."""
        self._failing: set[str] = set()
        """The models whose latest attempt in this run failed, and was worth another."""
        self._authors: dict[Text, str] = {}
        """The model behind each reply that has native content."""
        self._accepted: dict[str, bool] = {}
        """By the key of each mismatch, whether `on_mismatch` let it pass."""
        for spec, profile in setup.profiles.items():
            if models and profile.unlisted:
                text = f"{spec} is not on its server's list of models. Check its name."
                self._flag("unlisted_model", spec, text)

    async def complete(self, call: Call, spec: str, request: Request) -> ModelCall:
        """The call's answer, recorded or new. Raises `Suspended` if the run must pause for it."""
        digest = request.digest
        answered = await self._effects.once(
            ModelCall, call.key, partial(self._make, call, spec, request, digest)
        )
        if answered.reply.native:
            self._authors[answered.reply.native] = answered.model
        if answered.digest != digest and not self._accepted.get(call.key):
            self._report(Mismatch(answered, request))
        return answered

    def halt(self, message: str, cause: PauseCause = "stopped") -> None:
        """Start no new attempt. Those in flight finish and are recorded."""
        self._suspend(Suspended(cause, message))

    def _report(self, mismatch: Mismatch) -> None:
        key = mismatch.recorded.key
        if key not in self._accepted:
            self._accepted[key] = False
            self.mismatches.append(mismatch)
        # If this raises, it does so again for the actor that replaces the one that it crashed.
        if self.on_mismatch:
            self.on_mismatch(mismatch)
        self._accepted[key] = True

    def _suspend(self, why: Suspended) -> Suspended:
        """Keeps the first cause, and returns a copy of it for one task to raise."""
        if self.suspended is None:
            self.suspended = Suspended(why.cause, str(why))
            for wait in self._waits:
                wait.cancel()
        return Suspended(self.suspended.cause, str(self.suspended))

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        """Around whatever precedes an attempt: gives up as soon as the run is suspended."""
        if self.suspended:
            raise self._suspend(self.suspended)
        with trio.CancelScope() as wait:
            self._waits[wait] = None
            try:
                yield
            finally:
                del self._waits[wait]
        if self.suspended:
            raise self._suspend(self.suspended)

    async def _make(self, call: Call, spec: str, request: Request, digest: str) -> ModelCall:
        if self._models is None:
            raise Suspended(
                "end_of_journal", f"The journal ends before {call.seat}'s call in {call.phase}."
            )
        fallback = self._setup.fallbacks.get(call.seat, spec)
        causes: list[str] = []
        try:
            for each in dict.fromkeys((spec, fallback)):
                if causes:
                    text = f"{fallback} took over {call.seat}'s seat. {causes[0]}"
                    self._flag("fallback", f"{call.seat}:{spec}", text, call.phase, call.seat)
                if each == HOST:
                    raise park(self._journal, call, request)
                try:
                    return await self._persist(self._models, call, each, request, digest)
                except _Refused as refusal:
                    causes.append(str(refusal))
                except _Down as down:
                    causes.append(self._down.setdefault((call.seat, each), str(down)))
                finally:
                    self._models.outages[each].leave(Caller(self, call.key))
                if self.suspended:
                    break
            raise Suspended(
                "provider",
                f"{call.seat} got no reply. {' '.join(causes)} Once that is put right, resume "
                "the run. It can also resume with another --model.",
            )
        except Suspended as why:
            # A parked call holds up no other, so all the requests of a step are open together.
            raise (why if why.cause == "host" else self._suspend(why)) from None

    async def _persist(
        self, models: Models, call: Call, spec: str, request: Request, digest: str
    ) -> ModelCall:
        """Try one model until it answers, or raise `_Down`."""
        outage, caller = models.outages[spec], Caller(self, call.key)
        for number in range(1, MAX_ATTEMPTS + 1):
            tried = await self._attempt_in_turn(models, call, spec, request)
            if isinstance(tried.outcome, Reply):
                outage.answered()
                self._failing.discard(spec)
            if isinstance(tried.outcome, Reply) and tried.outcome.stop == "length" and tried.shrunk:
                # Kept, it would cost the seat its turn for want of money.
                why = f"a reply from {spec} needs more than the rest can pay for"
                self._record_failure(call, spec, "The budget cut the reply short.", tried, None)
                raise self._budget.shortfall(why)
            if isinstance(tried.outcome, Reply) and tried.outcome.stop == "refused":
                why = tried.outcome.refusal or "it gave no reason"
                cause = _describe(ProviderError(f"{spec} refused the request ({why})"), models)
                self._record_failure(call, spec, cause, tried, None)
                advice = f"Harmless work can be refused: add --fallback {call.seat}=SPEC."
                raise _Refused(f"{cause} {advice}")
            if isinstance(tried.outcome, Reply):
                return self._record(call, spec, request, digest, tried.outcome, tried)
            error, cause = tried.outcome, _describe(tried.outcome, models)
            if error.retryable and not error.rate_limited:
                outage.failed(caller, f"{spec} keeps failing, last with: {cause}")
                self._failing.add(spec)
            failures = max(number, outage.probes(caller))
            pause = delay(error, failures, f"{self._setup.seed}:{call.key}")
            if tried.model and error.rate_limited and error.retryable:
                tried.model.limiter.back_off(pause)
            again = error.retryable and failures < MAX_ATTEMPTS
            self._record_failure(call, spec, cause, tried, round(pause, 3) if again else None)
            if not again:
                break
            with self._waiting():
                await trio.sleep(pause)
            outage.pass_on(caller)
        times = f" {failures} times, last with" if failures > 1 else ""
        if error.retryable:
            outage.give_up(caller)
        raise _Down(f"{spec} failed{times}: {cause}")

    async def _attempt_in_turn(
        self, models: Models, call: Call, spec: str, request: Request
    ) -> _Tried:
        """Send once, but in an outage only as its probe or after its end."""
        outage = models.outages[spec]
        while True:
            with self._waiting():
                if not await outage.turn(Caller(self, call.key)):
                    raise _Down(outage.cause)
            if cause := self._down.get((call.seat, spec)):
                raise _Down(cause)
            try:
                if tried := await self._attempt(models, call, spec, request):
                    return tried
            except Suspended:
                if self.suspended or not (outage.on and spec in self._failing):
                    raise
                # The budget ran out on failures, and a higher one would only pay for more.
                raise _Down(outage.cause) from None

    async def _attempt(
        self, models: Models, call: Call, spec: str, request: Request
    ) -> _Tried | None:
        """Wait for the cache, the budget and the limiter, in that order, and send once.

        None means that an outage began meanwhile, and nothing was sent.

        Nothing is awaited between its settling and its return, so the caller journals the
        outcome, and tells the limiter of a refusal, before any waiting call goes ahead.
        """
        charge: Charge | None = None
        used: int | None = None
        with ExitStack() as held:
            with self._waiting():
                try:
                    model = await models.open(spec)
                except Exception as error:
                    # Without this, the failure would settle a reservation left by a crash.
                    await self._reserve(call, spec, _NOTHING)
                    return _Tried(None, as_failure(error), _NOTHING, 0.0)
                request = self._fitted(request, model.profile, spec)
                lease = await model.cache.enter(request) if model.cache else None
                if lease:
                    held.callback(lease.leave)
                hold = await self._budget.hold(request, model.profile, model.price, spec)
                held.callback(lambda: self._budget.settle(hold.worst, charge))
                # What is read from the cache does not count toward a rate limit.
                fresh = request.tokens - (lease.cached if lease else 0)
                await self._share.acquire()
                held.callback(self._share.release)
                permit = await model.limiter.acquire(self, fresh)
                held.callback(lambda: permit.release(used))
            if not models.outages[spec].admit(Caller(self, call.key)):
                used = 0
                return None
            charge = hold.worst
            await self._reserve(call, spec, hold.worst)
            started = trio.current_time()
            attempt = Attempt(model, permit, lease, partial(self._show, call))
            outcome = await attempt.run(hold.request)
            seconds = round(trio.current_time() - started, 3)
            for topic, text in attempt.notices.items():
                self._flag("model_limit", f"{spec}:{topic}", text)
            charge = charge_for(outcome, seconds, hold, model.profile, model.price)
            if outcome.usage is not None:
                used = outcome.usage.total - outcome.usage.cache_read
            return _Tried(
                model, outcome, charge, seconds, hold.request.max_tokens < request.max_tokens
            )

    async def _reserve(self, call: Call, spec: str, worst: Charge) -> None:
        if worst.cost is None:
            text = (
                f"The price of {spec} is unknown, so the cost has only what its server reports. "
                f"Models without a price are capped at {self._budget.token_cap:,} tokens in all."
            )
            self._flag("unknown_price", spec, text)
        self._journal.append(
            CallReserved(
                key=call.key,
                phase=call.phase,
                seat=call.seat,
                model=spec,
                cost=worst.cost,
                tokens=worst.tokens,
            )
        )
        if worst.cost != 0:
            await self._journal.commit()

    def _record(
        self, call: Call, spec: str, request: Request, digest: str, reply: Reply, tried: _Tried
    ) -> ModelCall:
        price = tried.model.price if tried.model else None
        return self._journal.append(
            ModelCall(
                key=call.key,
                phase=call.phase,
                seat=call.seat,
                purpose=call.purpose,
                model=spec,
                request=request,
                digest=digest,
                reply=reply,
                seconds=tried.seconds,
                cost=tried.charge.cost,
                saved=price.saved(reply.usage) if price and reply.usage else 0.0,
            )
        )

    def _record_failure(
        self, call: Call, spec: str, cause: str, tried: _Tried, retry_in: float | None
    ) -> None:
        self._journal.append(
            CallFailed(
                key=call.key,
                phase=call.phase,
                seat=call.seat,
                model=spec,
                error=cause,
                seconds=tried.seconds,
                cost=tried.charge.cost or 0.0,
                tokens=tried.charge.tokens,
                usage=tried.outcome.usage or Usage(),
                retry_in=None if self.suspended else retry_in,
            )
        )
        log.info("attempt failed", key=call.key, model=spec, error=cause)
        self._show(call, None)

    def _fitted(self, request: Request, profile: Profile, spec: str) -> Request:
        """The request as this model can take it, when it may have been built for another."""
        if request.effort == "high" and request.max_tokens >= DEFAULT_MAX_TOKENS:
            # Thinking counts as output. The estimate of the prompt may be low, hence the margin.
            room = min(2 * request.max_tokens, profile.context - 2 * request.tokens)
            request = replace(request, max_tokens=max(room, request.max_tokens))
        if request.max_tokens > profile.max_output:
            request = replace(request, max_tokens=profile.max_output)
        if not request.rounds:
            return request
        rounds = (
            past
            if self._authors.get(past.reply.native, spec) == spec
            else ToolRound(replace(past.reply, native=EMPTY), past.results)
            for past in request.rounds
        )
        return replace(request, rounds=tuple(rounds))

    def _flag(self, kind: str, about: str, text: str, phase: str = "", seat: str = "") -> None:
        key = f"flag:{kind}:{about}"
        self._journal.once(Flagged(key=key, kind=kind, text=text, phase=phase, seat=seat))

    def _show(self, call: Call, text: str | None) -> None:
        try:
            if self._on_text:
                self._on_text(call, text)
        except Exception:
            # A broken display must not cost a reply that is being paid for.
            self._on_text = None
            log.exception("on_text failed, and will not be called again")


def _describe(error: ProviderError, models: Models) -> str:
    text = scrub(wellformed(str(error)), models.secrets()).strip()
    if len(text) > _MAX_ERROR:
        return text[:_MAX_ERROR] + "…"
    return text if text.endswith((".", "?", "!")) else text + "."
