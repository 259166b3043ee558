"""Several runs for each of many items, under one budget, from wherever their folder left off."""

import hashlib
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import msgspec
import trio

from runtime.engine.manager import Manager, Running
from runtime.engine.options import Options
from runtime.evaluation.outcomes import answered
from runtime.journal.events import Event, RunClosed
from runtime.journal.reading import JOURNAL, read_journal
from runtime.journal.setups import Setups
from runtime.journal.spending import spent
from runtime.models.dispatch.budget import TOKENS_PER_DOLLAR
from runtime.protocols.language.schema import restore
from runtime.protocols.results.record import Record
from runtime.system.writing import write_whole
from runtime.values.errors import InputError, MootError
from runtime.values.result import Result, Status
from runtime.values.setup import Setup

TERMS = "terms.json"

ItemT = TypeVar("ItemT")
OutcomeT = TypeVar("OutcomeT")


@dataclass
class Trial(Generic[ItemT, OutcomeT]):
    """One item, and how far each of its runs has come."""

    item: ItemT
    name: str
    """Its folder, relative to the evaluation's."""
    place: str
    """Where the user finds the item."""
    outcomes: dict[str, OutcomeT] = field(default_factory=dict)
    charged: dict[str, float] = field(default_factory=dict)
    """What each run has taken from the budget, finished or not."""
    waiting: dict[str, str] = field(default_factory=dict)
    """The runs that someone else takes further, each with its cause: `host` or `gate`."""


class Plan(NamedTuple):
    protocol: str | Path
    options: Options


class Stop(NamedTuple):
    status: Status
    cause: str = ""
    reason: str = ""


