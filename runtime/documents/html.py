"""HTML to Markdown in one pass.

Converters that build a tree need many times a page's size in memory, shift the columns under a
merged cell, and read 10<sup>6</sup> as 106.
"""

import re
from dataclasses import dataclass, field
from html.parser import HTMLParser

from runtime.documents import limits
from runtime.documents.decoding import decode_or_guess
from runtime.documents.errors import Unreadable

_CHARSET = re.compile(rb"""(?:charset|encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE)
_SPACE = re.compile(r"[ \t\n\f\r]+")
_DROPPED = {"script", "style", "nav", "template", "svg", "iframe", "select", "annotation-xml"}
_PICTURES = {"img", "svg", "canvas", "iframe", "video", "object", "embed"}
_VOID = {"br", "embed", "hr", "img", "input", "link", "meta"}
_BLOCKS = {
    *("address", "article", "aside", "blockquote", "body", "caption", "details", "div", "dl"),
    *("fieldset", "figcaption", "figure", "footer", "form", "header", "hr", "main", "p"),
    *("section", "summary", "title"),
}
_MARKS = {
    **dict.fromkeys(("del", "s", "strike"), ("~~", "~~")),
    "sup": ("^(", ")"),
    "sub": ("_(", ")"),
    "code": ("`", "`"),
    "q": ("“", "”"),
    "rt": ("(", ")"),
    "annotation": (" (", ")"),
    **{f"m{name}": (f"{name}(", ")") for name in ("frac", "root", "sqrt", "sub", "subsup", "sup")},
}

_Attributes = dict[str, str]


def read(data: bytes) -> tuple[str, tuple[str, ...]]:
    declared = _CHARSET.search(data[:4096])
    source, doubts = decode_or_guess(data, declared[1].decode() if declared else "")
    text, notices = to_markdown(source)
    if not text:
        raise Unreadable("has no text outside its scripts and navigation. Print it to PDF.")
    return text, doubts + notices


def to_markdown(source: str) -> tuple[str, tuple[str, ...]]:
    page = _Page()
    page.feed(source)
    page.close()
    while page.tables:
        page.close_table()
    notices = []
    if page.pictures:
        notices.append(f"{page.pictures} image(s) or embedded object(s) were not read.")
    if page.dropping:
        notices.append(f"A <{page.dropping}> is never closed, so all that follows it is left out.")
    return page.flow.text(), tuple(notices)


@dataclass(slots=True)
class _Flow:
    """Running text. Space, breaks and markers wait for a word, so empty elements leave no trace."""

    parts: list[str] = field(default_factory=list)
    gap: str = ""
    marker: str = ""

    def space(self, gap: str) -> None:
        self.gap = max(self.gap, gap, key=("", " ", "\n", "\n\n").index)

    def write(self, text: str) -> None:
        self.parts.append((self.gap if self.parts else "") + self.marker + text)
        self.gap = self.marker = ""

    def text(self) -> str:
        return "".join(self.parts).strip()


@dataclass(slots=True)
class _Table:
    outer: _Flow
    rows: list[list[str]] = field(default_factory=list)
    above: dict[int, tuple[int, str]] = field(default_factory=dict)
    """For a column under a merged cell: the last row that the cell covers, and its text."""
    spans: tuple[int, int] | None = None
    """The rows and columns of the cell that is open."""
    size: int = 0

    def add(self, text: str, rows: int = 1, columns: int = 1) -> None:
        """A merged cell is repeated down its rows, so that each row stands alone."""
        self.fill()
        row = self.rows[-1]
        for column in range(columns):
            cell = "" if column else text
            if rows > 1:
                self.above[len(row)] = (len(self.rows) + rows - 1, cell)
            self._put(cell)

    def fill(self, to_end: bool = False) -> None:
        row = self.rows[-1]
        self.above = {at: cell for at, cell in self.above.items() if cell[0] >= len(self.rows)}
        while len(row) in self.above or (to_end and len(row) < max(self.above, default=0)):
            self._put(self.above.get(len(row), (0, ""))[1])

    def _put(self, cell: str) -> None:
        self.rows[-1].append(cell)
        self.size += len(cell) + 1
        limits.check_text(self.size)

    def markdown(self) -> str:
        rows = [row for row in self.rows if any(row)]
        width = max(map(len, rows), default=0)
        if width < 2:  # A frame around text.
            return "\n\n".join(row[0] for row in rows)
        rows[0] += [""] * (width - len(rows[0]))
        rows.insert(1, ["---"] * width)
        return "\n".join(f"| {' | '.join(map(_one_line, row))} |" for row in rows)


def _one_line(cell: str) -> str:
    return re.sub("\n+", " <br> ", cell.replace("|", "\\|"))


def _number(attributes: _Attributes, name: str, most: int = 10**9) -> int:
    value = attributes.get(name, "").strip()
    return min(int(value), most) if value.isdecimal() and len(value) < 10 else 1


class _Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.flow = _Flow()
        self.tables: list[_Table] = []
        self.pictures = 0
        self.dropping = ""
        self._depth = 0
        self._lists: list[int | None] = []
        self._verbatim = False
        self._link = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self.dropping:
            self._depth += tag == self.dropping
            return
        attributes = {name: value or "" for name, value in attrs}
        # An empty `alt`, or `aria-hidden`, marks a picture as decoration.
        if tag in _PICTURES and attributes.get("alt") != "" and "aria-hidden" not in attributes:
            self.pictures += 1
        if tag in _DROPPED or (attributes.get("role") == "navigation" and tag not in _VOID):
            self.dropping, self._depth = tag, 1
        elif tag in ("table", "tr", "td", "th"):
            self._open_in_table(tag, attributes)
        elif tag in ("ul", "ol", "li"):
            self._open_in_list(tag, attributes)
        else:
            self._open(tag, attributes)

    def _open(self, tag: str, attributes: _Attributes) -> None:
        if tag == "pre" and not self._verbatim:
            self.flow.space("\n\n")
            self.flow.write("```\n")
            self._verbatim = True
        elif self._verbatim:
            self.handle_data("\n" if tag == "br" else "")
        elif tag in _MARKS:
            self.flow.write(_MARKS[tag][0])
        elif tag == "a":
            target = attributes.get("href", "")
            self._link = target if target.startswith(("http://", "https://")) else ""
        elif tag == "img" and (alt := attributes.get("alt", "").strip()):
            self.handle_data(f" [image: {alt}] ")
        elif tag == "input" and attributes.get("type") in ("checkbox", "radio"):
            self.handle_data("[x] " if "checked" in attributes else "[ ] ")
        else:
            self._break(tag)
            if re.fullmatch("h[1-6]", tag):
                self.flow.marker = "#" * int(tag[1]) + " "
            elif tag == "blockquote":
                self.flow.marker += "> "

    def _break(self, tag: str) -> None:
        if tag in _BLOCKS or re.fullmatch("h[1-6]", tag):
            self.flow.space("\n" if self._lists else "\n\n")
        elif tag in ("br", "dd", "dt", "li"):
            self.flow.space("\n")
        elif tag in ("button", "label", "mi", "mn", "mo"):
            self.flow.space(" ")

    def _open_in_list(self, tag: str, attributes: _Attributes) -> None:
        self.flow.space("\n" if self._lists else "\n\n")
        if tag != "li":
            self._lists.append(_number(attributes, "start") if tag == "ol" else None)
            return
        marker = "- "
        if self._lists and (number := self._lists[-1]) is not None:
            number = _number(attributes, "value") if "value" in attributes else number
            marker, self._lists[-1] = f"{number}. ", number + 1
        self.flow.marker = "   " * min(len(self._lists) - 1, 8) + marker

    def _open_in_table(self, tag: str, attributes: _Attributes) -> None:
        if tag == "table":
            self.tables.append(_Table(self.flow))
        elif self.tables:
            table = self.tables[-1]
            self._close_cell(ends_row=tag == "tr")
            if tag == "tr" or not table.rows:
                table.rows.append([])
            if tag != "tr":
                rows, columns = _number(attributes, "rowspan"), _number(attributes, "colspan", 1000)
                table.spans, self.flow = (rows, columns or 1), _Flow()

    def _close_cell(self, ends_row: bool) -> None:
        """HTML lets a page leave out the end tags of cells and rows."""
        table = self.tables[-1]
        if table.spans:
            table.add(self.flow.text(), *table.spans)
            table.spans, self.flow = None, table.outer
        if ends_row and table.rows:
            table.fill(to_end=True)

    def close_table(self) -> None:
        self._close_cell(ends_row=True)
        self.flow.space("\n\n")
        if text := self.tables.pop().markdown():
            self.flow.write(text)
        self.flow.space("\n\n")

    def handle_endtag(self, tag: str) -> None:
        if self.dropping:
            self._depth -= tag == self.dropping
            self.dropping = self.dropping if self._depth else ""
        elif tag == "table" and self.tables:
            self.close_table()
        elif tag == "pre" and self._verbatim:
            self._verbatim = False
            self.flow.write("```" if "".join(self.flow.parts[-1:]).endswith("\n") else "\n```")
            self.flow.space("\n\n")
        elif self._verbatim:
            return
        elif tag in _MARKS:
            self.flow.parts.append(_MARKS[tag][1])
        elif tag == "a":
            if self._link and not "".join(self.flow.parts[-1:]).endswith(self._link):
                self.flow.parts.append(f" <{self._link}>")
            self._link = ""
        elif tag in ("ul", "ol"):
            del self._lists[-1:]
            self.flow.space("\n" if self._lists else "\n\n")
        else:
            self._break(tag)
            if tag in ("li", "blockquote") or re.fullmatch("h[1-6]", tag):
                self.flow.marker = ""

    def handle_data(self, data: str) -> None:
        if self.dropping or not data:
            return
        if self._verbatim:
            self.flow.write(data)
            return
        text = _SPACE.sub(" ", data)
        self.flow.space(" " if text.startswith(" ") else "")
        if words := text.strip(" "):
            self.flow.write(words)
            self.flow.space(" " if text.endswith(" ") else "")
