"""What is attached to a PDF page, rather than drawn on it: fields, comments, strikes and tags."""

from collections.abc import Iterator
from ctypes import c_ushort
from typing import Any

from pypdfium2 import PdfPage, raw  # type: ignore[import-untyped]

from runtime.documents import notation
from runtime.documents.pdf.drawing import Box
from runtime.documents.pdf.layout import Word

_UNREAD = {
    raw.FPDF_ANNOT_INK: "figures",
    raw.FPDF_ANNOT_STAMP: "figures",
    raw.FPDF_ANNOT_FILEATTACHMENT: "attached",
}
_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW


class Annotations:
    def __init__(self, page: PdfPage) -> None:
        self.fields: list[tuple[Box, str, str]] = []
        self.comments: list[str] = []
        self.strikes: list[Box] = []
        self.faults: list[str] = []
        for at in range(raw.FPDFPage_GetAnnotCount(page)):
            note = raw.FPDFPage_GetAnnot(page, at)
            if not raw.FPDFAnnot_GetFlags(note) & _UNSEEN:
                self._add(note, page.formenv)
            raw.FPDFPage_CloseAnnot(note)

    def _add(self, note: Any, form: Any) -> None:
        kind = raw.FPDFAnnot_GetSubtype(note)
        raw.FPDFAnnot_GetRect(note, rect := raw.FS_RECTF())
        box = _around((rect.left, rect.right), (rect.bottom, rect.top))
        comment = _string(raw.FPDFAnnot_GetStringValue, note, b"Contents")
        if kind == raw.FPDF_ANNOT_WIDGET:
            self.fields.append((box, *_field(note, form)))
        elif comment and kind not in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP):
            self.comments.append(f"[comment: {comment}]")
        if kind == raw.FPDF_ANNOT_STRIKEOUT:
            self.strikes += list(_quads(note)) or [box]
        if kind in _UNREAD:
            self.faults.append(_UNREAD[kind])


def place_field(words: list[Word], box: Box, name: str, value: str) -> str:
    """Put a field among the words of its line. With none there, give a line for it."""
    if not value:
        return ""
    left, bottom, right, top = box
    named = f"[field {name}: {value}]"
    line = [at for at, word in enumerate(words) if bottom < word.baseline + word.size / 3 < top]
    if not line:
        return named
    at = min(line, key=lambda at: max(words[at].left - right, left - words[at].right))
    near, text = words[at], value if value in map(notation.box, (True, False)) else named
    before = near.left > left
    at += not before
    while 0 < at < len(words) and not words[at].spaced:  # Not within a word.
        at += -1 if before else 1
    words.insert(at, Word(text, left, right, near.baseline, near.size))
    return ""


def tagged_cells(page: PdfPage) -> dict[int, bytes]:
    """The table cell of each marked part of the page, where the file says which it is."""
    cells: dict[int, bytes] = {}
    tree = raw.FPDF_StructTree_GetForPage(page)
    roots = range(raw.FPDF_StructTree_CountChildren(tree))
    pending = [(raw.FPDF_StructTree_GetChildAtIndex(tree, at), b"") for at in roots]
    while pending:
        element, cell = pending.pop()
        if _string(raw.FPDF_StructElement_GetType, element) in ("TD", "TH"):
            cell = bytes(element)
        for at in range(raw.FPDF_StructElement_CountChildren(element)):
            if child := raw.FPDF_StructElement_GetChildAtIndex(element, at):
                pending.append((child, cell))
            elif (mark := raw.FPDF_StructElement_GetChildMarkedContentID(element, at)) >= 0:
                cells[mark] = cell
    raw.FPDF_StructTree_Close(tree)
    return cells


def _field(note: Any, form: Any) -> tuple[str, str]:
    """The field's name and value. Pages copied from a form lose its list of fields."""
    name, value, state = (
        _string(raw.FPDFAnnot_GetStringValue, note, key) for key in (b"T", b"V", b"AS")
    )
    kind = raw.FPDFAnnot_GetFormFieldType(form, note)
    name = name or _string(raw.FPDFAnnot_GetFormFieldName, form, note)
    if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON) or state:
        return name, notation.box((state or value) not in ("", "Off"))
    value = _string(raw.FPDFAnnot_GetFormFieldValue, form, note) or value
    chosen = [
        _string(raw.FPDFAnnot_GetOptionLabel, form, note, at)
        for at in range(raw.FPDFAnnot_GetOptionCount(form, note))
        if raw.FPDFAnnot_IsOptionSelected(form, note, at)
    ]
    return name, ", ".join(chosen) or value


def _quads(note: Any) -> Iterator[Box]:
    for at in range(raw.FPDFAnnot_CountAttachmentPoints(note)):
        raw.FPDFAnnot_GetAttachmentPoints(note, at, quad := raw.FS_QUADPOINTSF())
        yield _around((quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4))


def _around(xs: tuple[float, ...], ys: tuple[float, ...]) -> Box:
    return min(xs), min(ys), max(xs), max(ys)


def _string(get: Any, *arguments: Any) -> str:
    size = get(*arguments, None, 0)
    get(*arguments, buffer := (c_ushort * (size // 2))(), size)
    return " ".join(bytes(buffer)[:-2].decode("utf-16-le", "replace").split())
