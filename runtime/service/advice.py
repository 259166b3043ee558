"""Messages for a server's clients, who have no command line."""

import re

_SENTENCE_END = re.compile(r"(?<=[.?]) (?=[A-Z`])")
_COMMAND_LINE = re.compile(r" --[a-z]|`moot ")


def without_flags(message: str) -> str:
    """The message less its advice about flags. The first sentence gives the cause, and stays."""
    cause, *advice = _SENTENCE_END.split(message)
    return " ".join([cause, *(each for each in advice if not _COMMAND_LINE.search(each))])
