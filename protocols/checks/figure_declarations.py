"""What an author declares about the figures that are not in the user's material."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from runtime.protocols.language.schema import Field

_MOST = 0, 40

FIELDS = {
    "calculations": Field(
        many=_MOST,
        help="One equation for each figure that you worked out, even a simple sum, difference or "
        "share, with a unit on each number: 14 sites × 6–8 hours + 20 hours = 104–132 hours. Each "
        "input is in the material, an estimate, a target or another result.",
    ),
    "estimates": Field(
        many=_MOST,
        help="Each figure that is a guess, yours or a seat's, or is outside knowledge. Leave out "
        "the results of calculations.",
        fields={
            "figure": Field(help="With its unit and what it is of: 20 hours to train staff."),
            "basis": Field(help="In a few words. Say if it is outside knowledge."),
            "check": Field(help="How the reader can check it, in a few words."),
        },
    ),
    "targets": Field(
        many=_MOST,
        help="Each figure that you choose and do not predict, such as a threshold, a time limit "
        "or the size of a trial: stop above 3 hours a site.",
    ),
}
"""What the check adds to a typed reply."""

RULE = (
    "Every figure needs an origin, in digits or in words. Code finds those that the user's "
    "material or a tool states, if you keep their unit and say what they are of. Another seat's "
    "turn is no origin. Dates, versions and names need none. Declare every other figure as a "
    "calculation, an estimate or a target, even if an earlier turn did."
)
IN_PROSE = (
    "Give each declaration a line of its own, with units. For one that you work out, "
    '"Calculation: 14 sites × 6 hours = 84 hours". For a guess or outside knowledge, "Estimate: '
    '20 hours to train staff | its basis | how to check it". For a threshold or limit that you '
    'choose, "Target: stop above 3 hours a site".'
)

_LINE = re.compile(r"^[ \t*_-]*(Calculation|Estimate|Target)[*_]*:[*_]*[ \t]+(.*)$", re.M)


class Estimate(Struct, frozen=True):
    figure: str
    basis: str = ""
    check: str = ""


class Declarations(Struct, frozen=True):
    calculations: tuple[str, ...] = ()
    estimates: tuple[Estimate, ...] = ()
    targets: tuple[str, ...] = ()

    def lines(self) -> Iterator[str]:
        """As a prose reply would give them."""
        yield from (f"Calculation: {each}" for each in self.calculations)
        yield from (f"Estimate: {e.figure} | {e.basis} | {e.check}" for e in self.estimates)
        yield from (f"Target: {each}" for each in self.targets)


def from_fields(values: dict[str, Any]) -> Declarations:
    return msgspec.convert(values, Declarations)


def from_prose(text: str) -> tuple[Declarations, str]:
    """The declarations, and the text without them."""
    lines = _LINE.findall(text)

    def of(kind: str) -> tuple[str, ...]:
        return tuple(line.strip() for label, line in lines if label == kind)

    estimates = (Estimate(*map(str.strip, line.split("|", 2))) for line in of("Estimate"))
    return Declarations(of("Calculation"), tuple(estimates), of("Target")), _LINE.sub("", text)
