"""Word documents, through mammoth's HTML. What it would misread is first put in simpler XML."""

import io
import re
import zipfile
from collections import Counter

import mammoth  # type: ignore[import-untyped]
from lxml import etree

from runtime.documents.errors import Unreadable
from runtime.documents.html import to_markdown
from runtime.documents.office.wordml import Element, Numbering, Settings, Styles, W, parse, settings
from runtime.documents.symbols import SIGNS, in_font

_STYLE_MAP = """
comment-reference => span
br[type='page'] => br
br[type='column'] => br
p.Title => h1:fresh
p[style-name='Source Code'] => pre:separator('\\n')
p[style-name='HTML Preformatted'] => pre:separator('\\n')
p[style-name='Code'] => pre:separator('\\n')
"""
_NOTICES = {
    ("{*}oMath",): "equation(s) were not read",
    ("{*}chart", "{*}relIds"): "chart(s) or diagram(s) were not read",
    (f"{W}altChunk",): "embedded document(s) were not read",
    (f"{W}ins", f"{W}del", f"{W}moveTo"): "tracked change(s) were read as accepted",
}
_WRAPPERS = ("fldSimple", "dir", "bdo", "ruby", "rubyBase", "bookmarkStart")
_ODD = ("gridBefore", "txbxContent", "ddList", "cr", "ptab")


def read(data: bytes) -> tuple[str, tuple[str, ...]]:
    counts: Counter[str] = Counter()
    margins = False
    simpler = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as archive, zipfile.ZipFile(simpler, "w") as copy:
        styles = Styles(parse(archive, "word/styles.xml"))
        numbering = Numbering(parse(archive, "word/numbering.xml"), styles)
        for name in archive.namelist():
            if re.fullmatch(r"word/(document|footnotes|endnotes|comments)\d*\.xml", name):
                copy.writestr(name, _simplify(parse(archive, name), styles, numbering, counts))
            elif re.fullmatch(r"word/(header|footer)\d*\.xml", name):
                margins |= _says_something(parse(archive, name))
            elif name.endswith((".xml", ".rels")):
                copy.writestr(name, archive.read(name))
    result = mammoth.convert_to_html(
        simpler,
        style_map=_STYLE_MAP,
        include_embedded_style_map=False,
        convert_image=mammoth.images.img_element(lambda image: {}),
    )
    counts["symbol(s) were not read"] = sum("w:sym" in note.message for note in result.messages)
    # Notes end in a link back to the text.
    page = re.sub(r' ?<a href="#[^"]*">↑</a>', "", result.value)
    page = re.sub(r'<ol>(?=<li id="(?:foot|end)note-)', "<h2>Notes</h2><ol>", page)
    text, lost = to_markdown(page)
    if not text:
        raise Unreadable("has only images. Run OCR on it first." if lost else "is empty.")
    notices = lost + tuple(f"{count} {what}." for what, count in counts.items() if count)
    return text, (*notices, "Page headers and footers were not read.") if margins else notices


def _says_something(margin: Element) -> bool:
    """Whether a header or footer has more than a page number. "DRAFT" alone matters."""
    text = "".join(words.text or "" for words in margin.iter(f"{W}t"))
    return not re.fullmatch(r"(?i)(?:page|of|[\W\d])*", text)


