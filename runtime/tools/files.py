"""The files under the root, for one run: walked once, listed and read. All of it blocks."""

import os
import threading
from pathlib import Path
from typing import NamedTuple

from runtime.documents import limits
from runtime.documents.blobs import without_blobs
from runtime.documents.decoding import SAMPLE, decode_or_guess, least_size
from runtime.documents.errors import Unreadable
from runtime.documents.extraction import Extractor
from runtime.documents.folder import Folder, open_file
from runtime.documents.formats import identify, is_source
from runtime.documents.reading import load, printable
from runtime.tools.search import fitting
from runtime.tools.source import Source
from runtime.tools.tool import PAGE_TOKENS, Broken, Refused

SEARCHED_FILE_BYTES = 2_000_000


class Walk(NamedTuple):
    paths: list[str]
    """From the root down, in order."""
    whole: bool

    @property
    def notes(self) -> list[str]:
        cut = f"Only the first {limits.MAX_FOLDER_ENTRIES:,} files were looked at."
        return [] if self.whole else [cut]


class Files:
    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self._walks: dict[Path, Walk] = {}
        self._walking = threading.Lock()

    def under(self, path: str) -> Walk:
        """From the root's walk. Only where that stopped at its limit is a folder walked itself."""
        start = self._resolve(path)
        if not start.is_dir():
            return Walk([self._relative(start)], whole=True)
        with self._walking:
            for folder in (*reversed(start.parents), start):
                if folder.is_relative_to(self.folder.root) and (walk := self._walk(folder)).whole:
                    break
        if folder == start:
            return walk
        inside = f"{self._relative(start)}/"
        return Walk([each for each in walk.paths if each.startswith(inside)], whole=True)

    def listing(self, path: str, skip: int) -> str:
        walk = self.under(path)
        names, notes = [shown(each) for each in walk.paths], walk.notes
        if len(fitting(names, PAGE_TOKENS)) < len(names):
            names = self._one_level(self._resolve(path), names)
            notes.append("Too many files to list at once. List a folder to see inside it.")
        skip = max(skip, 0)
        page = fitting(names[skip:], PAGE_TOKENS)
        if (seen := skip + len(page)) < len(names):
            notes.append(f"Cut here. See the other {len(names) - seen} with skip={seen}.")
        return "\n".join([*(page or ["No files."]), *(f"[{note}]" for note in notes)])

    def read(self, path: str, **place: int) -> str:
        real = self._resolve(path)
        name = shown(self._relative(real))
        if real.is_dir():
            raise Refused(f"{name} is a folder. Use list_files.")
        try:
            with open_file(real) as file:
                if not file.read(1):
                    return Source(name, "").read()
                file.seek(0)
                kind, data = load(file, name)
            if is_source(kind):
                limits.check_text(least_size(data))
                text, notices = decode_or_guess(data)
                text, left_out = without_blobs(text)
                notices += left_out
            else:
                with Extractor() as extractor:
                    text, notices = extractor.run(kind, data)
        except Unreadable as error:
            raise Refused(f"{name} {error}") from None
        return "\n".join([Source(name, text).read(**place), *(f"[{n}]" for n in notices)])

    def searchable(self, path: str) -> str | None:
        """A walked file's text, which may be empty. None if it is large, or needs a reader."""
        real = self.folder.root / path
        try:
            # Since the walk, a link may have taken the place of the file or of its folder.
            if os.path.realpath(real) != str(real):
                real = self.folder.resolve(path)
            with open_file(real) as file:
                kind = identify(path, head := file.read(SAMPLE))
                if not is_source(kind) or real.stat().st_size > SEARCHED_FILE_BYTES:
                    return None
                rest = file.read(SEARCHED_FILE_BYTES) if len(head) == SAMPLE else b""
            return without_blobs(decode_or_guess(head + rest)[0])[0]
        except (Unreadable, OSError):
            return ""

    def _walk(self, start: Path) -> Walk:
        if start not in self._walks:
            paths, whole = [], True
            for count, (path, reason) in enumerate(self.folder.walk(start)):
                if count == limits.MAX_FOLDER_ENTRIES:
                    whole = False
                    break
                if not reason:
                    paths.append(self._relative(path))
            self._walks[start] = Walk(paths, whole)
        return self._walks[start]

    def _resolve(self, path: str) -> Path:
        if not self.folder.root.is_dir():
            raise Broken("The project's folder cannot be read.")
        try:
            return self.folder.resolve("" if path == "/" else path)
        except Unreadable as error:
            raise Refused(f"{printable(path[:200])} {error}") from None

    def _relative(self, path: Path) -> str:
        return "/".join(path.parts[len(self.folder.root.parts) :])

    def _one_level(self, start: Path, names: list[str]) -> list[str]:
        depth = len(start.relative_to(self.folder.root).parts) + 1
        inside: dict[str, int] = {}
        for parts in (name.split("/") for name in names):
            top = "/".join(parts[:depth])
            inside[top] = inside.get(top, 0) + (len(parts) > depth)
        return [f"{top}/ ({count} files)" if count else top for top, count in inside.items()]


def shown(path: str) -> str:
    return path if path.isprintable() else printable(path)
