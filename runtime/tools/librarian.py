"""A run's `Library`, in a process of its own.

Walking, scrubbing and indexing hold the interpreter's lock for seconds. In a thread they would
slow every other debate of a server, and could not be ended with the run.
"""

import json
import os
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from runtime.system.children import ChildDied, Parent, PythonChild, child_environment
from runtime.system.secrets import scrub
from runtime.tools.library import SEARCHES, Library, Visit
from runtime.tools.project import Project
from runtime.tools.tool import Broken, Refused
from runtime.values.brief import Document
from runtime.values.change import Change
from runtime.values.text import Text, wellformed

_READERS = 4
"""How many calls the child serves beside a search."""


class _Call(Struct, frozen=True):
    number: int
    method: str
    arguments: str
    """As JSON in ASCII, which carries whatever a model wrote."""
    documents: list[int]
    """Counted in the order in which they were sent."""
    new: list[tuple[str, str]]
    """The name and the text of each that no earlier call brought."""


class _Answer(Struct, frozen=True):
    number: int
    text: str
    failure: Literal["refused", "broken"] | None = None


class Librarian:
    """The parent's end. Its methods block, and any number of threads may call them.

    The child starts with the first call. It finishes a call that its caller gave up, so what it
    has indexed is there for the next.
    """

    def __init__(self, project: Project | None) -> None:
        self._project = project
        self._child: PythonChild | None = None
        self._lock = threading.Lock()
        self._numbers = count()
        self._sent: dict[Document, int] = {}
        self._waiting: dict[int, Future[_Answer]] = {}
        self.ended = ""
        """Why it answers no more calls."""

    def ask(self, method: str, arguments: dict[str, Any], documents: Sequence[Document]) -> str:
        future = Future[_Answer]()
        with self._lock:
            if self.ended:
                raise Broken(self.ended)
            self._child = self._child or self._start()
            new = [each for each in dict.fromkeys(documents) if each not in self._sent]
            for document in new:
                self._sent[document] = len(self._sent)
            call = _Call(
                next(self._numbers),
                method,
                json.dumps(arguments),
                [self._sent[each] for each in documents],
                [(each.name, str(each.text)) for each in new],
            )
            self._waiting[call.number] = future
            with suppress(ChildDied):  # The listener finds that too, and tells every caller.
                self._child.send(call)
        answer = future.result()
        if answer.failure:
            raise (Broken if answer.failure == "broken" else Refused)(answer.text)
        return answer.text

    def close(self, cause: str = "The debate has stopped.") -> None:
        with self._lock:
            self.ended = self.ended or cause
            child, self._child = self._child, None
            if child:
                child.close()
            while self._waiting:
                self._waiting.popitem()[1].set_exception(Broken(self.ended))

    def _start(self) -> PythonChild:
        project = self._project
        change = project and project.change
        root = str(project.root) if project else ""
        revisions = (change.base, change.revision) if change else ()
        # It must know the secrets to keep them out of its index. Its own children get none.
        secrets = {name: value for name, value in os.environ.items() if scrub(value) != value}
        variables = child_environment(["XDG_CONFIG_HOME", "SQLITE_TMPDIR"]) | secrets
        child = PythonChild(__name__, root, *revisions, env=variables)
        threading.Thread(target=self._listen, args=(child,), daemon=True).start()
        return child

    def _listen(self, child: PythonChild) -> None:
        try:
            while True:
                answer: _Answer = child.receive(_Answer)
                if future := self._waiting.pop(answer.number, None):
                    future.set_result(answer)
        except (ChildDied, ValueError) as end:  # The second is from a pipe that `close` closed.
            self.close(f"The process that reads and searches ended ({end}). Try again.")


def main(parent: Parent, root: str, base: str = "", revision: str = "") -> None:
    library = Library(Project(Path(root), Change("", (), base, revision)) if root else None)
    documents: list[Document] = []
    searcher, readers = ThreadPoolExecutor(1), ThreadPoolExecutor(_READERS)
    sending = threading.Lock()

    def serve(call: _Call, visit: Visit) -> None:
        answer = _attempt(library, call, visit)
        with sending:
            parent.send(answer)

    while True:
        call: _Call = parent.receive(_Call)
        documents += (Document(name, Text(text)) for name, text in call.new)
        call.new.clear()  # Or a second copy would be held while they are indexed.
        visit = Visit([documents[number] for number in call.documents], time.monotonic())
        (searcher if call.method in SEARCHES else readers).submit(serve, call, visit)


def _attempt(library: Library, call: _Call, visit: Visit) -> _Answer:
    try:
        text = library.answer(call.method, visit, json.loads(call.arguments))
        return _Answer(call.number, wellformed(text))
    except Refused as error:
        failure: Literal["refused", "broken"] = "broken" if isinstance(error, Broken) else "refused"
        return _Answer(call.number, wellformed(str(error)), failure)
    except Exception as error:
        return _Answer(call.number, f"The tool failed: {error!r}", "broken")
