"""Markdown as HTML that is safe to insert: no raw HTML, no images, and links only to the web.

The parser would cost more than the rest of a debate together, so the blocks that models mostly
write take a short cut to the same HTML. Whatever leaves room for doubt goes to the parser.
"""

import re
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_MARKER = r"(?:[-*+]|\d+[.)])(?:\s|\Z)"
_LINE = rf"(?!{_MARKER})(?:[^\s#>|=+*_`~:-]|\*\*?[^\s*]|`[^`\n])[^\n]*+(?<!\s)\n"
_BREAK = rf"\n(?!{_MARKER})(?=\S)"
"""After a line's end: a blank line, then one that no open list or quotation can take."""

_BLOCK = re.compile(
    rf"(?P<marks>#{{1,6}}) (?P<heading>[^\s#][^\n#]*+)(?<!\s)\n"
    rf"|(?P<paragraph>(?:{_LINE})++)(?=\n|\Z|#{{1,6}} |- \S)"
    rf"|(?P<bullets>(?=-)(?:(?:  )*+- {_LINE})++|(?:\* {_LINE})++)(?={_BREAK}|\Z)"
    rf"|(?P<numbers>(?=1\.)(?:[0-9]{{1,3}}\. {_LINE})++)(?={_BREAK}|\Z)"
    rf"|> (?P<quotation>{_LINE})(?=\n|\Z)"
    r"|\n"
)
_BOUNDARY = re.compile(rf"\n{_BREAK}")
# A pattern that begins with a literal is searched for many times faster, so these look behind.
_EMPHASIS = re.compile(r"\*(?<![^ \n(]\*)(\*?)([^\s*`_][^*`\n]*+)(?<![\s_])\1\*(?![^ \n.,:;)?!])")
_CODE = re.compile(r"`(?<![^ \n(]`)([^\s*`][^*`\n]*+)(?<!\s)`(?!`)")
_SYNTAX = {
    mark: re.compile(re.escape(mark) + rest)
    for mark, rest in {
        "\\": "",
        "|": "",
        "<": r"\S",
        "&": r"#?\w+;",
        "~": "~",
        "]": r"\(",
        "_": r"(?:(?<![a-zA-Z0-9]_)|(?![a-zA-Z0-9]))",
    }.items()
}
_HEADING_TAG = re.compile(r"<(/?)h([1-6])>")
_WEB = re.compile(r"https?://|mailto:", re.I)
_SCHEME = re.compile(r"[^/?#]*:|//")


def to_html(text: str) -> str:
    """Headings begin at the third level, below the page's own."""
    html = _blocks(text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd"))
    return _HEADING_TAG.sub(lambda tag: f"<{tag[1]}h{min(int(tag[2]) + 2, 6)}>", html)


def parsed(text: str) -> str:
    return str(_parser().render(text))


def _blocks(text: str) -> str:
    text = text.rstrip("\n") + "\n"
    parts, at = [], 0
    while at < len(text):
        if (block := _BLOCK.match(text, at)) and (html := _simple(block)) is not None:
            end = block.end()
        else:
            end = found.end() if (found := _BOUNDARY.search(text, at)) else len(text)
            if "```" in text[at:end] or "~~~" in text[at:end]:
                end = len(text)  # Only the parser knows where a fence closes.
            html = parsed(text[at:end])
        parts.append(html)
        at = end
    return "".join(parts)


def _simple(block: re.Match[str]) -> str | None:
    if not (kind := block.lastgroup):
        return ""
    body = block[kind].removesuffix("\n")
    if kind in ("bullets", "numbers"):
        return _list("ul" if kind == "bullets" else "ol", body.split("\n"))
    if (html := _inline(body)) is None:
        return None
    if kind == "quotation":
        return f"<blockquote>\n<p>{html}</p>\n</blockquote>\n"
    tag = f"h{len(block['marks'])}" if kind == "heading" else "p"
    return f"<{tag}>{html}</{tag}>\n"


def _list(tag: str, lines: list[str]) -> str | None:
    """A tight list of one-line items, each nested by two spaces at most beyond the last."""
    parts: list[str] = []
    depth = -1
    for line in lines:
        item = line.lstrip(" ")
        rise = (len(line) - len(item)) // 2 - depth
        if rise > 1 or (html := _inline(item.partition(" ")[2])) is None:
            return None
        parts += (
            f"\n<{tag}>\n" if rise == 1 else "</li>\n" + f"</{tag}>\n</li>\n" * -rise,
            "<li>",
            html,
        )
        depth += rise
    return "".join(parts)[1:] + f"</li>\n</{tag}>\n" * (depth + 1)


def _inline(text: str) -> str | None:
    """Text with plainly delimited emphasis and code, or None if it may hold any other syntax."""
    for mark, syntax in _SYNTAX.items():
        if mark in text and syntax.search(text):
            return None
    html = _escaped(text)
    if "`" in html and "`" in (html := _CODE.sub(r"<code>\1</code>", html)):
        return None
    if "*" in html:
        html = _EMPHASIS.sub(
            lambda m: f"<strong>{m[2]}</strong>" if m[1] else f"<em>{m[2]}</em>", html
        )
    return None if "*" in html else html


def _escaped(text: str) -> str:
    text = text.replace("&", "&amp;").replace("<", "&lt;")
    return text.replace(">", "&gt;").replace('"', "&quot;")


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    class Parser(MarkdownIt):
        def validateLink(self, url: str) -> bool:
            return bool(_WEB.match(url) or not _SCHEME.match(url))

    # A reference would vanish from the page, and would tie one block to another.
    parser = Parser("commonmark", {"html": False}).enable(["table", "strikethrough"])
    parser.disable("reference")
    for name, rule in (("link_open", _link), ("image", _image), ("th_open", _cell)):
        parser.add_render_rule(name, rule)
    parser.add_render_rule("td_open", _cell)
    parser.render("*Compiles* the rules now, before threads share them.")
    return parser


def _link(_: Any, tokens: Sequence["Token"], index: int, *__: Any) -> str:
    """A relative link leads nowhere once the page is shared, so it only names its target."""
    url = _escaped(str(tokens[index].attrs["href"]))
    if not _WEB.match(url):
        return f'<a title="{url}">'
    return f'<a href="{url}" title="{url}" target="_blank" rel="noopener noreferrer">'


def _image(_: Any, tokens: Sequence["Token"], index: int, *__: Any) -> str:
    return _escaped(f"![{tokens[index].content}]({tokens[index].attrs['src']})")


def _cell(_: Any, tokens: Sequence["Token"], index: int, *__: Any) -> str:
    """The content security policy forbids the `style` attribute that the parser would write."""
    side = str(tokens[index].attrs.get("style", "")).partition(":")[2]
    return f'<{tokens[index].tag} class="{side}">' if side else f"<{tokens[index].tag}>"
