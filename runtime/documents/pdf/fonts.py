"""What the characters of a PDF's fonts stand for, where PDFium cannot say, and their widths."""

import re
from ctypes import c_float, c_size_t
from typing import Any

from pypdfium2 import PdfFont, raw  # type: ignore[import-untyped]

from runtime.documents.symbols import SIGNS

# A PDF may renumber a font's glyphs, so only the signs that documents often use are trusted.
_SYMBOL = {code: SIGNS["Symbol"][code] for code in "·£³±¹»´®°-abdlmpsDS"}
_WINGDINGS = {code: SIGNS["Wingdings"][code] for code in "§nlvØüûà\x9fxýþopqr¨"}
_SIGNS = {
    "CMSY": {"0": "′", "6": "\u0338", "7": "", "h": "⟨", "i": "⟩", "k": "∥"},
    "CMEX": dict(zip("PXQYRZS[T\\p", "∑∑∏∏∫∫⋃⋃⋂⋂√", strict=True)),
    "Symbol(MT)?$": _SYMBOL,
    "Wingdings(-Regular)?$": _WINGDINGS,
    # LibreOffice draws both of those in this font, so only the usual bullets and ticks are sure.
    "OpenSymbol": {"·": "•"} | {code: _WINGDINGS[code] for code in "§Øûüýþ"},
}


class Font:
    def __init__(self, handle: Any) -> None:
        self._handle, self._widths = handle, dict[str, float]()
        name = PdfFont(handle).get_base_name().rpartition("+")[2]
        self.signs = next((signs for key, signs in _SIGNS.items() if re.match(key, name)), {})
        raw.FPDFFont_GetFontData(handle, None, 0, size := c_size_t())
        self.is_drawn = not size.value
        """A Type 3 font, as from matplotlib or dvips: it has no map, but its codes are ASCII."""
        self.is_present = bool(raw.FPDFFont_GetIsEmbedded(handle))
        self.has_gaps = False

    def width(self, text: str) -> float:
        """In ems."""
        for character in set(text) - self._widths.keys():
            raw.FPDFFont_GetGlyphWidth(self._handle, ord(character), 1, width := c_float())
            self._widths[character] = width.value
        return sum(map(self._widths.__getitem__, text))

    def decode(self, character: str, mapped: bool) -> str:
        """PDFium gives the bare code of a glyph that has no map, which may look like a letter."""
        code = ord(character)
        if not mapped or code >> 8 == 0xF0 or self.signs is _WINGDINGS:
            character = self.signs.get(chr(code % 0xF000), character if mapped else "\ufffd")
        return character
