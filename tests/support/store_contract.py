"""What every journal store must do. Subclass a contract and supply `open_store`."""

import pytest
import trio

from runtime.journal.events import FORMAT, Decided, Message, RunStarted
from runtime.journal.journal import Journal
from runtime.values.brief import Brief, Document
from runtime.values.errors import JournalError
from runtime.values.setup import Setup
from runtime.values.text import Text

NOTES = Text("Línea one\r\n\u2028\x00 two 🎉")


def run_started():
    brief = Brief("Why?", (Document("notes.md", NOTES),))
    setup = Setup(protocol=Text("{}"), brief=brief, models={}, profiles={})
    return RunStarted(format=FORMAT, id="run", version="0", setup=setup)


def message(key, text=NOTES, **rest):
    return Message(key=key, kind="turn", phase="p", sender="a", recipient="b", text=text, **rest)


class StoreContract:
    """Needs a fixture `open_store`: `await open_store(create=...)` opens one run's store."""

    async def test_a_new_store_is_empty(self, open_store):
        store = await open_store(create=True)
        assert list(store.load()) == []
        assert store.name
        await store.commit()
        await store.aclose()

    async def test_committed_lines_come_back_whole_and_in_order(self, open_store):
        batches = [
            [b'{"b": 1,  "a": 2}', '"é🎉"'.encode()],
            [],
            [b'"' + b"x" * 2_000_000 + b'"'],
            [],
        ]
        written = []
        for number, batch in enumerate(batches):
            store = await open_store(create=number == 0)
            assert list(store.load()) == written
            for line in batch:
                store.append(line)
            await store.commit()
            await store.aclose()
            written += batch

    async def test_commits_may_overlap_appends_and_each_other(self, open_store):
        store = await open_store(create=True)
        store.load()
        written = []

        async def write(writer):
            for number in range(3):
                written.append(b"[%d,%d]" % (writer, number))
                store.append(written[-1])
                await store.commit()

        async with trio.open_nursery() as nursery:
            for writer in range(8):
                nursery.start_soon(write, writer)
        await store.aclose()
        assert await _lines(open_store) == written

    async def test_a_cancelled_commit_loses_and_repeats_nothing(self, open_store):
        store = await open_store(create=True)
        store.load()
        store.append(b"1")
        with trio.CancelScope() as scope:
            scope.cancel()
            await store.commit()
        store.append(b"2")
        await store.commit()
        await store.aclose()
        assert await _lines(open_store) == [b"1", b"2"]

    async def test_a_journal_goes_on_where_it_ended(self, open_store):
        events = []
        executions = [
            [run_started(), message("1")],
            [message("2"), Decided(key="k", value=[1])],
            [],
        ]
        for number, execution in enumerate(executions):
            store = await open_store(create=number == 0)
            journal = Journal(store)
            assert journal.events == events
            events += map(journal.append, execution)
            await journal.commit()
            await store.aclose()


class SharedStoreContract(StoreContract):
    """For a store that more than one process can reach."""

    async def test_there_is_one_writer_at_a_time(self, open_store):
        first = await open_store(create=True)
        with pytest.raises(JournalError):
            await open_store(create=False)
        await first.aclose()
        assert await _lines(open_store) == []

    async def test_a_run_is_never_overwritten(self, open_store):
        store = await open_store(create=True)
        store.load()
        store.append(b"1")
        await store.commit()
        await store.aclose()
        with pytest.raises(JournalError):
            await open_store(create=True)
        assert await _lines(open_store) == [b"1"]

    async def test_a_run_that_does_not_exist_cannot_be_opened(self, open_store):
        with pytest.raises(JournalError):
            await open_store(create=False)

    async def test_a_closed_store_writes_nothing(self, open_store):
        store = await open_store(create=True)
        store.load()
        await store.aclose()

        async def write():
            store.append(b"1")
            await store.commit()

        with pytest.raises(JournalError):
            await write()
        assert await _lines(open_store) == []


async def _lines(open_store):
    store = await open_store(create=False)
    lines = list(store.load())
    await store.aclose()
    return lines
