"""The far end of `Extractor`."""

import resource
import signal
from contextlib import suppress

from runtime.documents import docx, html, limits, pdf
from runtime.documents.errors import OverLimit, Unreadable
from runtime.documents.extraction import Extracted, Task
from runtime.system.children import Parent
from runtime.values.text import wellformed

_TASKS = {"html": html.read, "pdf": pdf.read, "docx": docx.read, "docx_size": docx.check_size}


def main(parent: Parent, seconds: float, memory: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError, OSError):  # macOS has no such cap, and a stricter one may be set.
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    # Left unhandled, the alarm ends the process even inside C code.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    while True:
        parent.send(_attempt(seconds, *parent.receive(tuple[Task, bytes])))


def _attempt(seconds: float, task: Task, data: bytes) -> Extracted:
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        text, notices = _TASKS[task](data)
        limits.check_text(len(text))
        return Extracted(wellformed(text), notices)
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
