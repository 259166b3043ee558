import json
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from runtime.journal import events as ev
from runtime.journal.codec import Codec, DamagedJournal
from runtime.journal.journal import Journal
from runtime.journal.repeats import MAX_ENTRIES
from runtime.journal.store import MemoryStore
from runtime.values.calls import Block, Reply, Request, Shape
from runtime.values.text import EMPTY, Text
from tests.support.debates import debate
from tests.support.store_contract import message, run_started

LETTERS = """
summary = "Three seats speak to all and write to each, round after round."
seats.seat.count = 3
verdict.from = "ruling"

[[phases]]
id = "speech"
speakers = "debaters"
sees = ["speech", "letter"]
prompt = "Speak."
words = [10, 20]

[[phases]]
id = "letter"
speakers = "debaters"
to = "each_opponent"
sees = ["speech"]
repeat_from = "speech"
rounds = 14
prompt = "Answer."
words = [10, 20]

[[phases]]
id = "ruling"
speakers = "synthesizer"
sees = ["speech"]
prompt = "Rule."
output.answer = {}
"""


def carrying(numbers):
    """One event of each kind that has such lists."""
    texts = tuple(Text(f"text {n}") for n in numbers)
    request = Request(EMPTY, tuple(Block(EMPTY, t) for t in texts), shape=Shape(quote_from=texts))
    call = {"key": "k", "phase": "p", "seat": "a", "purpose": "turn", "model": "m"}
    return [
        message("k", items=tuple(ev.Item(str(text), "turn", text) for text in texts)),
        ev.CallParked(**call, call="k", request=request),
        ev.ModelCall(**call, request=request, digest="", reply=Reply(EMPTY)),
    ]


def written(lists, format=ev.FORMAT):
    """The journal is opened again for each list, as by a resume."""
    store = MemoryStore()
    events = [Journal(store).append(replace(run_started(), format=format))]
    for numbers in lists:
        events += map(Journal(store).append, carrying(numbers))
    return events, store.lines


def with_repeats(line, repeats):
    body = line.partition(b',"repeats":')[0] + b',"repeats":' + json.dumps(repeats).encode()
    return body + b',"crc":"%08x"}' % zlib.crc32(body)


async def test_a_late_round_takes_no_more_bytes_than_an_early_one(tmp_path):
    (tmp_path / "letters.toml").write_text(LETTERS)
    held = await debate(tmp_path / "letters.toml", question="Does it grow?")

    def size(round):
        steps = [e.seq for e in held.events if isinstance(e, ev.PhaseStarted)]
        return sum(map(len, held.lines[steps[2 * round - 2] : steps[2 * round]]))

    assert len(held.calls(key="letter/14/seat_a/to/seat_b")[0].request.blocks) > 80
    assert size(14) < 1.1 * size(4)
    assert Codec().decode(held.lines) == held.events


stretches = st.lists(st.builds(range, st.integers(0, 6), st.integers(4, 14)), max_size=4)


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(st.lists(stretches.map(lambda each: [n for run in each for n in run]), max_size=4))
def test_any_lists_read_back_whole(lists):
    events, lines = written(lists)
    assert Codec().decode(lines) == events


def test_a_list_is_stored_as_what_is_new_in_it():
    _, lines = written([range(9), [0, 1, 2, 3, 20, 4, 5, 6, 7, 8, 21]])
    cue, parked, call = map(json.loads, lines[-3:])
    assert [item["id"] for item in cue["items"]] == ["text 20", "text 21"]
    assert cue["repeats"] == {"items": [[0, 2, 0, 4], [5, 2, 4, 5]]}
    assert len(parked["request"]["shape"]["quote_from"]) == 2
    assert call["request"]["blocks"] == []


def test_a_journal_of_format_1_goes_on_in_format_1():
    events, lines = written([range(9), range(10)], format=1)
    assert not any(b"repeats" in line for line in lines)
    assert Codec().decode(lines) == events


@pytest.mark.parametrize(
    "repeats",
    [
        {"items": [[0, 99, 0, 4]]},
        {"items": [[0, 2, 7, 4]]},
        {"items": [[0, 2, -5, 4]]},
        {"items": [[9, 2, 0, 4]]},
        {"items": [[0, 2, 0, 9]] * (MAX_ENTRIES // 9 + 1)},
        {"blocks": [[0, 3, 0, 4]]},
    ],
)
def test_a_copy_of_what_is_not_there_is_damage(repeats):
    _, lines = written([range(9), range(9)])
    assert Codec().decode([*lines[:4], with_repeats(lines[4], {"items": [[0, 2, 0, 4]]})])
    with pytest.raises(DamagedJournal, match=r"line 5: .*not a valid event"):
        Codec().decode([*lines[:4], with_repeats(lines[4], repeats)])
