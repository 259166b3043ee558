"""The three ways in which each item is answered, and the options that each runs with."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from runtime.documents.toml import read_toml
from runtime.engine.options import Options
from runtime.evaluation.dataset import DatasetItem, closed_set
from runtime.protocols.language.loading import BUNDLED, load
from runtime.protocols.results.answers import canonical
from runtime.text.structs import convert
from runtime.values.brief import Document
from runtime.values.errors import InputError
from runtime.values.text import Text

Arm = Literal["tested", "single", "majority"]
ARMS: tuple[Arm, ...] = ("tested", "single", "majority")


class _Baseline(Struct, frozen=True):
    protocol: str
    size: str
    choices: str
    shared: tuple[str, ...]


class Arms:
    """Give it the whole data set, so that the possible answers do not depend on a limit."""

    def __init__(self, protocol: str | Path, options: Options, items: list[DatasetItem]) -> None:
        source = Path(__file__).with_name("baseline.toml")
        self._names = names = convert(read_toml(source), _Baseline, str(source))
        declared = load(protocol, options.brief.mode, options.brief.parameters).parameters
        given = {name.casefold() for name in options.brief.parameters}
        values = {name: it.default for name, it in declared.items() if name.casefold() in given}
        listed = declared[names.choices].default if names.choices in declared else None
        self.choices = listed if isinstance(listed, tuple) else ()
        if not self.choices and names.choices not in values:
            self.choices = closed_set(items)
            if self.choices and listed == ():
                values[names.choices] = self.choices
        _require_possible(items, self.choices)

        self.protocol = protocol
        self.baseline = BUNDLED / f"{names.protocol}.toml"
        self._options = options.but(parameters=values, gates="auto")
        self._shared = {name: values[name] for name in names.shared if name in values}
        if self.choices and isinstance(listed, tuple):
            self._shared[names.choices] = self.choices
        self.most_seats = load(self.baseline, None, self._shared).parameters[names.size].max or 1

    def tested(self, item: DatasetItem) -> Options:
        documents = [Document("evidence", Text(item.evidence))] if item.evidence else []
        return self._options.but(question=item.question, documents=documents)

    def blind(self, item: DatasetItem, model: str, seats: int) -> Options:
        """For the baseline: answers from `model`, and no calls by the lead."""
        return self.tested(item).but(
            mode=None,
            parameters=self._shared | {self._names.size: seats},
            model=model,
            lead_model=None,
            seats={},
            fallbacks={},
            without=(),
            screen=False,
            review=False,
            audit=False,
        )

    def matching(self, tokens: int, each: int) -> int:
        """How many answers of `each` tokens come nearest to `tokens`."""
        return max(1, min(round(tokens / max(each, 1)), self.most_seats))


def _require_possible(items: list[DatasetItem], choices: tuple[str, ...]) -> None:
    allowed = set(map(canonical, choices))
    for item in items:
        if allowed and canonical(item.answer) not in allowed:
            raise InputError(
                f'The answer on line {item.line}, "{item.answer[:80]}", is not among the possible '
                f"answers ({', '.join(choices)}). Add it to them, or mend the row."
            )
