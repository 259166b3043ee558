"""A debate's bare shape, which every runtime under test runs: 33 instant calls and no prompts.

Four seats each write a paper, challenge the three others, answer their three challengers and write
a rebuttal. The lead then writes a synthesis.
"""

import itertools
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from benchmarks.measuring import Timing, timed

SEATS = ("north", "east", "south", "west")
LEAD, USER = "lead", "user"
CALLS = 33

_FILLER = " ".join(["which the record does not support because"] * 36)
_calls = itertools.count()


def model() -> str:
    """About 250 words, which no other reply has."""
    return f"{next(_calls)} {_FILLER}"


@contextmanager
def holding(debates: int) -> Iterator[Timing]:
    """Time a block, which must make exactly the calls of this many debates."""
    first = next(_calls) + 1
    with timed(debates) as timing:
        yield timing
    assert next(_calls) - first == debates * CALLS


@dataclass
class Letter:
    """One without `text` needs a model call before it is sent."""

    phase: str
    sender: str
    recipient: str
    text: str = ""


def opening() -> Letter:
    return Letter("question", USER, LEAD, "Should we?")


class Party:
    """What a seat or the lead sends in answer to each letter. It does no I/O."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._heard = Counter[str]()

    def answer(self, letter: Letter) -> list[Letter]:
        self._heard[letter.phase] += 1
        me = self._name
        match letter.phase, self._heard[letter.phase]:
            case "question", _:
                return [Letter("mandate", me, seat, "Write.") for seat in SEATS]
            case "mandate", _:
                return [Letter("paper", me, LEAD)]
            case "paper", 4:
                return [Letter("threads", me, seat, "Challenge.") for seat in SEATS]
            case "threads", _:
                return [Letter("challenge", me, seat) for seat in SEATS if seat != me]
            case "challenge", _:
                return [Letter("defense", me, letter.sender)]
            case "defense", 3:
                return [Letter("rebuttal", me, LEAD)]
            case "rebuttal", 4:
                return [Letter("synthesis", me, USER)]
        return []
