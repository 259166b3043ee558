"""PDFs as text with page marks, and an account by page of what gave none."""

import io
import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby
from typing import TYPE_CHECKING, Any

from runtime.documents import limits
from runtime.documents.errors import OverLimit, Unreadable

if TYPE_CHECKING:
    from pypdf import PageObject

# Many fonts also keep "fi" and "fl" at two private code points.
_LIGATURES = {0xF001: "fi", 0xF002: "fl"} | {
    code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)
}
_LOST = re.compile(r"[\x00-\x08\x0e-\x1f\ufffd]")
# What a font without a map to Unicode yields.
_UNMAPPED = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd]|/(?:g|G|cid|uni)\d+")
_STROKES_IN_A_FIGURE = 40

_BLANK = "No text on {}: blank, scanned or only a figure."
_GARBLED = "The text on {} is in a font that cannot be decoded, and was left out."
_DAMAGED = "Text may be missing from {}, where the file is damaged."
_GAPS = "Some characters on {} cannot be decoded, and stand as \ufffd."
_FIGURES = "Images or figures on {} were not read."


def read(data: bytes) -> tuple[str, tuple[str, ...]]:
    from pypdf import PdfReader
    from pypdf.errors import DependencyError

    try:
        reader = PdfReader(io.BytesIO(data))
        # Many files are encrypted only to restrict printing, with an empty password.
        if reader.is_encrypted and not reader.decrypt(""):
            raise Unreadable("is encrypted. Save a copy without the password.")
        return _join(map(_read_page, reader.pages))
    except DependencyError:
        raise Unreadable("is encrypted with AES. Run: pip install cryptography") from None


def _join(pages: Iterable[tuple[str, list[str]]]) -> tuple[str, tuple[str, ...]]:
    texts, size = [], 0
    faults: dict[str, list[int]] = defaultdict(list)
    for number, (text, found) in enumerate(pages, 1):
        for fault in found:
            faults[fault].append(number)
        texts.append(text)
        limits.check_text(size := size + len(text))
    if not size:
        if _DAMAGED in faults or not texts:
            raise Unreadable("is damaged: no page can be read. Download or export it again.")
        cause = "its fonts cannot be decoded" if _GARBLED in faults else "it is scanned or blank"
        raise Unreadable(f"has no text: {cause}. Run OCR on it first, for example with ocrmypdf.")
    return (
        "\n\n".join(f"[page {number}]\n{text}".rstrip() for number, text in enumerate(texts, 1)),
        tuple(fault.format(_ranges(numbers)) for fault, numbers in faults.items()),
    )


def _read_page(page: "PageObject") -> tuple[str, list[str]]:
    from pypdf.errors import DependencyError, LimitReachedError

    text, has_figure, watch = "", False, _Watch()
    logger = logging.getLogger("pypdf")
    logger.addHandler(watch)
    try:
        text = page.extract_text(visitor_operand_before=watch.operator)
        text += _annotations(page)
        has_figure = watch.strokes >= _STROKES_IN_A_FIGURE or bool(watch.painted - _forms(page))
    except (MemoryError, DependencyError):
        raise
    except LimitReachedError:
        raise OverLimit(
            "has a page that unpacks to more than the limit for one page. Print it to a new PDF."
        ) from None
    except Exception:
        watch.damaged = True
    finally:
        logger.removeHandler(watch)
    text = text.translate(_LIGATURES)
    if sum(map(len, _UNMAPPED.findall(text))) > len(text) / 4:
        return "", [_GARBLED]
    text, lost = _LOST.subn("\ufffd", re.sub("\r\n?", "\n", text).strip())
    if not text:
        return "", [_DAMAGED if watch.damaged else _BLANK]
    found = {_DAMAGED: watch.damaged, _GAPS: lost, _FIGURES: has_figure}
    return text, [fault for fault in found if found[fault]]


def _forms(page: "PageObject") -> set[str]:
    """The names of the page's reusable parts that are not images, and so were read."""
    found: Any = page
    for key in ("/Resources", "/XObject"):
        found = found[key] if key in found else {}  # noqa: SIM401  `get` follows no references.
    return {name for name in found if found[name].get("/Subtype") == "/Form"}


def _annotations(page: "PageObject") -> str:
    """What was typed into forms and comments, which is no part of the page's own text."""
    lines = []
    for reference in page.annotations or ():
        note: Any = reference.get_object()
        if not isinstance(note, dict):
            continue
        if note.get("/Subtype") == "/Widget":
            field = note["/Parent"] if "/T" not in note and "/Parent" in note else note
            if "/V" in field and isinstance(value := field["/V"], str) and value:
                lines.append(f"\n[field {field.get('/T', '')}: {value}]")
        elif note.get("/Subtype") != "/Link" and "/Contents" in note and note["/Contents"]:
            lines.append(f"\n[comment: {note['/Contents']}]")
    return "".join(lines)


class _Watch(logging.Handler):
    """Sees what a page draws, and the faults that pypdf logs and then steps over."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.damaged = False
        self.painted: set[str] = set()
        self.strokes = 0
        self._point: list[Any] = []

    def emit(self, record: logging.LogRecord) -> None:
        about = record.getMessage().lower()
        self.damaged |= record.name == "pypdf.filters" or "xform" in about or "not defined" in about

    def operator(self, name: bytes, operands: list[Any], *_: object) -> None:
        if name in (b"Do", b"INLINE IMAGE"):
            self.painted.add(str(operands[0]) if name == b"Do" and operands else "")
        elif name in (b"c", b"v", b"y"):
            self.strokes += 1
        elif name in (b"m", b"l"):
            # Level and upright lines are the rules of a table, not a figure.
            slanted = all(a != b for a, b in zip(self._point, operands, strict=False))
            self.strokes += name == b"l" and slanted
            self._point = operands


def _ranges(numbers: list[int]) -> str:
    runs = [
        [number for _, number in run]
        for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    ]
    listed = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"pages {listed}" if len(numbers) > 1 else f"page {listed}"
