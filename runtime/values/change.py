"""A change to code, as a brief holds it. Its diff is among the brief's documents, in parts."""

from msgspec import Struct

BASE_FOLDER = ".moot-base"
"""In the checkout that seats read: the project as it was before the change."""


class ChangedFile(Struct, frozen=True, omit_defaults=True):
    path: str
    status: str
    """Such as `added`, `modified`, `deleted` or `renamed from old.py`."""
    parts: tuple[str, ...] = ()
    """The documents that show it."""
    skipped: str = ""
    """Why none does."""


class Change(Struct, frozen=True, omit_defaults=True):
    """`base` and `revision` are git's ids of two trees. A patch alone has neither."""

    title: str
    files: tuple[ChangedFile, ...]
    base: str = ""
    revision: str = ""
