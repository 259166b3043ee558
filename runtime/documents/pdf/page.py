"""The words that a reader of one PDF page sees, with its form fields and comments."""

import math
import re
import unicodedata
from collections.abc import Iterator
from contextlib import closing
from ctypes import c_double, c_uint
from typing import Any, NamedTuple

from pypdfium2 import PdfPage, raw  # type: ignore[import-untyped]

from runtime.documents import notation
from runtime.documents.pdf.drawing import PALE, Box, Drawing, meet, turned
from runtime.documents.pdf.fonts import Font
from runtime.documents.pdf.layout import Word, lay_out
from runtime.documents.pdf.markup import Annotations, place_field, tagged_cells

# Many fonts also keep "fi" and "fl" at two private code points.
_PLAIN = (
    {0xF001: "fi", 0xF002: "fl"}
    | {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
    | {ord(sign): notation.box(sign != "☐") for sign in "☐☑☒"}
)
_LOST = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd]")
_HYPHEN = "\ufffe"
"""PDFium's mark for a hyphen that ends a line."""
_LINE, _WORD, _CHARACTER = (
    re.compile(pattern)
    for pattern in (
        rf"[^ \r\n{_HYPHEN}](?:[^\r\n{_HYPHEN}]*[^ \r\n])?|{_HYPHEN}",
        r"[^ \t\xa0]+",
        r"(?s).",
    )
)


class _Style(NamedTuple):
    font: Font
    baseline: float
    size: float
    quarters: int
    unpainted: bool
    may_be_hidden: bool
    strikes: list[Box]
    walls: list[float]
    """Where upright rules cross its line."""
    cell: bytes


def read_page(page: PdfPage) -> tuple[str, list[str]]:
    """The page's text, and the kinds of thing that it lacks."""
    with closing(page):
        reader = _Reader(page)
        return reader.read(), list(reader.faults)


