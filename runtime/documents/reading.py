"""Files, folders, uploads and standard input, read into a brief's documents."""

import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from runtime.documents import limits
from runtime.documents.blobs import without_blobs
from runtime.documents.decoding import SAMPLE, decode_or_guess, least_size
from runtime.documents.errors import OverLimit, Unreadable
from runtime.documents.extraction import UNPACKED_SIZE, Extractor
from runtime.documents.folder import Folder, open_file, unreadable
from runtime.documents.formats import FORMATS, identify, is_patch, is_zipped
from runtime.documents.upload import Upload
from runtime.system.secrets import scrub
from runtime.values.brief import SCRUBBED, Document
from runtime.values.errors import InputError
from runtime.values.text import Text, utf8_size, wellformed

_NAMES_IN_A_NOTICE = 20
_PUT_OFF = [kind for kind in FORMATS if not is_zipped(kind)]
"""Formats of which the first pass checks only the size on disk."""


def read_documents(
    sources: Iterable[str | Path | Upload | Document],
    *,
    stdin: BinaryIO | None = None,
    root: Path | None = None,
    had: Iterable[Document] = (),
    keep_patches: bool = False,
) -> tuple[tuple[Document, ...], tuple[str, ...]]:
    """The documents in the order given, with unique names, and notices of what was skipped.

    The string "-" stands for `stdin`. With `root`, paths are relative to it, and can reach nothing
    outside it and nothing hidden or ignored inside it. This blocks: call it in a thread.

    Secrets and encoded data are left out, except from the documents that a brief `had`, which come
    first, and with `keep_patches` from a patch, which would no longer apply.
    """
    with Extractor() as extractor:
        reading = _Reading(extractor, stdin, Folder(root) if root else None, keep_patches)
        for document in had:
            reading.add_as_it_is(document)
        for source in sources:
            reading.add(source)
        return reading.finish()


def load(file: BinaryIO, name: str, *, put_off: Container[str] = ()) -> tuple[str, bytes]:
    """A file's format and content. A binary or oversized file is refused before it is read.

    Of the formats in `put_off`, a file that can be opened again gives only its start.
    """
    try:
        head = file.read(SAMPLE)
        kind = identify(name, head)
        if file.seekable():
            start = file.tell() - len(head)
            limits.check_file(file.seek(0, os.SEEK_END) - start)
            file.seek(start)
            return kind, head if kind in put_off else file.read()
        # Asked for more after its end, a terminal would wait for a second Ctrl-D.
        ended = len(head) < SAMPLE and file.isatty()
        data = head if ended else head + file.read(limits.MAX_FILE_BYTES + 1 - len(head))
    except OSError as error:
        raise unreadable(error) from None
    limits.check_file(len(data))
    return kind, data


def printable(name: str) -> str:
    """A name that is safe on one line of a terminal, and that a model can type back."""
    name = unicodedata.normalize("NFC", wellformed(name))
    return "".join(c if c.isprintable() else " " for c in name).strip()


@dataclass
class _Entry:
    name: str
    shown: str
    """What errors call it: the path as the user gave it."""
    path: Path | None = None
    found: bool = False
    """It lay in a folder: the user did not name it."""
    kind: str = "text"
    data: bytes | None = None
    """Content that awaits extraction and could not be read a second time."""
    text: Text | None = None
    notices: tuple[str, ...] = ()


