"""Why one file yields no text. Each message is worded to follow the file's name."""


class Unreadable(Exception):
    """The file is empty, damaged or not for reading. A folder goes on without it."""


class OverLimit(Unreadable):
    """The file passes a limit, which stops the reading of a folder too."""
