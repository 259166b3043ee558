"""HTML to Markdown. The converter ignores CSS, forms and numbering, so we spell those out first."""

import re
from collections.abc import Callable
from functools import lru_cache

import css_inline
import html_to_markdown
from lxml import etree
from lxml.html import HtmlElement, HTMLParser, tostring

from runtime.documents import limits, notation
from runtime.documents.decoding import decode_or_guess
from runtime.documents.errors import OverLimit, Unreadable
from runtime.documents.symbols import in_font
from runtime.values.text import wellformed

_CHARSET = re.compile(rb"""(?:charset|encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE)
_WIDE_SCREEN = re.compile(r"@media[a-z ]*\(min-width:[ .\w]*\)\s*\{")
_FORMULA = re.compile("m(frac|root|sqrt|sub|sup|subsup|under|over|underover)")
_DRAWN_BOX = re.compile(r"\bcheckbox-(on|off)\b")
_BLOCKS = ("div", "h1", "h2", "h3", "h4", "h5", "h6", "p")
_CELLS = ("td", "th")
_STRUCK = ("del", "s", "strike")
_PROSE = ".//text()[not(ancestor::a or ancestor::button or ancestor::option)]"
_LIST_STYLE = "list-style(?:-type)?"
_PICTURES = ("img", "svg", "canvas", "iframe", "video", "audio", "object", "embed")
# The converter would add emphasis and titles to these, which break a quotation.
_PLAIN = {*_STRUCK, "a", "abbr", "b", "cite", "dfn", "em", "font", "i", "ins", "mark", "math"}
_PLAIN |= {"small", "span", "strong", "u", "var"}
# Unicode's noncharacters carry these through the converter unchanged.
_BACKSLASH, _BREAK, _SPACE, _NUMBER = "\ufdd0", "\ufdd1", "\ufdd2", "\ufdd3"
_OPTIONS = html_to_markdown.ConversionOptions(
    bullets="-",
    extract_metadata=False,
    preprocessing=html_to_markdown.PreprocessingOptions(enabled=False),
)


def read(data: bytes) -> tuple[str, tuple[str, ...]]:
    declared = _CHARSET.search(data[:4096])
    source, doubts = decode_or_guess(data, declared[1].decode() if declared else "")
    text, notices = to_markdown(source)
    if not text:
        raise Unreadable("has no text outside its scripts and navigation. Print it to PDF.")
    return text, doubts + notices


def to_markdown(page: str) -> tuple[str, tuple[str, ...]]:
    body = _parse(page)
    hidden = 0
    for element in list(body.iterdescendants()):
        if _is_hidden(element):
            hidden += _says_something(element)
            keeps_place = element.tag in _CELLS and _style(element, "visibility") == "hidden"
            _replace(element, "", "td" if keeps_place else "span")
    pictures = 0
    for element in list(body.iter(*_PICTURES)):
        alt = element.get("alt")
        # An empty `alt`, or `aria-hidden`, marks a picture as decoration.
        pictures += alt != "" and element.get("aria-hidden") is None
        _replace(element, f" [image: {alt}] " if alt else "")
    for element in body.xpath(".//*[@face or contains(@style, 'font-family')]"):
        element.text = element.text and in_font(element.text, _font(element))
    for element in body.iterdescendants():
        if element.tag in _STRUCK or "line-through" in _style(element, "text-decoration[-a-z]*"):
            _rewrite(element, lambda text: notation.struck(text.replace("~~", "")))
    for element in reversed(list(body.iterdescendants("*"))):
        _spell_out(element)
    counts = {"image(s) or embedded object(s) were not read": pictures}
    counts["passage(s) that are hidden or in navigation were left out"] = hidden
    return _convert(body), tuple(f"{count} {what}." for what, count in counts.items() if count)


def _parse(page: str) -> HtmlElement:
    """The page's body, with what its own style sheets say on a wide screen in each `style`."""
    page = _WIDE_SCREEN.sub("@media screen {", wellformed(page))
    page = re.sub(r"<(?:title|script|style|textarea|iframe)\b[^<>]*/>", "", page)  # From XHTML.
    page = css_inline.inline(page, load_remote_stylesheets=False, media_type="screen")
    # lxml takes no control characters.
    page = re.sub("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", " ", page)
    parser = HTMLParser(encoding="utf-8", huge_tree=True, remove_comments=True, remove_pis=True)
    root: HtmlElement = etree.fromstring(page.encode(), parser)
    if errors := parser.error_log.filter_from_fatals():  # The tree stops where they arose.
        raise MemoryError if errors[0].type_name == "ERR_NO_MEMORY" else _too_deep()
    etree.strip_elements(
        root, "script", "style", "template", "datalist", "annotation", with_tail=False
    )
    for element in root.iter("head", "body"):
        element.attrib.clear()  # A body that is hidden is only waiting for a script.
    for element in root.iter("head", "title", "body", "noscript", "summary", "legend"):
        element.tag = "div"
    return root


def _style(element: HtmlElement, name: str) -> str:
    style = element.get("style")
    return _declared(style, name) if style else ""


@lru_cache(maxsize=4096)
def _declared(style: str, name: str) -> str:
    values = re.findall(rf"(?:^|;)\s*{name}\s*:\s*([^;!]*)", style.lower())
    return str(values[-1]).strip() if values else ""


def _font(element: HtmlElement) -> str:
    fonts = _style(element, "font-family") or element.get("face", "")
    return fonts.partition(",")[0].strip("'\" ").title()


def _is_navigation(element: HtmlElement) -> bool:
    return element.tag == "nav" or element.get("role") == "navigation"


def _says_something(hidden: HtmlElement) -> bool:
    """One hidden "not" matters. Links and buttons do not, nor does the heading of a menu."""
    least = 10 if _is_navigation(hidden) else 1
    return any(len(re.findall(r"\w\S*", text)) >= least for text in hidden.xpath(_PROSE))


def _is_hidden(element: HtmlElement) -> bool:
    if _is_navigation(element):
        return True
    closed = element.tag == "dialog" and "open" not in element.attrib
    by_default = closed or element.get("hidden") not in (None, "until-found")
    display = _style(element, "display") or ("none" if by_default else "")
    tiny = not len(element) and re.fullmatch("0[a-z%]*", _style(element, "font-size"))
    return display == "none" or _style(element, "visibility") == "hidden" or bool(tiny)


def _spell_out(element: HtmlElement) -> None:
    """Put into the element's text what it shows by other means. Its children are done already."""
    tag, align, display = str(element.tag), _alignment(element), _style(element, "display")
    target = element.get("href", "")
    if (ticked := _ticked(element)) is not None:
        _prefix(element, f" {notation.box(ticked)} ")
        element.tag = "span" if tag == "div" else tag
    if _style(element, "white-space").startswith("pre") and tag != "pre":
        _rewrite(element, _freeze)
    if tag in _PLAIN and display in ("block", "flex", "grid"):
        element.tag = "div"
    if tag == "label" or display in ("inline-block", "table-cell"):
        element.tail = f" {element.tail or ''}"
    for child in element if display.endswith(("flex", "grid")) else ():
        child.tail = f" {child.tail or ''}"
    if tag == "table":
        _replace(element, _freeze(_table(element)), "p")
    elif tag == "ol":
        _number(element)
    elif tag in ("input", "select", "textarea"):
        _replace(element, element.text_content() if ticked is not None else _value(element))
    elif _FORMULA.fullmatch(tag):
        parts = (" " if tag == "msqrt" else ", ").join(part.text_content() for part in element)
        _replace(element, f"{tag[1:]}({parts or element.text})")
    elif align == "super":
        _replace(element, notation.raised(element.text_content()))
    elif align == "sub":
        _replace(element, notation.lowered(element.text_content()))
    elif target.startswith(("http://", "https://")) and element.text_content().strip() not in (
        "",
        target,
    ):
        element.tail = f" <{target}>{element.tail or ''}"


def _alignment(element: HtmlElement) -> str:
    if element.tag not in _PLAIN:
        return {"sup": "super", "sub": "sub"}.get(str(element.tag), "")
    align = _style(element, "vertical-align")
    if len(element.text_content().strip()) < 4:  # A figure, where longer text is being lined up.
        top = _style(element, "top") if _style(element, "position") == "relative" else ""
        if re.match(r"-0?\.[3-9]\d*em|-[3-9](\.\d+)?p", top):
            return "super"
    return align


def _ticked(element: HtmlElement) -> bool | None:
    """Whether a check box is ticked, be it a form's or one that an editor's export draws."""
    if element.tag == "input" and element.get("type", "").lower() in ("checkbox", "radio"):
        return "checked" in element.attrib
    if state := element.get("aria-checked") or element.get("data-checked"):
        return None if element.find(".//input") is not None else state == "true"
    if element.get("data-inline-task-id"):
        return "checked" in element.classes
    drawn = _DRAWN_BOX.search(element.get("class", ""))
    return drawn[1] == "on" if drawn else None


def _value(field: HtmlElement) -> str:
    value = field.get("value", field.text_content())
    if field.tag == "select":
        chosen = field.findall(".//option[@selected]") or field.findall(".//option")[:1]
        value = ", ".join(option.text_content() for option in chosen)
    return "" if field.get("type", "").lower() in ("hidden", "password") else f" {value} "


def _number(items: HtmlElement) -> None:
    entries = items.findall("li")
    step = -1 if "reversed" in items.attrib else 1
    number = _integer(items, "start", len(entries) if step < 0 else 1)
    for entry in entries:
        number = _integer(entry, "value", number)
        kind = _style(entry, _LIST_STYLE) or _style(items, _LIST_STYLE) or items.get("type", "")
        counted = _style(items, "counter-reset") or _style(entry, "counter-increment")
        shown = "none" not in kind or counted  # A style sheet may draw the numbers itself.
        _prefix(entry, f"{_NUMBER}{notation.numeral(number, kind)}. " if shown else _NUMBER)
        number += step
    items.tag = "ul"


def _table(table: HtmlElement) -> str:
    """A merged cell is repeated down its rows, so that each row stands alone."""
    groups = [*table.findall("thead"), *table.findall("tbody"), *table.findall("tfoot")]
    rows: list[dict[int, str]] = []
    size = 0
    for at, line in enumerate(line for group in groups for line in group.findall("tr")):
        if at == len(rows):  # A group begins, and no cell reaches past its end.
            rows += [{} for _ in line.xpath("../tr")]
        column = 0
        for cell in line.iter(*_CELLS):
            while column in rows[at]:
                column += 1
            text, width = _convert(cell), min(max(_integer(cell, "colspan", 1), 1), 1000)
            for row in rows[at : at + (_integer(cell, "rowspan", 1) or len(rows))]:
                row.update(dict.fromkeys(range(column, column + width), "") | {column: text})
                size += len(text) + width
                limits.check_text(size)
    grid = ([row.get(column, "") for column in range(max(row, default=0) + 1)] for row in rows)
    return "\n\n".join([*map(_convert, table.findall("caption")), notation.table(grid)])


def _integer(element: HtmlElement, name: str, default: int) -> int:
    value = element.get(name)
    digits = re.match(r"\s*-?\d{1,9}", value) if value else None
    return int(digits[0]) if digits else default


def _replace(element: HtmlElement, text: str, tag: str = "span") -> None:
    element.clear(keep_tail=True)
    element.tag, element.text = tag, text


def _prefix(element: HtmlElement, text: str) -> None:
    while len(element) and not (element.text or "").strip() and element[0].tag in _BLOCKS:
        element = element[0]
    element.text = text + (element.text or "")


def _rewrite(element: HtmlElement, change: Callable[[str], str]) -> None:
    for inner in element.iter():
        inner.text = inner.text and change(inner.text)
        if inner is not element:
            inner.tail = inner.tail and change(inner.tail)


def _convert(element: HtmlElement) -> str:
    if len(element):
        etree.strip_tags(element, *_PLAIN)
    if not len(element):  # As most cells are.
        return _thaw(_tidy(element.text))
    for inner in element.xpath("descendant-or-self::*[not(ancestor-or-self::pre)]"):
        inner.text, inner.tail = _tidy(inner.text), _tidy(inner.tail)
    element.tag = "div"
    page = tostring(element, encoding="unicode", with_tail=False).replace("\\", _BACKSLASH)
    result = html_to_markdown.convert(page, _OPTIONS)
    if result.warnings:
        raise _too_deep()
    # Every backslash left is the converter's escape, and a quotation would not have it.
    text = (result.content or "").replace("\\", "").replace(_BACKSLASH, "\\").replace("  \n", "\n")
    return _thaw(re.sub(f"(?:- )?{_NUMBER}", "", text))


def _freeze(text: str) -> str:
    return text.replace("\n", _BREAK).replace(" ", _SPACE)


def _thaw(text: str) -> str:
    return text.replace(_BREAK, "\n").replace(_SPACE, " ").strip()


def _tidy(text: str | None) -> str:
    """Space as a browser shows it, and one mark for struck pieces that adjoin."""
    return re.sub(r"(?<!~)~~( ?)~~(?!~)", r"\1", re.sub(r"[ \t\r\n]{2,}|[\t\r\n]", " ", text or ""))


def _too_deep() -> OverLimit:
    return OverLimit("nests its elements past the limit of 1,000 levels. Print it to PDF.")
