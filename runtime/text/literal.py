"""Someone else's text, for Markdown that is posted to a forge or printed in its CI's log."""

import re

_BREAK = "\u200b"
_SPAN = re.compile(r"(?<!`)`([^`]+)`(?!`)")
_MARKUP = re.compile(r"[\\`*\[\]<>&|~$#]|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_START = re.compile(r"^(\d*)([-+=.)])")
# A forge finds mentions, references, addresses and emoji after it has removed any backslash.
_LINKED = re.compile(r"[@#:](?=[\w/])|\bwww(?=\.)|\bGH(?=-\d)", re.IGNORECASE)
_COMMAND = re.compile(r"(?<!\S):(?=:)|#(?=#\w*\[)")


def no_commands(text: str) -> str:
    """A CI runner obeys `::name::` at the start of a line, and `##[name]` anywhere."""
    return _COMMAND.sub(rf"\g<0>{_BREAK}", text)


def literal(text: str) -> str:
    """One line that shows as it was written. Only its code spans stay Markdown."""
    pieces = _SPAN.split(no_commands(" ".join(text.split())))
    pieces[::2] = [_MARKUP.sub(r"\\\g<0>", _LINKED.sub(rf"\g<0>{_BREAK}", p)) for p in pieces[::2]]
    pieces[1::2] = [f"`{code}`" for code in pieces[1::2]]
    return _BLOCK_START.sub(r"\1\\\2", "".join(pieces))


def fenced(code: str) -> str:
    """A code block that nothing in it can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}\n{no_commands(code)}\n{fence}"
