"""A folder as Moot may see it: nothing outside it, and nothing hidden or ignored inside it."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from runtime.documents.decoding import decode_or_guess
from runtime.documents.errors import Unreadable

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_Rules = tuple[tuple[Path, "GitIgnoreSpec"], ...]
"""Ignore files with the folders that they govern, the one that has the last word first."""


def open_file(path: Path, *, pipe: bool = False) -> BinaryIO:
    """Open a regular file, or a pipe if `pipe`, without ever waiting for a writer to appear."""
    try:
        mode = path.stat().st_mode
        if not (stat.S_ISREG(mode) or (pipe and stat.S_ISFIFO(mode))):
            raise Unreadable("is not a regular file.")
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except (OSError, ValueError) as error:
        raise unreadable(error) from None
    os.set_blocking(descriptor, True)
    return os.fdopen(descriptor, "rb")


def unreadable(error: OSError | ValueError) -> Unreadable:
    if isinstance(error, FileNotFoundError):
        return Unreadable("does not exist. Check the path.")
    return Unreadable(f"cannot be read: {getattr(error, 'strerror', None) or error}.")


class Folder:
    """Make one for each task or run: it reads each ignore file once."""

    def __init__(self, root: Path) -> None:
        self.root = Path(os.path.realpath(root))
        self._rules: dict[Path, _Rules] = {}

    def resolve(self, name: str | Path) -> Path:
        """The real path of `name`, if both the name and what it leads to may be seen."""
        try:
            named = Path(os.path.normpath(self.root / name))
            real = Path(os.path.realpath(named))
            for path in (named, real):
                self._check(path)
            real.stat()
        except (OSError, ValueError) as error:
            raise unreadable(error) from None
        return real

    def walk(self, start: Path | None = None) -> Iterator[tuple[Path, str]]:
        """Each file in order with "", and each entry that is left out with the reason."""
        stack = [(start or self.root, "", True)]
        while stack:
            path, reason, is_folder = stack.pop()
            if reason or not is_folder:
                yield path, reason
                continue
            try:
                with os.scandir(path) as found:
                    entries = sorted(found, key=lambda entry: entry.name, reverse=True)
            except OSError as error:
                yield path, str(unreadable(error))
                continue
            stack += (self._entry(path / entry.name, entry) for entry in entries)

    def _entry(self, path: Path, entry: os.DirEntry[str]) -> tuple[Path, str, bool]:
        is_folder = entry.is_dir(follow_symlinks=False)
        reason = self._left_out(path, is_folder)
        if not reason and entry.is_symlink():
            try:
                reason = "is a link to a folder." if self.resolve(path).is_dir() else ""
            except Unreadable as error:
                reason = f"is a link to something that {error}"
        if not (reason or is_folder or entry.is_file()):
            reason = "is not a regular file."
        return path, reason, is_folder

    def _check(self, path: Path) -> None:
        if not path.is_relative_to(self.root):
            raise Unreadable("is outside the folder that may be read.")
        step = self.root
        for part in path.relative_to(self.root).parts:
            step /= part
            if reason := self._left_out(step, step.is_dir()):
                raise Unreadable(reason if step == path else f"is in a folder that {reason}")

    def _left_out(self, path: Path, is_folder: bool) -> str:
        if path.name.startswith((".", "~$")):
            return "is hidden."
        # A run's journal holds every private message, so no seat may read one.
        if is_folder and (
            path.name == "debate-workspace" or os.path.lexists(path / "journal.jsonl")
        ):
            return "is a debate workspace."
        return "is ignored by Git." if _ignored(path, is_folder, self._for(path.parent)) else ""

    def _for(self, folder: Path) -> _Rules:
        if folder not in self._rules:
            above = self._inherited() if folder == self.root else self._for(folder.parent)
            self._rules[folder] = _own_rules(folder) + above
        return self._rules[folder]

    def _inherited(self) -> _Rules:
        """The rules of the repository around the root, less those that ignore the root itself."""
        rules: _Rules = ()
        for folder in (self.root, *self.root.parents):
            if folder != self.root:
                rules += _own_rules(folder)
            if os.path.lexists(folder / ".git"):
                return tuple(rule for rule in rules if not _ignored(self.root, True, (rule,)))
        return ()


def _ignored(path: Path, is_folder: bool, rules: _Rules) -> bool:
    for folder, spec in rules:
        name = str(path)[len(str(folder)) :].lstrip("/") + ("/" if is_folder else "")
        if (verdict := spec.check_file(name).include) is not None:
            return verdict
    return False


def _own_rules(folder: Path) -> _Rules:
    lines: list[str] = []
    for name in (".git/info/exclude", ".gitignore"):
        with suppress(Unreadable), open_file(folder / name) as file:
            lines += decode_or_guess(file.read(1_000_000))[0].split("\n")
    if not lines:
        return ()
    from pathspec import GitIgnoreSpec

    valid = []
    for line in lines:
        with suppress(ValueError, re.error):  # Git, too, passes over a malformed pattern.
            GitIgnoreSpec.from_lines([line])
            valid.append(line)
    return ((folder, GitIgnoreSpec.from_lines(valid)),)
