"""The far end of `Extractor`."""

import resource
import signal
import sys
from contextlib import suppress

import msgspec

from runtime.documents import docx, html, limits, pdf
from runtime.documents.errors import OverLimit, Unreadable
from runtime.documents.extraction import Extracted, receive, send
from runtime.values.text import wellformed

_TASKS = {"html": html.read, "pdf": pdf.read, "docx": docx.read, "docx_size": docx.check_size}


def serve(seconds: float, memory: int) -> None:
    requests, answers = sys.stdin.buffer, sys.stdout.buffer
    sys.stdout = sys.stderr
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError, OSError):  # macOS has no such cap, and a stricter one may be set.
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    # Left unhandled, the alarm ends the process even inside C code, and even as an orphan.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    with suppress(EOFError):
        while True:
            task, data = receive(requests).decode(), receive(requests)
            signal.setitimer(signal.ITIMER_REAL, seconds)
            outcome = _attempt(task, data)
            signal.setitimer(signal.ITIMER_REAL, 0)
            send(answers, msgspec.msgpack.encode(outcome))


def _attempt(task: str, data: bytes) -> Extracted:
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
    return Extracted(fault="memory")
