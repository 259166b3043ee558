"""A journal's bytes for each turn, in a long debate against one a tenth as long.

Four seats write letters to each other on an in-process model, and each prompt holds all of its
seat's mail. Sizes are exact, so a busy machine does not disturb them.
"""

import argparse
import sys
from functools import partial

import trio

from benchmarks.measuring import Figure
from benchmarks.whole import LETTERS
from runtime.models.testing.scripted import ScriptedProvider
from runtime.values.calls import DEFAULT_MAX_TOKENS, Profile
from tests.support.debates import debate

MOST_GROWTH = 1.5
TURNS_A_ROUND = 12


def bytes_a_turn(turns: int, context: int) -> Figure:
    model = ScriptedProvider(profile=Profile(context, DEFAULT_MAX_TOKENS))
    given = {"question": "Does it grow?", "parameters": {"rounds": max(turns // TURNS_A_ROUND, 1)}}
    held = trio.run(partial(debate, LETTERS, providers={"scripted": model}, **given))
    assert held.result.status == "complete", held.result.reason
    size = sum(len(line) + 1 for line in held.lines)
    return Figure(f"Each of {held.result.turns:,} turns", size / held.result.turns, "B")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--turns", type=int, default=2000, help="at most, in the long debate")
    parser.add_argument("--context", type=int, default=1_000_000, help="the model's, in tokens")
    given = parser.parse_args()
    short, long = (bytes_a_turn(turns, given.context) for turns in (given.turns // 10, given.turns))
    growth = Figure("Ten times the turns", long.value / short.value, "×", most=MOST_GROWTH)
    print(short, long, growth, sep="\n")
    sys.exit("A target was missed." if growth.missed else 0)


if __name__ == "__main__":
    main()
