"""What the built-in reading tools do. All of it blocks, and so runs in a thread."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import trio

from runtime.documents import limits
from runtime.documents.decoding import SAMPLE, decode_or_guess, least_size
from runtime.documents.errors import Unreadable
from runtime.documents.extraction import Extractor
from runtime.documents.folder import Folder, open_file
from runtime.documents.formats import identify
from runtime.documents.reading import load, printable
from runtime.text.names import nearest
from runtime.tools.search import fitting, rank, results
from runtime.tools.source import Source
from runtime.tools.tool import PAGE_TOKENS, Refused
from runtime.values.brief import Document

SEARCHED_FILE_BYTES = 2_000_000
SEARCHED_BYTES = 30_000_000


class Documents:
    """The brief's documents, for one call."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self._documents = documents

    def search(self, query: str, skip: int = 0) -> str:
        return results(rank(query, self.sources()), skip)

    def read(self, name: str, **place: int) -> str:
        found = [d for d in self._documents if d.name == name] or [
            d for d in self._documents if f"/{d.name}".casefold().endswith(f"/{name}".casefold())
        ]
        if len(found) != 1:
            advice = nearest(name, (d.name for d in found or self._documents))
            raise Refused(f'No one document is named "{name[:200]}".{advice}')
        return Source(found[0].name, found[0].text).read(**place)

    def sources(self) -> Iterator[Source]:
        for document in self._documents:
            trio.from_thread.check_cancelled()
            yield Source(document.name, document.text)


class Files:
    """The files under the root, for one call."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self.notes: list[str] = []
        """What this call did not look at."""

    def listing(self, path: str = "", skip: int = 0) -> str:
        start = self._resolve(path)
        names = [self._name(file) for file in self._walk(start)]
        if len(fitting(names, PAGE_TOKENS)) < len(names):
            names = self._one_level(start, names)
            self.notes.append("Too many files to list at once. List a folder to see inside it.")
        skip = max(skip, 0)
        shown = fitting(names[skip:], PAGE_TOKENS)
        if (seen := skip + len(shown)) < len(names):
            self.notes.append(f"Cut here. See the other {len(names) - seen} with skip={seen}.")
        return "\n".join([*(shown or ["No files."]), *(f"[{note}]" for note in self.notes)])

    def search(self, query: str, path: str = "", skip: int = 0) -> str:
        return results(rank(query, self.sources(path)), skip, self.notes)

    def read(self, path: str, **place: int) -> str:
        real = self._resolve(path)
        name = self._name(real)
        if real.is_dir():
            raise Refused(f"{name} is a folder. Use list_files.")
        try:
            with open_file(real) as file:
                if not file.read(1):
                    return Source(name, "").read()
                file.seek(0)
                kind, data = load(file, name)
            if kind in ("text", "html"):  # In a project, a page is source code.
                limits.check_text(least_size(data))
                text, notices = decode_or_guess(data)
            else:
                with Extractor() as extractor:
                    text, notices = extractor.run(kind, data)
        except Unreadable as error:
            raise Refused(f"{name} {error}") from None
        return "\n".join([Source(name, text).read(**place), *(f"[{n}]" for n in notices)])

    def sources(self, path: str = "") -> Iterator[Source]:
        passed, size = [], 0
        for real in self._walk(self._resolve(path)):
            name = self._name(real)
            try:
                with open_file(real) as file:
                    kind = identify(name, head := file.read(SAMPLE))
                    data = head + file.read(SEARCHED_FILE_BYTES + 1 - len(head))
                if kind in ("pdf", "docx") or len(data) > SEARCHED_FILE_BYTES:
                    passed.append(name)
                elif (size := size + len(data)) > SEARCHED_BYTES:
                    self.notes.append(f"The search stopped at {name}. Search one folder at a time.")
                    break
                else:
                    yield Source(name, decode_or_guess(data)[0])
            except (Unreadable, OSError):
                continue
        if passed:
            listed = ", ".join(passed[:10])
            if len(passed) > 10:
                listed += f" and {len(passed) - 10} more"
            self.notes.append(f"Not searched, being large, PDF or DOCX: {listed}.")

    def _resolve(self, path: str) -> Path:
        try:
            return self._folder.resolve("" if path == "/" else path)
        except Unreadable as error:
            raise Refused(f"{printable(path[:200])} {error}") from None

    def _walk(self, start: Path) -> Iterator[Path]:
        entries = self._folder.walk(start) if start.is_dir() else iter([(start, "")])
        for path, reason in islice(entries, limits.MAX_FOLDER_ENTRIES):
            trio.from_thread.check_cancelled()
            if not reason:
                yield path
        if next(entries, None):
            self.notes.append(f"Only the first {limits.MAX_FOLDER_ENTRIES:,} files were looked at.")

    def _name(self, path: Path) -> str:
        name = path.relative_to(self._folder.root).as_posix()
        return name if name.isprintable() else printable(name)

    def _one_level(self, start: Path, names: list[str]) -> list[str]:
        depth = len(start.relative_to(self._folder.root).parts) + 1
        inside: dict[str, int] = {}
        for parts in (name.split("/") for name in names):
            top = "/".join(parts[:depth])
            inside[top] = inside.get(top, 0) + (len(parts) > depth)
        return [f"{top}/ ({count} files)" if count else top for top, count in inside.items()]
