"""How many planted false figures the `figures` check catches, and how often it cries wolf.

Run `python -m benchmarks figures [RUN...]`. Without a run, it reads the memos in figures.toml, in
which every figure is true, so that every alarm is a false one. With runs, it reads each turn that
had the check, or every turn if none had. Their alarms may be right: `--show` lists them.

Each figure that was traced is falsified once in each way that fits it, one at a time. A plant is
caught if that figure then comes out untraced. The exit code is 1 if the target is missed.
"""

import argparse
import random
import re
import sys
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from runtime.journal.events import ToolCall
from runtime.journal.reading import read_journal
from runtime.protocols.checks import figure_marks, figures
from runtime.protocols.checks.figure_declarations import Declarations, Estimate, from_prose
from runtime.protocols.checks.figure_mentions import Mention, find_mentions
from runtime.protocols.checks.figure_sources import Material
from runtime.protocols.checks.figure_sums import read_sum
from runtime.protocols.results.record import Record
from runtime.protocols.state.state import Turn
from runtime.values.result import Figure

TARGET = 0.95
SAMPLES = Path(__file__).with_suffix(".toml")
KINDS = {
    "invented": "another number, from half to twice the size",
    "slipped": "its last significant digit off by one",
    "borrowed": "a number that the material gives in another unit",
    "swapped": "a number that the material gives in the same unit, of something else",
    "unit": "the right number in the wrong unit",
    "sum": "a wrong result, in the calculation and in the text",
}

_OTHER_UNIT = {"hour": "day", "day": "week", "week": "month", "month": "year", "year": "month"}
_OTHER_UNIT |= {"minute": "hour", "second": "minute", "GB": "TB", "MB": "GB", "$": "€", "£": "$"}


class Memo(NamedTuple):
    text: str
    declared: Declarations
    material: Material
    stated: list[Mention]
    """The material's figures."""


@dataclass
class Score:
    figures: int = 0
    alarms: list[Figure] = field(default_factory=list)
    planted: Counter[str] = field(default_factory=Counter)
    missed: list[tuple[str, str]] = field(default_factory=list)

    def caught(self, kind: str = "") -> tuple[int, int]:
        planted = self.planted[kind] if kind else self.planted.total()
        return planted - sum(kind in ("", each) for each, _ in self.missed), planted


def memos_on(
    texts: list[tuple[str, str]], written: Iterable[tuple[str, Declarations]]
) -> list[Memo]:
    material = Material(texts)
    stated = [m for _, text in texts for m in find_mentions(text) if not m.label]
    return [Memo(text, declared, material, stated) for text, declared in written]


def samples() -> Iterator[Memo]:
    for sample in tomllib.loads(SAMPLES.read_text())["samples"]:
        declared, text = from_prose(sample["memo"])
        yield from memos_on([("note", sample["note"])], [(text, declared)])


def of_run(run: Path) -> list[Memo]:
    record = Record(read_journal(run).events)
    calls = [event for event in record.events if isinstance(event, ToolCall)]
    notes = [note.text for note in record.state.notes]
    phases = {phase.id: phase for phase in record.protocol.phases}
    turns = record.state.transcript
    written = []
    for turn in [t for t in turns if figures.NAME in phases[t.phase].checks] or turns:
        if turn.fields:
            text = "\n\n".join(figures.free_text(phases[turn.phase], turn.fields))
            written.append((text, _declared_in(turn)))
        else:
            declared, text = from_prose(turn.text)
            written.append((text, declared))
    return memos_on([*figures.given(record.brief, notes), *figures.returned(calls)], written)


def _declared_in(turn: Turn) -> Declarations:
    traced = turn.traced_figures
    return Declarations(
        tuple(dict.fromkeys(each.formula for each in traced if each.formula)),
        tuple(Estimate(e.name, e.basis, e.check) for e in figure_marks.estimates(traced)),
        tuple(dict.fromkeys(each.name for each in traced if each.origin == "target")),
    )


def measure(memos: Iterable[Memo], seed: int = 0) -> Score:
    score, rng = Score(), random.Random(seed)
    for memo in memos:
        found = _traced(memo)
        for claim in find_mentions(memo.text):
            if not (figure := found.get((claim.text, claim.context))):
                continue
            score.figures += 1
            if figure.origin == "untraced":
                score.alarms.append(figure)
                continue
            for kind, planted in _plants(memo, claim, figure, rng):
                score.planted[kind] += 1
                false = next(m for m in find_mentions(planted.text) if m.start >= claim.start)
                after = _traced(planted).get((false.text, false.context))
                if not after or after.origin != "untraced":
                    score.missed.append((kind, f"{false.text} for {claim.text}: {false.context}"))
    return score