class _Reader:
    def __init__(self, page: PdfPage) -> None:
        self._characters = page.get_textpage()
        self._raw = self._characters.raw
        self._drawing, self._notes, self._cells = (
            Drawing(page),
            Annotations(page),
            tagged_cells(page),
        )
        self._styles: dict[bytes, _Style] = {}
        self._fonts: dict[bytes, Font] = {}
        self.faults = dict.fromkeys(self._notes.faults)

    def read(self) -> str:
        words = list(self._words())
        unplaced = [line for field in self._notes.fields if (line := place_field(words, *field))]
        text = "\n".join([lay_out(words), *unplaced, *self._notes.comments]).strip()
        # TeX strikes a sign before it draws it.
        text = re.sub("\u0338 ?(.)", lambda m: unicodedata.normalize("NFC", m[1] + "\u0338"), text)
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        text, lost = _LOST.subn("\ufffd", text.translate(_PLAIN).replace(_HYPHEN, "-"))
        if lost and sum(map(str.isalnum, text)) < lost / 4:
            self.faults["garbled"] = None
            return ""
        has_figure = self._drawing.has_figure or self._drawing.has_bars(self._has_text)
        found = {"blank": not text, "gaps": lost, "figures": text and has_figure}
        found["boxes"] = text and self._drawing.has_ticked_box
        self.faults |= {fault: None for fault in found if found[fault]}
        return text

    def _has_text(self, box: Box) -> bool:
        return bool(self._characters.get_text_bounded(*box).strip())

    def _text(self) -> str:
        """One character for each of PDFium's indices."""
        text: str = self._characters.get_text_range()
        count = self._characters.count_chars()
        if len(text) == count:
            return text
        return "".join(
            _HYPHEN
            if raw.FPDFText_IsHyphen(self._raw, at)
            else chr(raw.FPDFText_GetUnicode(self._raw, at))
            for at in range(count)
        )

    def _runs(
        self, text: str, unit: re.Pattern[str], start: int, end: int
    ) -> Iterator[tuple[int, int, _Style, Box]]:
        """Lines, or words, or characters: the longest that are alike throughout and have no gap."""
        for match in unit.finditer(text, start, end):
            first, last = match.start(), match.end() - 1
            style, box = self._style(first), self._box(first, last)
            font = style.font
            if not (font.has_gaps or font.is_drawn):
                font.has_gaps = any(self._is_unmapped(at) for at in {first, last})
            left, _, right, _ = turned(box, style.quarters)
            if unit is _CHARACTER or (
                self._style(last) is style
                and not (style.strikes or font.has_gaps or font.signs)
                and not (unit is _LINE and (style.may_be_hidden or self._notes.fields))
                and right - left < (font.width(match[0]) + 0.5) * style.size
            ):
                yield first, last + 1, style, box
            else:
                yield from self._runs(text, _WORD if unit is _LINE else _CHARACTER, *match.span())

    def _words(self) -> Iterator[Word]:
        text, last_end, last_right = self._text(), 0, math.inf
        last_cell = b""
        crossed: dict[Box, list[Word]] = {}
        for start, end, style, box in self._runs(text, _LINE, 0, len(text)):
            shown, font = text[start:end], style.font
            if self._is_hidden(shown, start, style, box):
                self.faults["hidden"] = None
                shown = ""  # It keeps its place, lest the hole be taken for a gap between columns.
            elif font.has_gaps or font.signs:
                shown = font.decode(shown, not self._is_unmapped(start))
            left, _, right, _ = turned(box, style.quarters)
            spaced = self._is_spaced(text, last_end, start, left - last_right, style.size)
            word = Word(shown, left, right, style.baseline, style.size, spaced)
            word.parted = style.cell != last_cell or (
                spaced and any(last_right < wall < left for wall in style.walls)
            )
            for strike in style.strikes:
                if strike[0] < (left + right) / 2 < strike[2]:
                    crossed.setdefault(strike, []).append(word)
            last_end, last_right, last_cell = end, right, style.cell
            yield word
        for strike, words in crossed.items():
            # A chart's grid line runs on past the label that it crosses.
            span = max(word.right for word in words) - min(word.left for word in words)
            if strike[2] - strike[0] < span + 2 * words[0].size or strike in self._notes.strikes:
                for word in words:
                    word.struck = True

    def _is_spaced(self, text: str, end: int, start: int, gap: float, size: float) -> bool:
        """PDFium guesses at spaces, wrongly at a raised figure and between spread letters."""
        if not end or (abs(gap) > 0.5 * size and (start > end or gap > 0)):
            return True
        if start == end or not all(
            raw.FPDFText_IsGenerated(self._raw, at) for at in range(end, start)
        ):
            return start > end
        if (
            end > 1
            and not text[end - 2].isspace()
            and self._style(start) is not self._style(end - 1)
        ):
            gap -= max(0, self._box(end - 1, end - 1)[0] - self._box(end - 2, end - 2)[2])
        return gap > 0.1 * size

    def _is_unmapped(self, at: int) -> bool:
        return bool(raw.FPDFText_HasUnicodeMapError(self._raw, at))

    def _box(self, first: int, last: int) -> Box:
        raw.FPDFText_GetLooseCharBox(self._raw, first, a := raw.FS_RECTF())
        raw.FPDFText_GetLooseCharBox(self._raw, last, b := raw.FS_RECTF())
        return (
            min(a.left, b.left),
            min(a.bottom, b.bottom),
            max(a.right, b.right),
            max(a.top, b.top),
        )

    def _style(self, at: int) -> _Style:
        item = raw.FPDFText_GetTextObject(self._raw, at)
        if (key := bytes(item)) not in self._styles:
            self._styles[key] = self._measure(at, item)
        return self._styles[key]

    def _measure(self, at: int, item: Any) -> _Style:
        if (key := bytes(font := raw.FPDFTextObj_GetFont(item))) not in self._fonts:
            self._fonts[key] = Font(font)
        raw.FPDFText_GetMatrix(self._raw, at, matrix := raw.FS_MATRIX())
        raw.FPDFText_GetCharOrigin(self._raw, at, x := c_double(), y := c_double())
        raw.FPDFText_GetFillColor(self._raw, at, *(colour := [c_uint() for _ in range(4)]))
        angle = math.atan2(matrix.b, matrix.a)
        quarters = round(angle / math.pi * 2) % 4
        if abs(math.sin(2 * angle)) < 0.2:  # The lines of a scan lean a little.
            angle = quarters * math.pi / 2
        baseline = y.value * math.cos(angle) - x.value * math.sin(angle)
        size = abs(raw.FPDFText_GetFontSize(self._raw, at)) * math.hypot(matrix.c, matrix.d) or 1
        low, high = baseline + 0.15 * size, baseline + 0.5 * size
        rules = self._drawing.rules_between(low, high, quarters)
        level = [box for box in rules if box[3] - box[1] < box[2] - box[0]]
        quads = [turned(quad, quarters) for quad in self._notes.strikes]
        *shades, opacity = (part.value for part in colour)
        return _Style(
            self._fonts[key],
            baseline,
            size,
            quarters,
            unpainted=raw.FPDFTextObj_GetTextRenderMode(item) == raw.FPDF_TEXTRENDERMODE_INVISIBLE,
            may_be_hidden=self._drawing.has_shapes or min(shades) > PALE or opacity < 255,
            strikes=[box for box in level if low < (box[1] + box[3]) / 2 < high]
            + [box for box in quads if box[1] < (low + high) / 2 < box[3]],
            walls=[(box[0] + box[2]) / 2 for box in rules if box[1] < baseline and high < box[3]],
            cell=self._cells.get(raw.FPDFPageObj_GetMarkedContentID(item), b""),
        )

    def _is_hidden(self, text: str, start: int, style: _Style, box: Box) -> bool:
        drawing = self._drawing
        if not meet(box, drawing.frame):
            return True
        if style.unpainted:
            return not drawing.has_image_at(box)  # Over a scan, it is the scan's OCR.
        # Without its font, text that others can see may leave no ink here.
        if not style.may_be_hidden or not (style.font.is_present or text.isascii()):
            return False
        glyphs = map(self._characters.get_charbox, range(start, start + len(text)))
        return all(drawing.is_blank(_strip(glyph, 0.08 * style.size)) for glyph in glyphs)


def _strip(glyph: Box, margin: float) -> Box:
    """An upright strip through the glyph, and a little beyond it, since an "l" is all ink."""
    middle = (glyph[0] + glyph[2]) / 2
    return middle - margin, glyph[1] - margin, middle + margin, glyph[3] + margin
