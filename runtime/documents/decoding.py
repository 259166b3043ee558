"""Bytes to text, whichever way the user's editor saved them."""

import codecs
import re
from contextlib import suppress

from runtime.documents.errors import Unreadable

SAMPLE = 65_536
"""How many bytes of a file are enough to tell what it is."""

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CONTROL = re.compile("[\x00-\x06\x0e-\x19\x1c-\x1f]")
_HIGH = re.compile(rb"[\x80-\xff]")
_RUN = re.compile(r"[^\x00-\x7f]+")
# What other encodings look like when read as Windows-1252: whole words of accented letters,
# signs in the middle of a word, and capitals after small letters.
_NOT_WESTERN = re.compile(
    r"\ufffd|[À-ÿ]{4}|[À-ÿ][¡-©¬¯±¶¸¼-¿][À-ÿ]|[‚ƒˆ˜¤¦¨¯¸][^\W\d]"
    r"|[a-z][¡£¥±³¹¼-¿‡‰][a-z]|[a-z][ŠŒŽŸÀ-ÖØ-Þ]"
)
_BINARY = "is not text. Moot reads text of any kind, HTML, PDF and DOCX: export it as one of them."


def decode(data: bytes) -> str:
    """The text of `data`, for files that must be read exactly or not at all."""
    text, doubts = decode_or_guess(data)
    if doubts:
        raise Unreadable("is not clean UTF-8, UTF-16 or Windows-1252 text. Save it as UTF-8.")
    return text


def decode_or_guess(data: bytes, declared: str = "") -> tuple[str, tuple[str, ...]]:
    """The text, without a BOM and with `\\n` for every line ending, and any doubts about it.

    `declared` is the encoding that the file claims. It counts only if the file is not Unicode.
    """
    check_not_binary(data[:SAMPLE])
    text, doubt = _decode(data, declared)
    doubts = [doubt] if doubt else []
    # Old editors end a file with Ctrl-Z, and joining files leaves BOMs inside.
    text = text.rstrip("\x1a").replace("\ufeff", "")
    if zeros := text.count("\0"):
        doubts.append(f"{zeros:,} zero byte(s) were removed. The file may be damaged.")
        text = text.replace("\0", "")
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text, tuple(doubts)


def check_not_binary(head: bytes) -> None:
    text = head.decode(_marked(head) or "latin-1", "replace")
    if len(_CONTROL.findall(text)) > max(1, len(text) // 50):
        raise Unreadable(_BINARY)


def least_size(data: bytes) -> int:
    """A floor for the size of the text in UTF-8, found without the memory that decoding takes."""
    return len(data) - data.count(0) - min(data.count(b"\r"), data.count(b"\n")) - 4


def _marked(data: bytes) -> str | None:
    """The encoding that a BOM shows, or that zeros in every other byte do."""
    for bom, name in _BOMS:
        if data.startswith(bom):
            return name
    head = data[:SAMPLE]
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > max(10 * min(even, odd), len(head) // 25, 2):
        name = "utf-16-be" if even > odd else "utf-16-le"
        with suppress(UnicodeDecodeError):
            text = codecs.getincrementaldecoder(name)().decode(head)
            # ASCII with a few stray zeros decodes too, but as Han characters without a space.
            if not _CONTROL.search(text) and (text.isascii() or re.search("[ \n]", text)):
                return name
    return None


def _decode(data: bytes, declared: str) -> tuple[str, str]:
    encoding = _marked(data)
    with suppress(UnicodeDecodeError):
        return data.decode(encoding or "utf-8"), ""
    if encoding and encoding != "utf-8-sig":
        return _lossy(data, encoding)
    sample = _foreign_lines(data)
    escaped = sample.decode("utf-8", "surrogateescape")
    stray = len(re.findall("[\udc80-\udcff]", escaped))
    if encoding or len(re.findall("[^\0-\x7f\udc80-\udcff]", escaped)) >= stray:
        return _mixed(data)
    with suppress(LookupError, ValueError):
        # As in browsers, a claim of Latin-1 means Windows-1252.
        if codecs.lookup(declared).name != "iso8859-1" and "utf" not in declared.lower():
            return data.decode(declared), ""
    western = sample.decode("cp1252", "replace")
    if len(_NOT_WESTERN.findall(western)) * 10 <= len(_RUN.findall(western)):
        return _lossy(data, "cp1252")
    return _guessed(data, sample)


def _foreign_lines(data: bytes) -> bytes:
    """A sample that tells encodings apart, however much ASCII comes first."""
    first = _HIGH.search(data)
    at = first.start() if first else 0
    start = data.rfind(b"\n", max(0, at - 200), at) + 1 or max(0, at - 200)
    sample = data[start : start + SAMPLE]
    return sample[: sample.rfind(b"\n") + 1] or sample if len(sample) == SAMPLE else sample


def _lossy(data: bytes, encoding: str) -> tuple[str, str]:
    text = data.decode(encoding, "replace")
    lost = text.count("\ufffd")
    return text, f"{lost} damaged character(s) were replaced with \ufffd." if lost else ""


def _mixed(data: bytes) -> tuple[str, str]:
    """UTF-8 into which some Windows-1252 was pasted."""
    table = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(128, 256)}
    text = data.decode("utf-8", "surrogateescape").translate(table)
    return text, "Some bytes are not UTF-8, and were read as Windows-1252."


def _guessed(data: bytes, sample: bytes) -> tuple[str, str]:
    from charset_normalizer import from_bytes

    best = from_bytes(sample).best()
    if best is None or best.encoding.startswith("utf"):
        raise Unreadable("is in an encoding that cannot be told. Save it as UTF-8.")
    doubt = f"The encoding was guessed to be {best.encoding}. To be sure, save the file as UTF-8."
    return data.decode(best.encoding, "replace"), doubt
