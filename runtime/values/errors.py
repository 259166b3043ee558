"""Errors, named for who caused them. Each message says what happened and what to do next."""

from typing import Literal


class MootError(Exception):
    """A failure that is shown to the user as a message, without a traceback."""


class InputError(MootError):
    """A brief, protocol, document, option or gate answer cannot be used."""


class JournalError(MootError):
    """A journal cannot be read, locked or written."""


PauseCause = Literal["gate", "budget", "provider", "stopped", "end_of_journal"]


class Suspended(Exception):
    """The run cannot go on for now. It pauses, and resumes from its journal later."""

    def __init__(self, cause: PauseCause, message: str) -> None:
        super().__init__(message)
        self.cause: PauseCause = cause
