"""Answering every item three ways, under one budget, from wherever the folder left off."""

import hashlib
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import trio

from runtime.engine.manager import Manager
from runtime.engine.options import Options
from runtime.evaluation.arms import ARMS, Arm, Arms
from runtime.evaluation.dataset import DatasetItem
from runtime.evaluation.outcomes import Outcome, answered, outcome
from runtime.journal.events import Event, RunClosed
from runtime.journal.reading import JOURNAL, read_journal
from runtime.models.dispatch.budget import TOKENS_PER_DOLLAR
from runtime.models.dispatch.spending import spent
from runtime.protocols.language.schema import restore
from runtime.protocols.results.record import Record
from runtime.system.writing import write_whole
from runtime.values.errors import InputError, MootError
from runtime.values.result import Result, Status
from runtime.values.setup import Setup

TERMS = "terms.json"


@dataclass
class Trial:
    """One item, and how far it has come."""

    item: DatasetItem
    name: str
    outcomes: dict[Arm, Outcome] = field(default_factory=dict)
    charged: dict[Arm, float] = field(default_factory=dict)
    """What each run has taken from the budget, finished or not."""

    @property
    def done(self) -> bool:
        return len(self.outcomes) == len(ARMS)


class Stop(NamedTuple):
    status: Status
    cause: str = ""
    reason: str = ""