class _Reading:
    """Two passes, so that no limit that is cheap to check waits behind a slow PDF."""

    def __init__(
        self, extractor: Extractor, stdin: BinaryIO | None, root: Folder | None, keep_patches: bool
    ) -> None:
        self._extractor, self._stdin, self._root = extractor, stdin, root
        self._keep_patches = keep_patches
        self._entries: list[_Entry] = []
        self._seen: set[str] = set()
        self._folders: list[tuple[str, Path]] = []
        self._skipped: dict[str, list[str]] = defaultdict(list)
        self._size = 0

    def add(self, source: str | Path | Upload | Document) -> None:
        if isinstance(source, Upload | Document):
            name = printable(source.name[-200:]) or "document"
            with self._blaming(entry := _Entry(name, name)):
                if isinstance(source, Upload):
                    limits.check_file(len(source.data))
                    self._admit(entry, identify(name, source.data[:SAMPLE]), source.data)
                else:
                    self._accept_text(entry, source.text, source.notices)
                    self._keep(entry)
        elif source == "-":
            self._add_stdin()
        elif source == "":
            raise InputError("A document's path is empty. Name a file or folder.")
        else:
            self._add_path(source)

    def add_as_it_is(self, document: Document) -> None:
        with self._blaming(entry := _Entry(document.name, document.name)):
            self._accept(entry, document.text, document.notices)
            self._keep(entry)

    def _add_stdin(self) -> None:
        if self._stdin is None:
            raise InputError('"-" means standard input, which is not read here. Name a file.')
        with self._blaming(entry := _Entry("stdin", "Standard input")):
            if self._is_new("-", "-"):
                self._admit(entry, *load(self._stdin, ""))

    def _add_path(self, source: str | Path) -> None:
        given = Path(source)
        with self._blaming(entry := _Entry(given.name, str(source))):
            if str(source).startswith(("http://", "https://")):
                raise Unreadable("is a web address. Save the page, and name the file.")
            path = self._root.resolve(given) if self._root else given
            if not os.path.isdir(path):  # noqa: PTH112  Path.is_dir raises for a long name.
                self._add_file(entry, path)
            elif self._root:
                self._add_folder(entry.shown, self._root, path)
            else:
                self._add_folder(entry.shown, folder := Folder(path), folder.root)

    def _add_folder(self, shown: str, folder: Folder, start: Path) -> None:
        for count, (path, reason) in enumerate(folder.walk(start)):
            if count == limits.MAX_FOLDER_ENTRIES:
                raise OverLimit(f"has more than the limit of {count:,} files. Name a smaller one.")
            name = path.relative_to(start.parent).as_posix()
            entry = _Entry(name, str(Path(shown, path.relative_to(start))), found=True)
            with self._blaming(entry):
                if reason:
                    raise Unreadable(reason)
                self._add_file(entry, path)
        self._folders.append((shown, start))

    def _add_file(self, entry: _Entry, path: Path) -> None:
        with open_file(path, pipe=self._root is None) as file:
            kind, data = load(file, entry.name, put_off=_PUT_OFF)
            entry.path = path if file.seekable() else None
        if self._is_new(os.path.realpath(path), entry.shown):
            self._admit(entry, kind, data)

    def _is_new(self, identity: str, shown: str) -> bool:
        if identity in self._seen:
            self._skipped["was given already."].append(shown)
            return False
        self._seen.add(identity)
        return True

    def _admit(self, entry: _Entry, kind: str, data: bytes) -> None:
        entry.kind = kind
        if kind == "text":
            limits.check_text(self._size + least_size(data))
            self._accept_text(entry, *decode_or_guess(data))
        elif is_zipped(kind):
            self._extractor.run(UNPACKED_SIZE, data)
        if kind != "text" and entry.path is None:
            entry.data = data
        self._keep(entry)

    def _accept_text(self, entry: _Entry, text: str, notices: tuple[str, ...]) -> None:
        if not (self._keep_patches and is_patch(entry.name, text)):
            text, left_out = without_blobs(text)
            text, notices = _without_secrets(text, (*notices, *left_out))
        self._accept(entry, text, notices)

    def _accept(self, entry: _Entry, text: str, notices: tuple[str, ...]) -> None:
        if not text or text.isspace():
            raise Unreadable("is empty.")
        limits.check_text(self._size + len(text))
        self._size += utf8_size(text)
        limits.check_text(self._size)
        entry.text, entry.notices = Text(text), notices

    def _keep(self, entry: _Entry) -> None:
        if len(self._entries) == limits.MAX_DOCUMENTS:
            raise OverLimit(
                f"is past the limit of {limits.MAX_DOCUMENTS:,} documents. Give fewer documents."
            )
        self._entries.append(entry)

    def finish(self) -> tuple[tuple[Document, ...], tuple[str, ...]]:
        for entry in self._entries:
            if entry.kind != "text":
                with self._blaming(entry):
                    extracted = self._extractor.run(entry.kind, _content(entry))
                    self._accept(entry, *_without_secrets(*extracted))
        read = [entry for entry in self._entries if entry.text]
        notices = tuple(_notice(reason, names) for reason, names in self._skipped.items())
        for shown, start in self._folders:
            if not any(e.path and e.path.resolve().is_relative_to(start) for e in read):
                raise InputError(
                    " ".join([f"{printable(shown)} holds no readable document.", *notices])
                )
        named = zip(_unique_names(read, self._root), read, strict=True)
        return tuple(Document(name, Text(e.text or ""), e.notices) for name, e in named), notices

    @contextmanager
    def _blaming(self, entry: _Entry) -> Iterator[None]:
        """A file that the user named is refused. One that was only found is skipped."""
        try:
            yield
        except Unreadable as error:
            if isinstance(error, OverLimit) or not entry.found:
                raise InputError(f"{printable(entry.shown)} {error}") from None
            self._skipped[str(error)].append(entry.shown)


def _without_secrets(text: str, notices: tuple[str, ...]) -> tuple[str, tuple[str, ...]]:
    text = scrub(text)
    if (at := text.find(SCRUBBED)) < 0:
        return text, notices
    line = text.count("\n", 0, at) + 1
    notice = f"What looks like a key or a password was removed, first at line {line:,}."
    return text, tuple(dict.fromkeys((*notices, notice)))


def _content(entry: _Entry) -> bytes:
    if entry.path is None:
        return entry.data or b""
    with open_file(entry.path) as file:
        return load(file, entry.name)[1]


def _notice(reason: str, names: list[str]) -> str:
    listed = ", ".join(map(printable, names[:_NAMES_IN_A_NOTICE]))
    if (more := len(names) - _NAMES_IN_A_NOTICE) > 0:
        listed += f" and {more:,} more"
    return f"Skipped {listed}: {'each' if len(names) > 1 else 'it'} {reason}"


def _unique_names(entries: list[_Entry], root: Folder | None) -> list[str]:
    """Namesakes are told apart by the folder that holds them, or failing that by a number."""
    counts = Counter(entry.name.casefold() for entry in entries)
    names: dict[str, str] = {}
    for entry in entries:
        name = entry.name
        if counts[name.casefold()] > 1 and entry.path:
            parts = Path(os.path.normpath(entry.path.absolute())).parts
            above = len(root.root.parts) - 1 if root else 1
            name = "/".join(parts[above:][-name.count("/") - 2 :])
        unique = name = printable(name) or "document"
        number = 1
        while unique.casefold() in names:
            unique = f"{name} ({(number := number + 1)})"
        names[unique.casefold()] = unique
    return list(names.values())
