"""Telling a file's format from its first bytes and its name."""

import re
from pathlib import PurePath
from typing import Literal

from runtime.documents.decoding import check_not_binary
from runtime.documents.errors import Unreadable

Format = Literal["text", "html", "pdf", "docx"]

_ZIP = b"PK\x03\x04"
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
"""Starts a .doc or .xls file, and also any Office file that has a password."""
_PAGE = re.compile(rb"(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?\s*<(?:!doctype html|html[\s>])", re.I)
# These pass for text, but a model would be given their markup or base64 instead of their words.
_ENCODED = re.compile(rb"\{\\rtf|%!PS")
_ENCODED_SUFFIXES = (".mht", ".mhtml")


def identify(name: str, head: bytes) -> Format:
    suffix = PurePath(name).suffix.lower()
    if not head:
        raise Unreadable("is empty.")
    if head.startswith(b"%PDF-") or (suffix == ".pdf" and b"%PDF-" in head[:1024]):
        return "pdf"
    if head.startswith(_ZIP) and (suffix in (".docx", ".docm", ".dotx") or b"word/" in head):
        return "docx"
    if head.startswith(_OLD_OFFICE):
        raise Unreadable(
            "is encrypted, or in an old Office format. Save it as DOCX or PDF without a password."
        )
    if suffix in (".pdf", ".docx"):
        raise Unreadable(
            f"is damaged, or not really a {suffix[1:].upper()} file. Download or export it again."
        )
    if _ENCODED.match(head) or suffix in _ENCODED_SUFFIXES:
        raise Unreadable("is in an unsupported format. Export it as DOCX, PDF or text.")
    check_not_binary(head)
    if suffix in (".html", ".htm", ".xhtml"):
        return "html"
    # Web applications export pages under Office's extensions.
    is_page = suffix in ("", ".doc", ".xls") and _PAGE.match(head[:1024].replace(b"\0", b""))
    return "html" if is_page else "text"
