"""Word documents, through mammoth's HTML, which keeps tables and footnotes."""

import io
import re
import zipfile

from runtime.documents import limits
from runtime.documents.errors import Unreadable
from runtime.documents.html import to_markdown

_STYLES = """
comment-reference => span
p.Title => h1:fresh
p[style-name='Source Code'] => pre:separator('\\n')
p[style-name='HTML Preformatted'] => pre:separator('\\n')
p[style-name='Code'] => pre:separator('\\n')
"""
# What mammoth leaves out, as it shows in the document's XML.
_LEFT_OUT = {
    rb"<m:oMath[ >]": "equation(s) were not read",
    rb"<c:chart[ >]|<dgm:relIds[ >]": "chart(s) or diagram(s) were not read",
    rb"<w:altChunk[ >]": "embedded document(s) were not read",
    rb"<w:(?:ins|del) ": "tracked change(s) were read as accepted",
}


def check_size(data: bytes) -> tuple[str, tuple[str, ...]]:
    """Refuse an archive by the sizes that it declares, which zipfile never reads past."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        limits.check_file(sum(part.file_size for part in archive.infolist()), "unpacks to")
    return "", ()


def read(data: bytes) -> tuple[str, tuple[str, ...]]:
    import mammoth  # type: ignore[import-untyped]

    check_size(data)
    notices = _left_out(data)
    page = mammoth.convert_to_html(
        io.BytesIO(data),
        style_map=_STYLES,
        include_embedded_style_map=False,
        convert_image=mammoth.images.img_element(lambda image: {}),
    ).value
    if "<ol><li>" in page:
        notices += ("Numbered lists each start at 1 here, and may be numbered otherwise in Word.",)
    # Notes end in a link back to the text, and their marks are bracketed already.
    page = re.sub(r' ?<a href="#[^"]*">↑</a>', "", page)
    page = re.sub(r'<sup>(<a href="#(?:foot|end)note-[^>]*>\[\d+\]</a>)</sup>', r"\1", page)
    page = re.sub(r'<ol>(?=<li id="(?:foot|end)note-)', "<h2>Notes</h2><ol>", page)
    text, lost = to_markdown(page)
    if not text:
        cause = "has only images. Run OCR on it first." if lost else "is empty."
        raise Unreadable(cause)
    return text, lost + notices


def _left_out(data: bytes) -> tuple[str, ...]:
    found = dict.fromkeys(_LEFT_OUT, 0)
    margins = False
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for name in archive.namelist():
            if re.fullmatch(r"word/(document|footnotes|endnotes)\d*\.xml", name):
                xml = archive.read(name)
                for pattern in found:
                    found[pattern] += len(re.findall(pattern, xml))
            elif re.fullmatch(r"word/(header|footer)\d*\.xml", name):
                margins |= bool(re.search(rb"<w:t(?: [^<>]*)?>[^<]{12}", archive.read(name)))
    notices = [f"{count} {_LEFT_OUT[pattern]}." for pattern, count in found.items() if count]
    if margins:
        notices.append("Page headers and footers were not read.")
    return tuple(notices)
