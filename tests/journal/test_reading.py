import pytest
import trio
from hypothesis import given, settings
from hypothesis import strategies as st

from runtime.journal.codec import Codec, DamagedJournal
from runtime.journal.events import FORMAT, Decided
from runtime.journal.file import FileStore
from runtime.journal.journal import Journal
from runtime.journal.reading import read_journal, split_lines
from runtime.journal.store import MemoryStore
from runtime.values.errors import InputError, JournalError
from runtime.values.text import Text
from tests.support.store_contract import message, run_started

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)


def record(*events):
    store = MemoryStore()
    journal = Journal(store, clock=lambda: 1.5)
    for event in (run_started(), *events):
        journal.append(event)
    return journal.events, [line + b"\n" for line in store.lines]


EVENTS, LINES = record(message("1"), message("2", Text("new")), Decided(key="k", value=[1]))
DATA = b"".join(LINES)


def decode(data):
    return Codec().decode(split_lines(data)[0])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "journal.jsonl"


async def test_a_live_run_is_read_by_its_folder_or_its_file(path):
    path.write_bytes(DATA + b'{"ty')
    writer = FileStore(path.parent, create=False)
    for name in (path, path.parent):
        reading = read_journal(name)
        assert (reading.events, reading.torn) == (EVENTS, 4)
    await writer.aclose()


def test_what_is_not_a_run_is_refused(path):
    with pytest.raises(InputError, match="not a run"):
        read_journal(path.parent)
    path.write_bytes(DATA[:20])
    with pytest.raises(InputError, match="never began"):
        read_journal(path)


def test_converted_line_endings_do_no_harm():
    assert decode(DATA.replace(b"\n", b"\r\n")) == EVENTS


@pytest.mark.parametrize(
    ("lines", "line", "cause"),
    [
        ([*LINES[:2], LINES[2].replace(b"new", b"now"), LINES[3]], 3, "checksum"),
        ([*LINES[:2], b"\n", *LINES[2:]], 3, "checksum"),
        ([LINES[0], *LINES[2:]], 2, "lost or moved"),
        ([*LINES[:2], *LINES[1:]], 3, "lost or moved"),
        ([b'{"some": "other log"}\n'], 1, "Check that this is a Moot journal"),
    ],
)
def test_damage_is_named_by_line_and_the_file_is_left_untouched(path, lines, line, cause):
    data = b"".join(lines) + b"torn"
    path.write_bytes(data)
    store = FileStore(path.parent, create=False)
    for read in (lambda: Journal(store), lambda: read_journal(path)):
        with pytest.raises(
            DamagedJournal, match=f"jsonl is damaged at line {line}: .*{cause}"
        ) as damage:
            read()
        assert damage.value.events == EVENTS[: line - 1]
    trio.run(store.aclose)
    assert path.read_bytes() == data


def test_a_newer_format_is_refused_by_name_whatever_else_changed():
    with pytest.raises(JournalError, match=f"format {FORMAT + 1}.*Upgrade"):
        decode(b'{"type":"opened","format":%d,"sha":"0"}\n' % (FORMAT + 1))


def test_a_journal_cut_at_any_byte_keeps_its_whole_lines_and_goes_on(path):
    async def cut_everywhere():
        for size in range(len(LINES[0]), len(DATA) + 1):
            path.write_bytes(DATA[:size])
            store = FileStore(path.parent, create=False)
            journal = Journal(store)
            assert journal.events == EVENTS[: DATA[:size].count(b"\n")]
            journal.append(message("next", Text("new")))
            await store.aclose()
            assert read_journal(path).events == journal.events

    trio.run(cut_everywhere)


@seeded
@given(st.integers(0, len(DATA) - 2), st.binary(max_size=3), st.integers(0, 1))
def test_damage_at_any_byte_is_found_on_its_line(at, noise, lost):
    data = DATA[:at] + noise + DATA[at + lost :]
    try:
        outcome = decode(data)
    except JournalError as error:
        outcome = error
    if isinstance(outcome, DamagedJournal):
        line = DATA[:at].count(b"\n") + 1
        # Noise that starts with a line break, put just before one, leaves that line whole.
        assert outcome.line in (line, line + (b"\n" in noise))
        assert outcome.events == EVENTS[: outcome.line - 1]
    elif isinstance(outcome, JournalError):
        assert b'"format":%d,' % FORMAT not in data
    else:
        assert outcome == EVENTS
        assert data.replace(b"\r", b"") == DATA


@seeded
@given(st.lists(st.text(st.characters(exclude_categories=()), max_size=5), max_size=6))
def test_any_texts_read_back_as_written(texts):
    events, lines = record(*(message(str(n), Text(text)) for n, text in enumerate(texts * 2)))
    assert decode(b"".join(lines)) == events
