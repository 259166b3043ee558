"""A journal kept in one file."""

import fcntl
import os
from collections.abc import Sequence
from pathlib import Path

import trio

from runtime.journal.reading import JOURNAL, split_lines
from runtime.values.errors import JournalError


class FileStore:
    """`journal.jsonl` in a run folder, under an OS lock that ends with its process.

    Lines are written inline, which takes microseconds. The slow part, fsync, runs on a thread
    and covers every line written so far. With `wait`, opening it blocks until the lock is free.
    """

    def __init__(self, folder: Path, *, create: bool, wait: bool = False) -> None:
        path = folder / JOURNAL
        self.name = str(path)
        self.torn = 0
        """Bytes of an unfinished last line, which the first append drops."""
        self._whole: int | None = None
        self._written = self._synced = 0
        self._syncing = trio.Lock()
        self._refusal = ""
        self._new_in = folder if create else None
        flags = os.O_RDWR | os.O_APPEND | os.O_NOFOLLOW | (os.O_CREAT | os.O_EXCL if create else 0)
        try:
            if create:
                folder.mkdir(parents=True, exist_ok=True)
            self._file = os.fdopen(os.open(path, flags, 0o666), "r+b", buffering=0)
        except OSError as error:
            raise JournalError(f"Cannot open {path}: {error.strerror}.") from None
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            self._file.close()
            raise JournalError(
                f"Another process is writing {path}. Wait for it to end, or stop it first."
                if isinstance(error, BlockingIOError)
                else f"Cannot lock {path}: {error.strerror}. Keep the run on a local disk."
            ) from None

    @property
    def size(self) -> int:
        return os.fstat(self._file.fileno()).st_size

    def load(self) -> Sequence[bytes]:
        try:
            data = self._file.readall()
        except OSError as error:
            raise JournalError(f"Cannot read {self.name}: {error.strerror}.") from None
        lines, self.torn = split_lines(data)
        self._whole = len(data) - self.torn if self.torn else None
        return lines

    def append(self, line: bytes) -> None:
        self._check()
        try:
            # Truncating only now leaves a journal that turns out to be damaged untouched.
            if self._whole is not None:
                self._file.truncate(self._whole)
                self._whole = None
            rest = memoryview(line + b"\n")
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            raise self._unwritable(error) from None
        self._written += 1

    async def commit(self) -> None:
        wanted = self._written
        async with self._syncing:
            if self._synced < wanted:
                # The kernel reports a lost write once, so a second fsync would falsely succeed.
                self._check()
                covered = self._written
                try:
                    await trio.to_thread.run_sync(self._sync)
                except OSError as error:
                    raise self._unwritable(error) from None
                self._synced = covered

    async def aclose(self) -> None:
        self._refusal = self._refusal or f"Cannot write {self.name}: it is closed."
        self._file.close()
        await trio.lowlevel.checkpoint()

    def _sync(self) -> None:
        os.fsync(self._file)
        if self._new_in:
            # A new file survives a power cut only once its folder's entry is on disk too.
            folder = os.open(self._new_in, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
            self._new_in = None

    def _check(self) -> None:
        if self._refusal:
            raise JournalError(self._refusal)

    def _unwritable(self, error: OSError) -> JournalError:
        self._refusal = (
            f"Cannot write {self.name}: {error.strerror}. What it holds so far is safe; "
            "free some space or mend the disk, then resume the run."
        )
        return JournalError(self._refusal)
