"""The far end of `Extractor`."""

import io
import resource
import signal
import zipfile
from contextlib import suppress
from importlib import import_module

from runtime.documents import limits
from runtime.documents.blobs import without_blobs
from runtime.documents.errors import OverLimit, Unreadable
from runtime.documents.extraction import UNPACKED_SIZE, Extracted
from runtime.documents.formats import is_zipped
from runtime.system.children import Parent
from runtime.values.text import wellformed


def main(parent: Parent, seconds: float, memory: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError, OSError):  # macOS has no such cap, and a stricter one may be set.
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    # Left unhandled, the alarm ends the process even inside C code.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    while True:
        parent.send(_attempt(seconds, *parent.receive(tuple[str, bytes])))


def read(kind: str, data: bytes) -> tuple[str, tuple[str, ...]]:
    """A reader is imported when a file needs it, since each library takes time and memory."""
    if is_zipped(kind):
        _check_unpacked(data)
    module = f"office.{kind}" if is_zipped(kind) else kind
    text, notices = import_module(f"runtime.documents.{module}").read(data)
    return text, notices


def _check_unpacked(data: bytes) -> None:
    """Refuse an archive by the sizes that it declares, which zipfile never reads past."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        limits.check_file(sum(part.file_size for part in archive.infolist()), "unpacks to")


def _attempt(seconds: float, task: str, data: bytes) -> Extracted:
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        if task == UNPACKED_SIZE:
            _check_unpacked(data)
            return Extracted()
        text, notices = read(task, data)
        text, left_out = without_blobs(text)
        limits.check_text(len(text))
        return Extracted(wellformed(text), tuple(map(wellformed, (*notices, *left_out))))
    except Unreadable as error:
        return Extracted(
            str(error), fault="limit" if isinstance(error, OverLimit) else "unreadable"
        )
    except MemoryError:
        pass  # Leaving the handler frees what the parser held.
    except Exception as error:
        cause = ascii(str(error)[:100] or type(error).__name__)[1:-1]
        if "out of memory" not in cause:  # As expat puts it.
            advice = "Download or export it again."
            return Extracted(f"is damaged ({cause}). {advice}", fault="unreadable")
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return Extracted(fault="memory")
