"""Errors, named for who caused them. Each message says what happened and what to do next."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal


class MootError(Exception):
    """A failure that is shown to the user as a message, without a traceback."""


class InputError(MootError):
    """A brief, protocol, document, option or gate answer cannot be used.

    `field` names the part at fault, such as `mode` or `documents[0].path`, if it is known.
    """

    def __init__(self, *args: object, field: str = "") -> None:
        super().__init__(*args)
        self.field = field


@contextmanager
def concerning(field: str) -> Iterator[None]:
    """An `InputError` from this block is about `field`, unless it names one already."""
    try:
        yield
    except InputError as error:
        error.field = error.field or field
        raise


class JournalError(MootError):
    """A journal cannot be read, locked or written."""


PauseCause = Literal["gate", "budget", "provider", "host", "stopped", "end_of_journal"]


class Suspended(Exception):
    """The run cannot go on for now. It pauses, and resumes from its journal later."""

    def __init__(self, cause: PauseCause, message: str) -> None:
        super().__init__(message)
        self.cause: PauseCause = cause
