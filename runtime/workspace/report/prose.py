"""Markdown as HTML that is safe to insert: no raw HTML, no images, and links only to the web."""

import re
from collections.abc import Sequence
from html import escape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

_HEADING_TAG = re.compile(r"<(/?)h([1-6])>")
_WEB = re.compile(r"https?://|mailto:", re.I)
_SCHEME = re.compile(r"[^/?#]*:|//")


class _Markdown(MarkdownIt):
    def __init__(self) -> None:
        super().__init__("commonmark", {"html": False})
        self.enable(["table", "strikethrough"])
        self.disable("reference")  # Its definition would vanish from the page.
        self.add_render_rule("link_open", _link)
        self.add_render_rule("image", _image)
        self.add_render_rule("th_open", _cell)
        self.add_render_rule("td_open", _cell)
        self.render("*Compiles* the rules now, before threads share them.")

    def validateLink(self, url: str) -> bool:
        return bool(_WEB.match(url) or not _SCHEME.match(url))


def _link(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
    """A relative link leads nowhere once the page is shared, so it only names its target."""
    url = escape(str(tokens[index].attrs["href"]))
    if not _WEB.match(url):
        return f'<a title="{url}">'
    return f'<a href="{url}" title="{url}" target="_blank" rel="noopener noreferrer">'


def _image(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
    return escape(f"![{tokens[index].content}]({tokens[index].attrs['src']})")


def _cell(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
    """The content security policy forbids the `style` attribute that the parser would write."""
    side = str(tokens[index].attrs.get("style", "")).partition(":")[2]
    return f'<{tokens[index].tag} class="{side}">' if side else f"<{tokens[index].tag}>"


_MARKDOWN = _Markdown()


def to_html(text: str) -> str:
    """Headings begin at the third level, below the page's own."""
    html = _MARKDOWN.render(text)
    return _HEADING_TAG.sub(lambda tag: f"<{tag[1]}h{min(int(tag[2]) + 2, 6)}>", html)
