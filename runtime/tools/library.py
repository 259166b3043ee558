"""What the built-in reading tools do, for one run. It blocks: `Librarian` gives it a process."""

import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import msgspec

from runtime.text.names import nearest
from runtime.tools.cited import cited_paths, cited_text
from runtime.tools.files import Files, shown
from runtime.tools.locations import locate
from runtime.tools.project import Project
from runtime.tools.search import PASSAGE_TOKENS, Index, Passage, fitting
from runtime.tools.source import Source
from runtime.tools.tool import Broken, Refused
from runtime.values.brief import Document
from runtime.values.calls import MAX_REPLY_BYTES
from runtime.values.checked import Location

SEARCHED_CHARACTERS = 200_000_000
INDEXING_SECONDS = 120
"""A search that has waited this long answers from what is indexed. The next one goes on."""

SEARCHES = ("search_documents", "search_files", "passages")
"""The methods that use the index. They must be called one at a time."""

NOT_YET = "are not indexed yet. A later search will reach more of them."


class Visit(NamedTuple):
    """One call."""

    documents: Sequence[Document]
    """Those that its seat was given. No other is searched, or counts toward a ranking."""
    began: float
    """By `time.monotonic`."""

    @property
    def overdue(self) -> bool:
        return time.monotonic() - self.began > INDEXING_SECONDS


class Library:
    def __init__(self, project: Project | None) -> None:
        self._project = project
        self._opened: Files | None = None
        self._opening = threading.Lock()
        self._sources: dict[Document, Source] = {}
        self._scrubbing = threading.Lock()
        self._index = Index()
        self._sizes: dict[str, int | None] = {}
        """Of each file in the index. None for one that is passed over."""

    def answer(self, method: str, visit: Visit, arguments: dict[str, Any]) -> str:
        try:
            return str(getattr(self, method)(visit, **arguments))
        except sqlite3.Error as error:
            # Half a source may be in it.
            self._index.close()
            self._index, self._sizes = Index(), {}
            raise Broken(f"The search index could not be kept: {error}.") from None

    def search_documents(self, visit: Visit, query: str, skip: int = 0) -> str:
        return self._index.page(self._index.rank(query, self._index_documents(visit)), skip, ())

    def read_document(self, visit: Visit, name: str, **place: int) -> str:
        documents = visit.documents
        found = [d for d in documents if d.name == name] or [
            d for d in documents if f"/{d.name}".casefold().endswith(f"/{name}".casefold())
        ]
        if len(found) != 1:
            advice = nearest(name, (d.name for d in found or documents))
            raise Refused(f'No one document is named "{name[:200]}".{advice}')
        return self._source(found[0]).read(**place)

    def list_files(self, _: Visit, path: str = "", skip: int = 0) -> str:
        return self._files().listing(path, skip)

    def search_files(self, visit: Visit, query: str, path: str = "", skip: int = 0) -> str:
        paths, notes = self._index_files(visit, path)
        return self._index.page(self._index.rank(query, paths), skip, notes)

    def read_file(self, _: Visit, path: str, **place: int) -> str:
        return self._files().read(path, **place)

    def passages(self, visit: Visit, query: str, files: bool, max_tokens: int) -> str:
        documents = self._index_documents(visit)
        paths, notes = self._index_files(visit, "") if files else ([], [])
        size = min(PASSAGE_TOKENS, max(max_tokens // 2, 1))
        found = self._index.passages(self._index.rank(query, [*documents, *paths]), size)
        # Room is scarce, and this model could not act on the other notes.
        parts = chain((f"[{note}]" for note in notes if note.endswith(NOT_YET)), _distinct(found))
        return "\n\n".join(fitting(parts, min(max_tokens, MAX_REPLY_BYTES // 4)))

    def cited_paths(self, _: Visit, reply: str) -> str:
        return "\n".join(cited_paths(self._files().folder, reply))

    def cited_text(self, _: Visit, path: str) -> str:
        return cited_text(self._files().folder, path)

    def locate(self, visit: Visit, claimed: dict[str, Any], files: bool) -> str:
        folder = self._files().folder if files else None
        return msgspec.json.encode(locate(Location(**claimed), folder, visit.documents)).decode()

    def _files(self) -> Files:
        assert self._project
        with self._opening:
            self._opened = self._opened or Files(self._project.folder())
            return self._opened

    def _source(self, document: Document) -> Source:
        with self._scrubbing:
            if document not in self._sources:
                self._sources[document] = Source(document.name, document.text)
            return self._sources[document]

    def _index_documents(self, visit: Visit) -> Sequence[Document]:
        for document in visit.documents:
            if document not in self._index:
                self._index.add(document, self._source(document))
        return visit.documents

    def _index_files(self, visit: Visit, folder: str) -> tuple[list[str], list[str]]:
        """The files to search in a folder, and notes of what that leaves out."""
        files = self._files()
        walk = files.under(folder)
        paths, passed, notes, total = [], [], walk.notes, 0
        for path in walk.paths:
            if path not in self._sizes:
                if visit.overdue:
                    notes.append(f"The files from {shown(path)} on {NOT_YET}")
                    break
                text = files.searchable(path)
                self._index.add(path, Source(shown(path), text or ""))
                self._sizes[path] = None if text is None else len(text)
            if (size := self._sizes[path]) is None:
                passed.append(path)
            elif (total := total + size) > SEARCHED_CHARACTERS:
                notes.append(f"The search stopped at {shown(path)}. Search one folder at a time.")
                break
            else:
                paths.append(path)
        if passed:
            listed = ", ".join(map(shown, passed[:10]))
            if len(passed) > 10:
                listed += f" and {len(passed) - 10} more"
            notes.append(f"Not searched, being large or not plain text: {listed}.")
        return paths, notes


def _distinct(passages: Iterable[Passage]) -> Iterator[str]:
    """A document may also lie under the root."""
    seen = set()
    for passage in passages:
        if passage.text not in seen:
            seen.add(passage.text)
            yield passage.render()
