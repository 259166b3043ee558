"""Other people's text inside a Markdown file. It keeps its emphasis, lists, links and code, but
brings no HTML or image, and leaves no code block open.

Only a real parser can say what a forge will take for code. It is loaded when a text needs it.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from runtime.text.markdown import fences
from runtime.values.text import wellformed

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

# Lone surrogates, which no recorded text can hold, stand in for a template's own markup.
_OWN = {"<": "\udc3c", "![": "\udc21"}
_ACTIVE = re.compile(r"<(?=[A-Za-z/!?])|(?<=!)\[")
_INLINE = re.compile(
    r"\\."
    r"|<https?://[^\s<>`]*>"
    r"|(?<!`)(?P<ticks>`++)(?:.+?(?<!`)(?P=ticks)(?!`))?"
    rf"|(?P<active>{_ACTIVE.pattern})",
    re.S,
)
_FENCE = re.compile(r"[ \t]*(?:(?:[-*+]|\d+[.)]) +)?(?:```|~~~)")
_CONTROL = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f]")
_CELL_EDGE = re.compile(r"(?<!\\)(\|)")


@cache
def _blocks() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable("table").disable("inline")


def _parse(text: str) -> "list[Token]":
    # A lone carriage return ends no line: the file will show it as U+FFFD.
    return _blocks().parse(re.sub(r"\r(?!\n)", "\ufffd", text))


def shielded(source: str) -> str:
    """A template's own text, such that `as_text` leaves its markup alone."""
    for markup, stand_in in _OWN.items():
        source = source.replace(markup, stand_in)
    return source


def closed(text: str, *, starts_line: bool = True, ends_line: bool = True) -> str:
    """`text` such that what follows it is not in a code block that it opened.

    A fence counts only on a line of its own, so it is parted from whatever would share that line.
    """
    if "```" not in text and "~~~" not in text:
        return text
    if "\n" not in text:
        return "\\" + text.lstrip() if _open_fence(text) else text
    text = _aligned(text)
    if fence := _open_fence(text):
        text += f"\n{fence}"
    before = "" if starts_line or not _FENCE.match(text) else "\n"
    after = "" if ends_line or not _FENCE.match(text.rpartition("\n")[2]) else "\n"
    return before + text + after


def _open_fence(text: str) -> str:
    last = _parse(f"{text}\n\nwhat follows")[-1]
    return last.markup if last.type == "fence" else ""


def _aligned(text: str) -> str:
    """Indent each code block as far as its opening fence.

    Code that stands left of its list item ends the item, and its closing fence then opens a block.
    """
    parts: list[str] = []
    done = 0
    for start, end, missing in fences(text):
        opening, *body = text[start:end].split("\n")
        indent = " " * len(re.split("[`~]", opening)[0])
        astray = any(each.strip() and not each.startswith((indent, "\t")) for each in body)
        # Far enough in, and outside any list, a fence is itself indented code.
        if astray and _parse(text[done:start] + opening)[-1].type != "code_block":
            closing = missing or indent + body.pop().lstrip()
            parts += text[done:start], "\n".join([opening, *(indent + b for b in body), closing])
        else:
            parts.append(text[done:end])
        done = end
    return "".join(parts) + text[done:]


def unshielded(document: str) -> str:
    for markup, stand_in in _OWN.items():
        document = document.replace(stand_in, markup)
    return document


def as_text(document: str) -> str:
    """Escape each tag and image that is neither in code nor `shielded`."""
    return unshielded(_outside_code(document, _escaped) if _ACTIVE.search(document) else document)


def printable(text: str) -> str:
    """Without what would drive the terminal of someone who prints the file."""
    return _CONTROL.sub("\ufffd", wellformed(text).replace("\r\n", "\n"))


def unescaped(document: str) -> str:
    """For a terminal, where a tag is only text, and the backslash before it would be noise."""
    return _outside_code(document, _unescaped) if "\\" in document else document


def _outside_code(document: str, change: Callable[[re.Match[str]], str]) -> str:
    lines = document.split("\n")
    for token in _parse(document):
        if token.map and token.type in ("paragraph_open", "heading_open", "tr_open"):
            span = slice(*token.map)
            text = "\n".join(lines[span])
            # A code span does not reach from one cell into the next.
            parts = _CELL_EDGE.split(text) if token.type == "tr_open" else [text]
            lines[span] = "".join(_INLINE.sub(change, part) for part in parts).split("\n")
    return "\n".join(lines)


def _escaped(found: re.Match[str]) -> str:
    return f"\\{found[0]}" if found["active"] else found[0]


def _unescaped(found: re.Match[str]) -> str:
    image = found[0] == "\\[" and found.string.endswith("!", 0, found.start())
    return found[0][1:] if image or found[0] == "\\<" else found[0]