def _simplify(root: Element, styles: Styles, numbering: Numbering, counts: Counter[str]) -> bytes:
    # A drawing is often stored twice, and mammoth knows the older form. Charts stay to be counted.
    for newer in root.findall(".//{*}Fallback/../{*}Choice"):
        if newer.find(".//{*}chart") is None:
            newer.clear()
    for tags, what in _NOTICES.items():
        counts[what] += sum(1 for _ in root.iter(*tags))
    etree.strip_tags(root, "{*}AlternateContent", "{*}Choice", "{*}Fallback", "{*}oMathPara")
    etree.strip_tags(root, *(W + tag for tag in _WRAPPERS))
    for paragraph in list(root.iter(f"{W}p")):
        style = styles.named(settings(paragraph, f"{W}pPr").get("pStyle"))
        for run in list(paragraph.iter(f"{W}r")):
            if next(run.iterancestors(f"{W}p")) is paragraph:  # Not in a text box.
                own = settings(run, f"{W}rPr")
                shown = style | styles.named(own.get("rStyle")) | own
                counts["hidden passage(s) were left out"] += _format(run, shown)
        mark = (
            style | settings(paragraph, f"{W}pPr/{W}rPr") | settings(paragraph, f"{W}pPr/{W}numPr")
        )
        if "numId" in mark:
            number = "" if _on(mark, "vanish", "del", "moveFrom") else numbering.advance(mark)
            if number is not None:
                _number(paragraph, number)
    for element in list(root.iter("{*}oMath", *(W + tag for tag in _ODD))):
        _rewrite(element)
    return etree.tostring(root, encoding="utf-8")


def _on(shown: Settings, *names: str) -> bool:
    return any(shown.get(name, "0") not in ("0", "false", "off") for name in names)


def _add(parent: Element, path: str, **attributes: str) -> Element:
    """A new chain of elements at the start of `parent`, where mammoth looks first."""
    for tag in path.split("/"):
        parent.insert(0, etree.Element(W + tag))
        parent = parent[0]
    parent.attrib.update({W + name: value for name, value in attributes.items()})
    return parent


def _format(run: Element, shown: Settings) -> bool:
    """Give a run the formatting that it shows. True if that hides any text."""
    if _on(shown, "vanish"):
        hidden = bool(run.findtext(f"{W}t", "").strip())
        run.clear()
        return hidden
    for font in run.iterfind(f"{W}rPr/{W}rFonts"):
        for text in run.iterfind(f"{W}t"):
            text.text = in_font(text.text or "", font.get(f"{W}ascii", ""))
    for sign in run.iterfind(f"{W}sym"):
        if (name := sign.get(f"{W}font", "")) in SIGNS:
            sign.tag, sign.text = f"{W}t", in_font(chr(int(sign.get(f"{W}char", "0"), 16)), name)
    align = shown.get("vertAlign", "")
    # Word can also lift a figure by some half-points. Longer text is only being lined up.
    if (lift := re.fullmatch(r"(-?)([4-9]|\d\d)", shown.get("position", ""))) and not align:
        short = len(run.findtext(f"{W}t", "").strip()) < 4
        align = ("subscript" if lift[1] else "superscript") if short else ""
    if align or "strike" in shown or "dstrike" in shown:
        properties = _add(run, "rPr")
        _add(properties, "vertAlign", val=align)
        _add(properties, "strike", val="1" if _on(shown, "strike", "dstrike") else "0")
    return False


def _number(paragraph: Element, number: str) -> None:
    """Write the number as text, and take the paragraph out of mammoth's lists."""
    own = paragraph.find(f"{W}pPr")
    listing = _add(_add(paragraph, "pPr") if own is None else own, "numPr")
    _add(listing, "numId", val="0")
    _add(listing, "ilvl", val="0")
    _add(paragraph, "r/t").text = number and f"{number} "


def _rewrite(element: Element) -> None:
    tag, parent = etree.QName(element).localname, next(element.iterancestors(), element)
    if tag == "gridBefore":  # The row starts some columns in.
        row = next(parent.iterancestors())
        _add(row, "tc/tcPr/gridSpan", val=element.get(f"{W}val", "1"))
    elif tag == "txbxContent":  # mammoth finds text only in a few kinds of shape.
        _add(next(element.iterancestors(f"{W}r")), "pict").append(element)
    elif tag == "ddList":
        entries = [entry.get(f"{W}val") for entry in element.iter(f"{W}listEntry")] or [""]
        chosen = settings(element).get("result") or settings(element).get("default", "0")
        _add(next(element.iterancestors(f"{W}r")), "t").text = entries[int(chosen)]
    else:
        element.clear()
        element.tag, element.text = f"{W}t", "[equation]" if tag == "oMath" else " "
