"""A run's library without its child process, which takes a third of a second to start."""

import threading
import time

from runtime.tools.library import Library, Visit


class InProcess:
    ended = ""

    def __init__(self, project):
        self._library, self._lock = Library(project), threading.Lock()

    def ask(self, method, arguments, documents):
        with self._lock:
            return self._library.answer(method, Visit(documents, time.monotonic()), arguments)

    def close(self):
        pass
