"""The files that seats may read: a folder as it is, or a repository at a change's revision."""

import os
from pathlib import Path

from runtime.documents.folder import Folder
from runtime.documents.git import Git
from runtime.values.change import BASE_FOLDER, Change


class Project:
    """Its methods block, since the first of them to need a checkout makes it."""

    def __init__(self, root: Path, change: Change | None = None) -> None:
        self.root = root
        self.change = change if change and change.revision else None

    def path(self, purpose: str = "read") -> Path:
        """Commands run under another purpose, so that they cannot change what seats read."""
        return Git(self.root).checkout(self.change, purpose) if self.change else self.root

    def folder(self) -> Folder:
        return _Checkout(self.path()) if self.change else Folder(self.root)


class _Checkout(Folder):
    """It has only what git tracks, so nothing is hidden. A walk passes over the base."""

    def _left_out(self, path: Path, is_folder: bool) -> str:
        return ""

    def _entry(self, path: Path, entry: os.DirEntry[str]) -> tuple[Path, str, bool]:
        if path == self.root / BASE_FOLDER:
            return path, "is the base.", True
        return super()._entry(path, entry)
