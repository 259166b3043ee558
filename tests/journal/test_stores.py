import errno
import fcntl
import os
import subprocess
import sys

import pytest
import trio

from runtime.journal.file import FileStore
from runtime.journal.store import MemoryStore
from runtime.values.errors import JournalError
from tests.support.store_contract import SharedStoreContract, StoreContract


class TestMemoryStore(StoreContract):
    @pytest.fixture
    def open_store(self):
        stores = []

        async def open_store(*, create):
            stores.append(MemoryStore(() if create else stores[-1].lines))
            return stores[-1]

        return open_store


class TestFileStore(SharedStoreContract):
    @pytest.fixture
    def open_store(self, tmp_path):
        async def open_store(*, create):
            return FileStore(tmp_path / "runs" / "débat 1", create=create)

        return open_store


HOLDER = """
import sys, pathlib
from runtime.journal.file import FileStore
store = FileStore(pathlib.Path(sys.argv[1]), create=True)
store.append(b"1")
print("holding", flush=True)
sys.stdin.read()
"""


def test_another_process_holds_the_lock_until_it_dies(tmp_path):
    command = [sys.executable, "-c", HOLDER, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"holding\n"
        with pytest.raises(JournalError, match="Another process is writing"):
            FileStore(tmp_path, create=False)
        holder.kill()
    store = FileStore(tmp_path, create=False)
    assert store.load() == [b"1"]
    trio.run(store.aclose)


def test_a_file_system_without_locks_is_not_blamed_on_another_process(tmp_path, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", no_locks)
    with pytest.raises(JournalError, match=r"Cannot lock .*No locks available"):
        FileStore(tmp_path, create=True)


def test_a_journal_that_is_a_link_is_not_written_through(tmp_path):
    (tmp_path / "other").write_text("precious")
    (tmp_path / "journal.jsonl").symlink_to("other")
    with pytest.raises(JournalError, match="Cannot open"):
        FileStore(tmp_path, create=False)


async def test_a_torn_tail_is_reported_and_dropped_by_the_first_append(tmp_path):
    path = tmp_path / "journal.jsonl"
    path.write_bytes(b"1\n2\ntorn")
    store = FileStore(tmp_path, create=False)
    assert (store.load(), store.torn) == ([b"1", b"2"], 4)
    assert path.read_bytes() == b"1\n2\ntorn"
    store.append(b"3")
    store.append(b"4")
    await store.aclose()
    assert path.read_bytes() == b"1\n2\n3\n4\n"


async def test_a_failed_sync_is_never_retried_into_a_success(tmp_path, monkeypatch):
    # The kernel reports a lost write once, and then calls the file clean.
    faults = [OSError(errno.EIO, "Input/output error")]

    def fsync(_):
        if faults:
            raise faults.pop()

    async def commit():
        with pytest.raises(JournalError, match="Input/output error"):
            await store.commit()

    monkeypatch.setattr(os, "fsync", fsync)
    store = FileStore(tmp_path, create=True)
    store.append(b"1")
    async with trio.open_nursery() as nursery:
        nursery.start_soon(commit)
        nursery.start_soon(commit)
    await store.aclose()


FILLER = """
import pathlib, resource, sys
from runtime.journal.file import FileStore
from runtime.values.errors import JournalError
store = FileStore(pathlib.Path(sys.argv[1]), create=True)
_, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
store.append(b"whole")
for room in (10, hard):
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, hard))
    try:
        store.append(b"does not fit")
    except JournalError as error:
        print(error)
"""


def test_after_a_write_that_is_cut_short_nothing_is_glued_to_it(tmp_path):
    printed = subprocess.check_output([sys.executable, "-c", FILLER, tmp_path], text=True)
    assert printed.count("resume the run") == 2
    assert (tmp_path / "journal.jsonl").read_bytes() == b"whole\ndoes"
