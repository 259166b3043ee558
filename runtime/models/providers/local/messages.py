"""What the children that fetch and run the model tell the provider."""

from msgspec import Struct

from runtime.models.providers.local.download import Download


class Ready(Struct, frozen=True, tag=True):
    """The model is loaded."""

    trained_context: int
    parameters: int = 0
    weight_bytes: int = 0
    token_bytes: int = 0
    """The memory for each token of context. 0 when it is unknown, or there is no more to get."""


class Piece(Struct, frozen=True, tag=True):
    text: str


class Completed(Struct, frozen=True, tag=True):
    """The job is done. A reply is `cut` if it, or its prompt, ran out of room."""

    cut: bool = False
    read: int = 0
    reused: int = 0
    written: int = 0


class Failed(Struct, frozen=True, tag=True):
    cause: str


Message = Download | Ready | Piece | Completed | Failed
