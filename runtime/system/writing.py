"""Writing files whole, and only inside the folder that was meant."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from runtime.values.errors import MootError


def write_whole(folder: Path, path: str, content: bytes, *, durable: bool = False) -> None:
    """Write a file under `folder` so that a reader sees all of it or none. It keeps its mode.

    `durable` waits for the disk, for a file that no journal could give back after a power cut.
    """
    target = inside(folder, path)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with staged(target) as partial, partial.open("xb") as file:
            if target.is_file():
                shutil.copymode(target, partial)
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file)
    except OSError as error:
        raise MootError(
            f"Cannot write {target}: {error.strerror}. The journal holds the whole debate, so "
            "mend that and try again."
        ) from None


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """A path to write to. It replaces `target` if the block succeeds, and is removed if not."""
    partial = target.with_name(f".{target.name}.partial")
    partial.unlink(missing_ok=True)
    try:
        yield partial
        partial.replace(target)
    except BaseException:
        with suppress(OSError):
            partial.unlink()
        raise


@contextmanager
def one_at_a_time(folder: Path) -> Iterator[None]:
    """For a read and the write that follows it. A lock on a file would go when it is replaced."""
    try:
        handle = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise MootError(f"Cannot write in {folder}: {error.strerror}.") from None
    try:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)


def inside(folder: Path, path: str) -> Path:
    """Where a relative path lies, provided that no link leads it out of `folder`."""
    # The file system takes the name in UTF-8, whatever the locale says.
    target = folder / os.fsdecode(path.encode())
    if not target.parent.resolve().is_relative_to(folder.resolve()):
        raise MootError(f"Cannot write {target}: a link leads it out of {folder}. Remove the link.")
    return target
