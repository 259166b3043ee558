"""Bytes to text, whichever way the user's editor saved them."""

import re

from runtime.documents.errors import Unreadable

SAMPLE = 65_536
"""How many bytes of a file are enough to tell what it is."""

# Chosen by measuring (docs/measurements.md). Latin-1 is absent since, as in browsers, it means
# Windows-1252. So are UTF-7 and HZ, for which plain ASCII can be mistaken.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("utf-32", "utf-32-le", "utf-32-be"),
    *("cp874", "cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"),
    *("cp1258", "iso8859-2", "iso8859-5", "iso8859-6", "iso8859-7", "iso8859-13", "iso8859-15"),
    *("cp855", "cp866", "koi8-r", "koi8-u", "mac-cyrillic", "mac-roman"),
    *("cp932", "shift_jis_2004", "euc_jis_2004", "iso2022_jp_2", "gb18030", "big5hkscs"),
    *("cp949", "iso2022_kr", "johab"),
)
_WESTERN_LEAD = 0.3
"""A few accents fit many encodings. The commonest has this lead, divided by their number."""
_DECLARED_LEAD = 0.75
"""Less than chardet gives to valid Unicode, which outranks a stale declaration."""
_ASCII = bytes(range(128))
_CONTROLS = bytes([*range(7), *range(0x0E, 0x1A), *range(0x1C, 0x20)])


def decode_or_guess(data: bytes, declared: str = "") -> tuple[str, tuple[str, ...]]:
    """The text, without a BOM and with `\\n` for every line ending, and any doubts about it.

    `declared` is the encoding that a header claims. It counts only if the data is not Unicode.
    """
    encoding = encoding_of(data, declared)
    text = data.decode(encoding, "replace")
    if _has_controls(text[:SAMPLE].encode()):
        raise Unreadable("is not text. Export it as text, PDF, DOCX, XLSX or PPTX.")
    doubts = []
    if not (encoding.startswith("utf") or text.isascii()):
        name = re.sub("^cp(?=125)", "Windows-", encoding)
        doubts.append(f"It is not Unicode, and was read as {name}. To be sure, save it as UTF-8.")
    if encoding.startswith("utf-16-") and not (text.isascii() or re.search("[ \n]", text)):
        doubts.append("It was read as UTF-16, but may be damaged text with stray zero bytes.")
    if "\ufffd" in text and (lost := len(text) - len(data.decode(encoding, "ignore"))):
        doubts.append(f"{lost:,} damaged character(s) were replaced with \ufffd.")
    if zeros := text.count("\0"):
        doubts.append(f"{zeros:,} zero byte(s) were removed. The file may be damaged.")
    # Old editors end a file with Ctrl-Z, and joining files leaves BOMs inside.
    text = text.rstrip("\x1a").replace("\ufeff", "").replace("\0", "")
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n"), tuple(doubts)


def check_not_binary(head: bytes) -> None:
    if _has_controls(head):  # So has UTF-16, until it is decoded.
        decode_or_guess(head)


def least_size(data: bytes) -> int:
    """A floor for the size of the text in UTF-8, found without the memory that decoding takes."""
    return len(data) - data.count(0) - min(data.count(b"\r"), data.count(b"\n")) - 4


def _has_controls(data: bytes) -> bool:
    return len(data) - len(data.translate(None, _CONTROLS)) > max(1, len(data) // 50)


def encoding_of(data: bytes, declared: str = "") -> str:
    from chardet import detect_all
    from chardet.registry import lookup_encoding

    known = lookup_encoding(declared)
    claimed = "cp1252" if known in (None, "iso8859-1") else str(known)
    ranking = detect_all(
        _evidence(data),
        include_encodings=(*_ENCODINGS, claimed),
        max_bytes=len(data) + 1,
        ignore_threshold=True,
        compat_names=False,
    )
    scores = {"cp1252": 0.0} | {each["encoding"] or "utf-8": each["confidence"] for each in ranking}
    if claimed in scores:
        accents = len(data.translate(None, _ASCII)) or 1
        scores[claimed] += _DECLARED_LEAD if known else _WESTERN_LEAD / accents
    likeliest = max(scores, key=scores.__getitem__)
    return "utf-8" if likeliest == "ascii" else likeliest


def _evidence(data: bytes) -> bytes:
    """`data` without ASCII that would mislead chardet, cut so that UTF-16 stays aligned."""
    # It weighs only the first 16 KB, and takes a text that starts with "BMW" for a bitmap.
    accent = None if data.isascii() else re.search(rb"[\x80-\xff]", data)
    resume = max(1024, (accent.start() - 64) // 4 * 4 if accent else 0)
    return data[2 if data[:2].isalpha() else 0 : 1024] + data[resume:]
