"""A document that arrives as bytes rather than as a path."""

from msgspec import Struct

from runtime.values.errors import InputError


class Upload(Struct, frozen=True):
    """A file's content. `name` labels it and gives its format, and is never opened as a path."""

    name: str
    data: bytes

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and isinstance(self.data, bytes | bytearray)):
            raise InputError(
                f"The upload {self.name!r:.200} needs a str for its name and bytes for its data. "
                "Use text.encode(), or path.read_bytes().",
                field="documents",
            )
