"""PDFs as text with page marks, and an account by page of what could not be kept."""

import re
import zlib
from collections import defaultdict

import pypdfium2 as pdfium  # type: ignore[import-untyped]

from runtime.documents import limits, notation
from runtime.documents.errors import Unreadable
from runtime.documents.pdf.page import read_page

_COMPRESSED = re.compile(rb">>\s*stream\r?\n(?=x[\x01^\x9c\xda])")
_STEP = 10_000
_NOTICES = {
    "blank": "No text on {}: blank, scanned, damaged or only a figure.",
    "damaged": "Text is missing from {}, where the file is damaged.",
    "garbled": "The text on {} is in a font that cannot be decoded, and was left out.",
    "gaps": "Some characters on {} cannot be decoded, and stand as \ufffd.",
    "hidden": "Hidden text on {} was left out.",
    "figures": "Images or figures on {} were not read.",
    "boxes": "Check boxes on {} are only drawn, so the text does not say which are ticked.",
    "attached": "Files attached to {} were not read.",
}


def read(data: bytes) -> tuple[str, tuple[str, ...]]:
    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        # For a file with no pages, the code is left over from the last file.
        locked = (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)
        if error.err_code in locked and b"/Encrypt" in data:
            raise Unreadable("is encrypted. Save a copy without the password.") from None
        raise Unreadable("is damaged: no page can be read. Download or export it again.") from None
    texts, size = [], 0
    faults: dict[str, list[int]] = defaultdict(list)
    with document:
        if document.get_formtype() == pdfium.raw.FORMTYPE_XFA_FULL:
            raise Unreadable("is an XFA form, which only Adobe Reader shows. Print it to a PDF.")
        document.init_forms()
        for number in range(1, len(document) + 1):
            try:
                text, found = read_page(document[number - 1])
            except pdfium.PdfiumError:
                text, found = "", ["damaged"]
            for fault in found:
                faults[fault].append(number)
            texts.append(f"[page {number}]\n{text}".rstrip())
            limits.check_text(size := size + len(text))
        attached = document.count_attachments()
    broken = _has_broken_stream(data)
    if not size:
        if broken or "damaged" in faults:
            raise Unreadable("is damaged: no page can be read. Download or export it again.")
        cause = "its fonts cannot be decoded" if "garbled" in faults else "it is scanned or blank"
        raise Unreadable(f"has no text: {cause}. Run OCR on it first, for example with ocrmypdf.")
    notices = [
        _NOTICES[fault].format(notation.numbered("page", numbers))
        for fault, numbers in faults.items()
    ]
    if attached:
        notices.append(_NOTICES["attached"].format("the document"))
    if broken:
        notices.append("The file is damaged, so some of its text may be missing.")
    return "\n\n".join(texts), tuple(notices)


def _has_broken_stream(data: bytes) -> bool:
    """PDFium reads a compressed stream up to its first fault, and says nothing."""
    if b"/Encrypt" in data:
        return False
    view = memoryview(data)
    for stream in _COMPRESSED.finditer(data):
        unpacker, end = zlib.decompressobj(), data.find(b"endstream", stream.end())
        try:
            for at in range(stream.end(), end, _STEP):
                unpacker.decompress(view[at : min(at + _STEP, end)])
        except zlib.error:
            return True
    return False