class Evaluation:
    """Call `open`, then `run`. `trials` is valid at any moment, after cancellation too."""

    def __init__(
        self, manager: Manager, arms: Arms, items: Sequence[DatasetItem], out: Path
    ) -> None:
        self._manager, self.arms, self.out = manager, arms, out
        self.trials = [Trial(item, _name(n, item)) for n, item in enumerate(items, 1)]
        self.stop: Stop | None = None
        self.setup: Setup
        self.model: str
        """The baselines' model: that of the protocol's first debater."""

    @property
    def charged(self) -> float:
        return sum(sum(trial.charged.values()) for trial in self.trials)

    @property
    def standing(self) -> Stop:
        if all(trial.done for trial in self.trials):
            return Stop("complete")
        return self.stop or Stop("cancelled", "interrupted", "It was interrupted.")

    async def open(self) -> None:
        """Refuse what can be refused, and read what the folder already holds. Calls no model."""
        # If the protocol refuses any item, it is for having too little evidence or too much.
        items = [trial.item for trial in self.trials]
        for item in (min(items, key=_size), max(items, key=_size)):
            options = self.arms.tested(item)
            inputs = await self._manager.read(self.arms.protocol, options)
            self.setup = await self._manager.prepare(inputs, options)
        self.model = self.setup.models[inputs.protocol.debaters[0]]
        await trio.to_thread.run_sync(self._recall)

    async def run(self, concurrency: int, on_progress: Callable[[], None] = lambda: None) -> None:
        """Each worker gets an equal part of what is left, so together they cannot overspend.

        When those parts grow too small for a call, half as many workers share the rest.
        """
        while left := deque(trial for trial in self.trials if not trial.done):
            workers = min(concurrency, len(left))
            part = max(0.0, self.setup.budget - self.charged) / workers
            async with trio.open_nursery() as nursery:
                for _ in range(workers):
                    nursery.start_soon(self._work, left, part, on_progress)
            if self.stop:
                return
            if workers == 1 and not all(trial.done for trial in self.trials):
                reason = (
                    f"The budget of {self.setup.budget:g} USD has no room for the next call's "
                    f"worst case: {self.charged:.4g} USD is charged. Give a higher --budget."
                )
                self.stop = Stop("paused", "budget", reason)
                return
            concurrency = max(1, workers // 2)

    async def _work(self, left: deque[Trial], part: float, on_progress: Callable[[], None]) -> None:
        while left and not self.stop:
            trial = left.popleft()
            for arm in ARMS:
                if arm in trial.outcomes or self.stop:
                    continue
                before = trial.charged.get(arm, 0.0)
                try:
                    result = await self._advance(trial, arm, budget=before + max(part, 0.0))
                except MootError as error:
                    self.stop = Stop("failed", "error", f"Line {trial.item.line}: {error}")
                    return
                part -= trial.charged[arm] - before
                on_progress()
                if not answered(result):
                    if result.cause != "budget":
                        reason = f"{self.out / trial.name / arm}: {result.reason}"
                        status: Status = "paused" if result.status == "paused" else "failed"
                        self.stop = Stop(status, result.cause, reason)
                    return

    async def _advance(self, trial: Trial, arm: Arm, budget: float) -> Result:
        manager, folder = self._manager, self.out / trial.name / arm
        protocol, options = self._plan(trial, arm)
        options = options.but(budget=budget, out=folder)
        if arm in trial.charged:
            running = await manager.resume(folder, options)
        else:
            inputs = await manager.read(protocol, options)
            setup = await manager.prepare(inputs, options)
            running = await manager.start(inputs, setup, options)
        result = await running.wait()
        self._note(trial, arm, result, running.run.journal.events)
        return result

    def _plan(self, trial: Trial, arm: Arm) -> tuple[str | Path, Options]:
        arms, known = self.arms, trial.outcomes
        if arm == "tested":
            return arms.protocol, arms.tested(trial.item)
        seats = 1
        if arm == "majority":
            seats = arms.matching(known["tested"].tokens, known["single"].tokens)
        return arms.baseline, arms.blind(trial.item, self.model, seats)

    def _note(self, trial: Trial, arm: Arm, result: Result, events: Sequence[Event]) -> None:
        used = spent(events)
        trial.charged[arm] = used.cost + used.unsettled + used.unpriced / TOKENS_PER_DOLLAR
        if answered(result) and (isinstance(events[-1], RunClosed) or result.status == "failed"):
            run, known = f"{trial.name}/{arm}", trial.item.answer
            trial.outcomes[arm] = outcome(run, result, events, known, self.arms.choices)

    def _recall(self) -> None:
        try:
            self._hold_to_terms()
            for trial in self.trials:
                for arm in ARMS:
                    journal = self.out / trial.name / arm / JOURNAL
                    if not journal.exists():
                        continue
                    if b"\n" in journal.read_bytes():
                        events = read_journal(journal).events
                        self._note(trial, arm, Record(events).result, events)
                    else:  # Its process died before the first event was whole.
                        journal.unlink()
        except OSError as error:
            raise InputError(f"Cannot use {error.filename}: {error.strerror}.") from None

    def _hold_to_terms(self) -> None:
        """Results that were reached on different terms must not be added up."""
        terms, path = _terms(self.setup), self.out / TERMS
        if path.exists():
            try:
                earlier = msgspec.json.decode(path.read_bytes(), type=dict)
            except msgspec.DecodeError:
                raise InputError(f"{path} is damaged. Choose another --out.") from None
            if changed := [key for key in terms if earlier.get(key) != terms[key]]:
                raise InputError(
                    f"{self.out} holds an evaluation that differs in: {', '.join(changed)}. "
                    f"Use the terms in {path} to go on with it, or choose another --out."
                )
        elif self.out.exists() and any(self.out.iterdir()):
            raise InputError(f"{self.out} already holds other files. Choose another --out.")
        else:
            write_whole(self.out, TERMS, msgspec.json.format(msgspec.json.encode(terms)) + b"\n")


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


def _size(item: DatasetItem) -> tuple[int, int]:
    return len(item.evidence), len(item.question)


def _name(number: int, item: DatasetItem) -> str:
    """An edited question gets new runs. A corrected answer is only scored again."""
    asked = msgspec.json.encode([item.question, item.evidence])
    return f"items/{number:04}-{hashlib.blake2b(asked, digest_size=4).hexdigest()}"
