"""Fonts such as Wingdings, which keep signs at the codes of letters, or 0xF000 above them."""

from mammoth.docx.dingbats import dingbats  # type: ignore[import-untyped]

from runtime.documents import notation

# Unicode's exact forms of these are so rare that a model may not know them.
_COMMON = (
    dict(zip("🗶🡨🡪🡩🡫🡸🡺🡹🡻⮚⚫◼", "✗←→↑↓←→↑↓➢●■", strict=True))
    | dict.fromkeys("🗹🗷⌧☑☒⮽🗵", notation.box(True))
    | dict.fromkeys("🞎🞏🞐❑❒☐", notation.box(False))
)
SIGNS: dict[str, dict[str, str]] = {}
"""By font, the sign at each letter."""
for (_font, _code), _sign in dingbats.items():
    SIGNS.setdefault(_font, {})[chr(_code)] = _COMMON.get(chr(_sign), chr(_sign))


def in_font(text: str, font: str, symbol_font: str = "") -> str:
    """`text` as it shows. A slide may name a `symbol_font` for the codes from 0xF000 alone."""

    def shown(character: str) -> str:
        page, code = divmod(ord(character), 256)
        signs = SIGNS.get(symbol_font or font if page else font)
        if signs is None or page not in (0, 0xF0) or character.isspace():
            return character
        return signs.get(chr(code), "\ufffd")

    return "".join(map(shown, text)) if font in SIGNS or symbol_font in SIGNS else text
