"""The project's files that a reply names, for an author who read them with tools of its own."""

import re
from itertools import islice

from runtime.documents.decoding import SAMPLE, decode_or_guess
from runtime.documents.errors import Unreadable
from runtime.documents.folder import Folder, open_file
from runtime.documents.formats import identify, is_source
from runtime.system.secrets import scrub
from runtime.values.calls import MAX_REPLY_BYTES

MAX_FILES = 20
_MAX_WORDS = 2000

# In a typed reply, a path may come straight after an escaped line break.
_WORD = re.compile(r"(?:\\[nt])?([\w./@+-]+)")


def cited_paths(folder: Folder, reply: str) -> list[str]:
    """Those that the file tools could read too, from the folder down."""
    found: dict[str, None] = {}
    words = dict.fromkeys(word.rstrip(".") for word in _WORD.findall(reply))
    for word in islice(filter(None, words), _MAX_WORDS):
        try:
            if (real := folder.resolve(word)).is_file():
                found[real.relative_to(folder.root).as_posix()] = None
        except Unreadable:
            continue
    return list(found)[:MAX_FILES]


def cited_text(folder: Folder, path: str) -> str:
    """Empty for a file that is not text."""
    try:
        with open_file(folder.resolve(path)) as file:
            data = file.read(MAX_REPLY_BYTES)
        if not is_source(identify(path, data[:SAMPLE])):
            return ""
        return scrub(decode_or_guess(data)[0])
    except (Unreadable, OSError):
        return ""
