"""Markdown at a terminal: every character as it was written, with emphasis on top.

A renderer would hide HTML and the targets of links, and decode entities.
"""

from rich.console import Console
from rich.text import Text

from runtime.cli.terminal import inert

_STYLES = {r"(?m)^#{1,6} .*|\*\*[^*\n]+\*\*": "bold", r"(?m)^#{1,6} |\*\*": "not bold dim"}
_WIDEST = 100


def show_prose(console: Console, markdown: str, indent: int = 0) -> None:
    text = Text(inert(markdown.strip("\n")))
    for pattern, style in _STYLES.items():
        text.highlight_regex(pattern, style)
    width = max(min(console.width, _WIDEST) - indent, 1)
    lines = text.wrap(console, width) if console.is_terminal else text.split(allow_blank=True)
    for line in lines:
        line.rstrip()
        line.pad_left(indent if line else 0)
    console.print(Text("\n").join(lines), soft_wrap=True)
