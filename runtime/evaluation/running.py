"""Answering every item of a data set three ways."""

from collections.abc import Sequence
from pathlib import Path

import trio

from runtime.engine.manager import Manager
from runtime.evaluation.arms import ARMS, Arms
from runtime.evaluation.batch import Batch, Plan, Trial, fingerprint
from runtime.evaluation.dataset import DatasetItem
from runtime.evaluation.outcomes import Outcome, outcome
from runtime.journal.events import Event
from runtime.values.result import Result

_Trial = Trial[DatasetItem, Outcome]


class Evaluation(Batch[DatasetItem, Outcome]):
    RUNS = ARMS

    def __init__(
        self, manager: Manager, arms: Arms, items: Sequence[DatasetItem], out: Path
    ) -> None:
        trials = [
            _Trial(item, _name(n, item), f"Line {item.line}") for n, item in enumerate(items, 1)
        ]
        super().__init__(manager, trials, out)
        self.arms = arms
        self.model: str
        """The baselines' model: that of the protocol's first debater."""

    async def open(self) -> None:
        # If the protocol refuses any item, it is for having too little evidence or too much.
        items = [trial.item for trial in self.trials]
        for item in (min(items, key=_size), max(items, key=_size)):
            options = self.arms.tested(item)
            inputs = await self.manager.read(self.arms.protocol, options)
            self.setup = await self.manager.prepare(inputs, options)
        self.model = self.setup.models[inputs.protocol.debaters[0]]
        await trio.to_thread.run_sync(self.recall)

    def _plan(self, trial: _Trial, run: str) -> Plan | None:
        arms, known = self.arms, trial.outcomes
        if run == "tested":
            return Plan(arms.protocol, arms.tested(trial.item))
        seats = 1
        if run == "majority":
            if not {"tested", "single"} <= known.keys():
                return None
            seats = arms.matching(known["tested"].tokens, known["single"].tokens)
        return Plan(arms.baseline, arms.blind(trial.item, self.model, seats))

    def _outcome(self, trial: _Trial, run: str, result: Result, events: Sequence[Event]) -> Outcome:
        return outcome(f"{trial.name}/{run}", result, events, trial.item.answer, self.arms.choices)


def _size(item: DatasetItem) -> tuple[int, int]:
    return len(item.evidence), len(item.question)


def _name(number: int, item: DatasetItem) -> str:
    """An edited question gets new runs. A corrected answer is only scored again."""
    return f"items/{number:04}-{fingerprint([item.question, item.evidence])}"
