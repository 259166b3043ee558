"""A document that arrives as bytes rather than as a path."""

from msgspec import Struct


class Upload(Struct, frozen=True):
    """A file's content. `name` labels it and gives its format, and is never opened as a path."""

    name: str
    data: bytes
