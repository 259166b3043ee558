"""Four runs for each brief: the protocol, one call, and a judge for each order of their memos."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import trio
from msgspec import Struct

from runtime.documents.toml import read_toml
from runtime.engine.manager import Manager
from runtime.engine.options import BriefOptions, Options
from runtime.evaluation.batch import Batch, Plan, Trial, fingerprint
from runtime.evaluation.memos.blinding import blinded
from runtime.journal.events import Event
from runtime.protocols.results.files import workspace
from runtime.protocols.results.record import Record
from runtime.text.structs import convert
from runtime.text.words import slug
from runtime.values.brief import Brief, Case
from runtime.values.errors import InputError
from runtime.values.result import Result
from runtime.values.setup import LEAD

Author = Literal["tested", "single"]
AUTHORS: tuple[Author, Author] = ("tested", "single")
JUDGES = ("judge-1", "judge-2")

_HERE = Path(__file__).parent


class _Names(Struct, frozen=True):
    baseline: str
    judge: str
    memo: str
    hidden: tuple[str, ...]
    kept: tuple[str, ...]


class Entry(NamedTuple):
    path: Path
    brief: Brief

    def order(self, judge: str) -> tuple[Author, ...]:
        """Drawn from the question, so that a judge's folder does not say which memo is first."""
        turned = (int(fingerprint(self.brief.question), 16) + JUDGES.index(judge)) % 2
        return AUTHORS[::-1] if turned else AUTHORS


class Finished(NamedTuple):
    result: Result
    memo: str
    """As the judge gets it. Empty when the run reached no verdict."""
    brief: Brief
    """With what was added to it during the run."""
    notes: tuple[str, ...]
    """What the user said at gates."""
    fields: dict[str, Any]
    """Those of its last turn."""


_Trial = Trial[Entry, Finished]


class Contest(Batch[Entry, Finished]):
    RUNS = (*AUTHORS, *JUDGES)

    def __init__(
        self,
        manager: Manager,
        protocol: str | Path,
        options: Options,
        briefs: Sequence[Path],
        out: Path,
        judge_model: str | None = None,
    ) -> None:
        super().__init__(manager, [], out)
        source = _HERE / "names.toml"
        self._names = convert(read_toml(source), _Names, str(source))
        self._protocol, self._briefs, self._judge_model = protocol, briefs, judge_model
        self._options = options.but(gates=options.tuning.gates or "auto")

    @property
    def model(self) -> str:
        """The baseline's: that which writes the protocol's verdict, unless a seat has another."""
        return self.setup.models[LEAD]

    @property
    def judge_model(self) -> str:
        return self._judge_model or self.model

    async def open(self) -> None:
        trials: dict[str, _Trial] = {}
        for path in self._briefs:
            options = self._options.but(brief=path)
            try:
                inputs = await self.manager.read(self._protocol, options)
                self.setup = await self.manager.prepare(inputs, options)
            except InputError as error:
                raise InputError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from None
            brief = inputs.brief
            name = f"briefs/{slug(brief.question, 32)}-{fingerprint(brief)}"
            if name in trials:
                raise InputError(f"{path} is the same brief as {trials[name].place}. Give it once.")
            trials[name] = Trial(Entry(path, brief), name, str(path))
        self.trials = list(trials.values())
        await self.manager.models.profile(self.judge_model)
        await trio.to_thread.run_sync(lambda: self.recall(judge=self.judge_model))

    def _plan(self, trial: _Trial, run: str) -> Plan | None:
        if run == "tested":
            return Plan(self._protocol, self._options.but(brief=trial.item.path))
        if run == "single":
            return self._alone(self._names.baseline, self.model, trial.item.brief)
        written = [trial.outcomes.get(author) for author in trial.item.order(run)]
        memos = [each.memo for each in written if each and each.memo]
        if len(memos) < len(AUTHORS):
            return None
        tested = trial.outcomes["tested"]
        # As cases, because a long brief's documents give way to digests.
        cases = (*tested.brief.cases, Case("Memo A", memos[0]), Case("Memo B", memos[1]))
        facts = (*tested.brief.constraints, *tested.notes)
        brief = Brief(tested.brief.question, tested.brief.documents, cases, facts)
        return self._alone(self._names.judge, self.judge_model, brief)

    def _alone(self, protocol: str, model: str, brief: Brief) -> Plan:
        """One seat, and no calls by the lead."""
        given = BriefOptions(
            question=brief.question,
            documents=brief.documents,
            cases=brief.cases,
            constraints=brief.constraints,
        )
        options = Options(brief=given, permissions=self._options.permissions).but(
            model=model,
            gates="auto",
            screen=False,
            review=False,
            max_redos=self.setup.max_redos,
        )
        return Plan(_HERE / protocol, options)

    def _outcome(
        self, trial: _Trial, run: str, result: Result, events: Sequence[Event]
    ) -> Finished:
        record, memo = Record(events), ""
        if result.verdict and run in AUTHORS:
            names = self._names
            written = workspace(record).files.get(names.memo, result.verdict.answer)
            memo = blinded(written, names.hidden, names.kept)
        notes, turns = tuple(str(note.text) for note in record.state.notes), record.state.transcript
        return Finished(result, memo, record.brief, notes, turns[-1].fields if turns else {})