class Batch(ABC, Generic[ItemT, OutcomeT]):
    """Call `open`, then `run`. `trials` is valid at any moment, after cancellation too."""

    RUNS: ClassVar[tuple[str, ...]]
    """The names of an item's runs. Each may depend on those before it."""

    def __init__(
        self, manager: Manager, trials: Sequence[Trial[ItemT, OutcomeT]], out: Path
    ) -> None:
        self.manager, self.trials, self.out = manager, trials, out
        self.stop: Stop | None = None
        self.setup: Setup
        """That of a run of the tested protocol."""
        self.on_progress: Callable[[], None] = lambda: None
        self.on_start: Callable[[Running, Options], None] = lambda running, options: None

    @abstractmethod
    async def open(self) -> None:
        """Refuse what can be refused, and read what the folder already holds. Calls no model."""

    @abstractmethod
    def _plan(self, trial: Trial[ItemT, OutcomeT], run: str) -> Plan | None:
        """None while the run lacks the outcome of another."""

    @abstractmethod
    def _outcome(
        self, trial: Trial[ItemT, OutcomeT], run: str, result: Result, events: Sequence[Event]
    ) -> OutcomeT: ...

    @property
    def done(self) -> list[Trial[ItemT, OutcomeT]]:
        return [t for t in self.trials if t.outcomes and not t.waiting and not self._ready(t)]

    @property
    def waiting(self) -> dict[Path, str]:
        return {self.out / t.name / run: why for t in self.trials for run, why in t.waiting.items()}

    @property
    def charged(self) -> float:
        return sum(sum(trial.charged.values()) for trial in self.trials)

    @property
    def standing(self) -> Stop:
        if len(self.done) == len(self.trials):
            return Stop("complete")
        return self.stop or Stop("cancelled", "interrupted", "It was interrupted.")

    async def run(self, concurrency: int) -> None:
        """Each worker gets an equal part of what is left, so together they cannot overspend.

        When those parts grow too small for a call, half as many workers share the rest.
        """
        while left := deque(filter(self._ready, self.trials)):
            workers = min(concurrency, len(left))
            part = max(0.0, self.setup.budget - self.charged) / workers
            async with trio.open_nursery() as nursery:
                for _ in range(workers):
                    nursery.start_soon(self._work, left, part)
            if self.stop:
                return
            if workers == 1 and any(map(self._ready, self.trials)):
                reason = (
                    f"The budget of {self.setup.budget:g} USD has no room for the next call's "
                    f"worst case: {self.charged:.4g} USD is charged. Give a higher --budget."
                )
                self.stop = Stop("paused", "budget", reason)
                return
            concurrency = max(1, workers // 2)
        if causes := set(self.waiting.values()):
            self.stop = Stop("paused", min(causes), "Some runs wait for replies or at a gate.")

    def _ready(self, trial: Trial[ItemT, OutcomeT]) -> str:
        """The next run that can go on, if any."""
        left = (run for run in self.RUNS if run not in trial.outcomes and run not in trial.waiting)
        return next((run for run in left if self._plan(trial, run)), "")

    async def _work(self, left: deque[Trial[ItemT, OutcomeT]], part: float) -> None:
        while left and not self.stop:
            trial = left.popleft()
            while not self.stop and (run := self._ready(trial)):
                before = trial.charged.get(run, 0.0)
                try:
                    result = await self._advance(trial, run, budget=before + max(part, 0.0))
                except MootError as error:
                    self.stop = Stop("failed", "error", f"{trial.place}: {error}")
                    return
                part -= trial.charged[run] - before
                self.on_progress()
                if run not in trial.outcomes and run not in trial.waiting:
                    if result.cause != "budget":
                        reason = f"{self.out / trial.name / run}: {result.reason}"
                        status: Status = "paused" if result.status == "paused" else "failed"
                        self.stop = Stop(status, result.cause, reason)
                    return

    async def _advance(self, trial: Trial[ItemT, OutcomeT], run: str, budget: float) -> Result:
        manager, folder, plan = self.manager, self.out / trial.name / run, self._plan(trial, run)
        assert plan
        options = plan.options.but(budget=budget, out=folder)
        if run in trial.charged:
            running = await manager.resume(folder, options)
        else:
            inputs = await manager.read(plan.protocol, options)
            setup = await manager.prepare(inputs, options)
            running = await manager.start(inputs, setup, options)
        self.on_start(running, options)
        result = await running.wait()
        self._note(trial, run, result, running.run.journal.events)
        return result

    def _note(
        self, trial: Trial[ItemT, OutcomeT], run: str, result: Result, events: Sequence[Event]
    ) -> None:
        used, closed = spent(events), isinstance(events[-1], RunClosed)
        trial.charged[run] = used.cost + used.unsettled + used.unpriced / TOKENS_PER_DOLLAR
        if answered(result) and (closed or result.status == "failed"):
            trial.outcomes[run] = self._outcome(trial, run, result, events)
        elif closed and result.cause in ("host", "gate"):
            trial.waiting[run] = result.cause
        elif not closed and Setups(events)[-1].has_host_seats:
            trial.waiting[run] = "host"  # A worker is taking it further at this moment.

    def recall(self, **terms: object) -> None:
        """`terms` is what matters to the results beside the tested protocol's setup."""
        try:
            self._hold_to(_terms(self.setup) | terms)
            for trial in self.trials:
                for run in self.RUNS:
                    journal = self.out / trial.name / run / JOURNAL
                    if not journal.exists():
                        continue
                    if b"\n" in journal.read_bytes():
                        events = read_journal(journal).events
                        self._note(trial, run, Record(events).result, events)
                        if trial.waiting.get(run) == "gate":  # This start may answer it.
                            del trial.waiting[run]
                    else:  # Its process died before the first event was whole.
                        journal.unlink()
        except OSError as error:
            raise InputError(f"Cannot use {error.filename}: {error.strerror}.") from None

    def _hold_to(self, terms: dict[str, Any]) -> None:
        """Results that were reached on different terms must not be added up."""
        path = self.out / TERMS
        if path.exists():
            try:
                earlier = msgspec.json.decode(path.read_bytes(), type=dict)
            except msgspec.DecodeError:
                raise InputError(f"{path} is damaged. Choose another --out.") from None
            if changed := [key for key in terms | earlier if earlier.get(key) != terms.get(key)]:
                raise InputError(
                    f"{self.out} holds an evaluation that differs in: {', '.join(changed)}. "
                    f"Use the terms in {path} to go on with it, or choose another --out."
                )
        elif self.out.exists() and any(self.out.iterdir()):
            raise InputError(f"{self.out} already holds other files. Choose another --out.")
        else:
            write_whole(self.out, TERMS, msgspec.json.format(msgspec.json.encode(terms)) + b"\n")


def fingerprint(value: object) -> str:
    return hashlib.blake2b(msgspec.json.encode(value, enc_hook=str), digest_size=4).hexdigest()


def _terms(setup: Setup) -> dict[str, Any]:
    protocol = restore(setup.protocol)
    terms = {
        "protocol": f"{protocol.name} {setup.protocol.digest.hex()}",
        "mode": protocol.mode,
        "parameters": {name: it.default for name, it in protocol.parameters.items()},
        **{
            key: getattr(setup, key) for key in ("models", "screen", "review", "audit", "max_redos")
        },
    }
    return msgspec.json.decode(msgspec.json.encode(terms), type=dict)
