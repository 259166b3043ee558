"""The values of typed fields that code checks outside the debate, as a turn then holds them."""

from msgspec import Struct

SEVERITIES = ("critical", "high", "medium", "low")

REPRODUCED = "REPRODUCED"
"""The line that a proof prints when it has seen the failure."""


class Location(Struct, frozen=True):
    """Lines of a file. Once verified, `code` is the file's own text."""

    file: str
    start: int
    end: int
    code: str
    verified: bool = False
    problem: str = ""
    before: bool = False
    """It lies in the base of a change, and not in its revision."""
    moved_from: int | None = None
    """The line that its author gave, if the code stands elsewhere in the file."""


class Proof(Struct, frozen=True):
    """A script that is meant to show a failure, and what came of running it."""

    script: str
    reproduced: bool = False
    report: str = ""
