"""Options against weighted criteria. A model gives the scores, and code does every sum."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct

from runtime.protocols.language.schema import Phase, Protocol
from runtime.protocols.language.scoring import BEST_SCORE, RULED_OUT, SCORES, Criterion

NONE_OF_THESE = "None of these"

SMALL_CHANGE = 1
"""Of one weight, up or down."""

_LARGEST_CHANGE = 10


class Cell(Struct, frozen=True):
    score: int
    evidence: str


class Option(Struct, frozen=True):
    name: str
    seat: str
    cells: tuple[Cell, ...]
    """In the order of the criteria."""
    total: int
    ruled_out: str = ""
    """Why it cannot win, whatever its total."""


class Reweighting(Struct, frozen=True):
    """One weight changed, and who would then lead."""

    criterion: str
    before: int
    after: int
    leaders: tuple[str, ...]


class Scorecard(Struct, frozen=True):
    criteria: tuple[Criterion, ...]
    options: tuple[Option, ...]
    """The best first, and those that are ruled out last."""
    possible: int
    """The highest total that an option could have."""
    outcome: str
    """The winner, the tie or "None of these", in words."""
    winner: str | None
    runner_up: str | None
    sensitive_to: tuple[Reweighting, ...]
    """Each small change of one weight under which another option would lead, or draw level."""
    runner_up_wins_if: Reweighting | None
    """The least change of one weight that would make it the only leader."""


def scorecard_of(fields: Mapping[str, Any], phase: Phase, protocol: Protocol) -> Scorecard:
    """From a reply to a phase with `scores`."""
    columns = phase.output[SCORES].fields
    criteria = [Criterion(field.help, field.weight) for field in columns.values()]
    rows = [fields[SCORES][key] for key in columns]
    out = {each["seat"]: each["reason"] for each in fields[RULED_OUT]}
    options = []
    for seat in rows[0] if rows else ():
        cells = tuple(Cell(**row[seat]) for row in rows)
        name = protocol.subjects.get(seat) or protocol.title(seat)
        total = _total(cells, [each.weight for each in criteria])
        options.append(Option(name, seat, cells, total, out.get(seat, "")))
    return weigh(criteria, options)


def weigh(criteria: Sequence[Criterion], options: Sequence[Option]) -> Scorecard:
    ranked = sorted(options, key=lambda option: (bool(option.ruled_out), -option.total))
    running = [option for option in ranked if not option.ruled_out]
    leaders = _leaders(running, [each.weight for each in criteria])
    winner = leaders[0] if len(leaders) == 1 else None
    runner_up = running[1].name if winner and len(running) > 1 else None
    changes = [each for each in _reweightings(criteria, running) if each.leaders != leaders]
    return Scorecard(
        criteria=tuple(criteria),
        options=tuple(ranked),
        possible=BEST_SCORE * sum(each.weight for each in criteria),
        outcome=winner or (f"Tie: {' / '.join(leaders)}" if leaders else NONE_OF_THESE),
        winner=winner,
        runner_up=runner_up,
        sensitive_to=tuple(c for c in changes if abs(c.after - c.before) <= SMALL_CHANGE),
        runner_up_wins_if=next((each for each in changes if each.leaders == (runner_up,)), None),
    )


def _total(cells: Sequence[Cell], weights: Sequence[int]) -> int:
    return sum(cell.score * weight for cell, weight in zip(cells, weights, strict=True))


def _leaders(options: Sequence[Option], weights: Sequence[int]) -> tuple[str, ...]:
    best = max((_total(option.cells, weights) for option in options), default=0)
    return tuple(option.name for option in options if _total(option.cells, weights) == best)


def _reweightings(
    criteria: Sequence[Criterion], options: Sequence[Option]
) -> Iterator[Reweighting]:
    """The smallest changes first."""
    for change in range(1, _LARGEST_CHANGE + 1):
        for index, criterion in enumerate(criteria):
            for after in (criterion.weight + change, criterion.weight - change):
                weights = [each.weight for each in criteria]
                weights[index] = after
                if after >= 0 and any(weights):
                    leaders = _leaders(options, weights)
                    yield Reweighting(criterion.name, criterion.weight, after, leaders)