def _traced(memo: Memo) -> dict[tuple[str, str], Figure]:
    found = figures.trace([memo.text], memo.declared, memo.material)
    return {(figure.text, figure.context): figure for figure in found}


def _plants(
    memo: Memo, claim: Mention, figure: Figure, rng: random.Random
) -> Iterator[tuple[str, Memo]]:
    written = memo.text[claim.start : claim.end]
    value, step = claim.amounts[0]

    def saying(words: str) -> Memo:
        return memo._replace(text=memo.text[: claim.start] + words + memo.text[claim.end :])

    factor = rng.choice([rng.uniform(0.5, 0.85), rng.uniform(1.2, 2)])
    invented = round(value * factor / step) * step
    last = step
    while value and round(value / last) % 10 == 0:
        last *= 10
    others = [each for each in memo.stated if each.amounts[0].value > 1 and each.unit.name]
    alike = [each.amounts[0].value for each in others if each.unit.name == claim.unit.name]
    unlike = [each.amounts[0].value for each in others if each.unit.name != claim.unit.name]
    pools = {
        "invented": [invented],
        "slipped": [value + last],
        "borrowed": unlike,
        "swapped": alike,
    }
    for kind, pool in pools.items():
        # A rounded figure is not false until it is well off.
        margin = 0.1 * value if claim.rounded else 0
        if false := [each for each in pool if abs(each - value) > margin + step / 2]:
            yield kind, saying(_with_value(written, claim, rng.choice(false)))
    if (unit := claim.unit.measure) in _OTHER_UNIT and unit in written:
        yield "unit", saying(written.replace(unit, _OTHER_UNIT[unit]))
    if figure.formula and abs(invented - value) > step:
        result = read_sum(figure.formula).result
        head, _, tail = figure.formula.rpartition(result.text)
        wrong = head + _with_value(result.text, result, invented) + tail
        sums = tuple(wrong if f == figure.formula else f for f in memo.declared.calculations)
        planted = saying(_with_value(written, claim, invented))
        yield "sum", planted._replace(declared=replace(memo.declared, calculations=sums))


def _with_value(written: str, mention: Mention, value: float) -> str:
    """With its first number changed, under whatever suffix that has."""
    number = re.search(r"\d+(?:,\d{3})*(?:\.\d+)?", written)
    if not number:
        return re.sub(r"\A[A-Za-z]+(?:(?<=ty)-[a-z]+)?", f"{value:,.10g}", written)
    scale = mention.amounts[0].value / (float(number[0].replace(",", "")) or 1) or 1
    return f"{written[: number.start()]}{value / scale:,.10g}{written[number.end() :]}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks figures", description=__doc__)
    parser.add_argument("runs", nargs="*", type=Path, metavar="RUN")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show", action="store_true", help="list each alarm and each miss")
    given = parser.parse_args()
    memos = [memo for run in given.runs for memo in of_run(run)] if given.runs else [*samples()]
    score = measure(memos, given.seed)
    caught, planted = score.caught()
    if not planted:
        sys.exit("No figure was traced in these runs, so none could be falsified.")
    if given.show:
        for figure in score.alarms:
            print(f"alarm: {figure.text}: {figure.problem} {figure.context}")
        for kind, text in score.missed:
            print(f"missed, {kind}: {text}")
    alarms = "Untraced as written" if given.runs else "False alarms"
    print(f"{alarms}: {len(score.alarms)} of {score.figures} figures, in {len(memos)} texts")
    for kind, description in KINDS.items():
        print("  {} of {}".format(*score.caught(kind)).ljust(16), f"{kind}: {description}")
    swaps_caught, swaps = score.caught("swapped")
    print(f"Caught, leaving out swaps: {(caught - swaps_caught) / (planted - swaps):.1%}")
    print(f"Caught: {caught} of {planted}, {caught / planted:.1%} (target {TARGET:.0%})")
    sys.exit(caught / planted < TARGET)


if __name__ == "__main__":
    main()
