"""The formats that Moot reads, and how a file's first bytes and its name tell them apart.

A format is a row of `FORMATS`, and a module of that name with `read(data) -> (text, notices)`.
The modules of the zipped formats are in `office`.
"""

import re
from pathlib import PurePath
from typing import NamedTuple

from runtime.documents.decoding import check_not_binary
from runtime.documents.errors import Unreadable


class Format(NamedTuple):
    label: str
    suffixes: tuple[str, ...]
    """The usual one comes first."""
    folder: bytes = b""
    """Of a format that is a zip archive, the folder that holds its parts."""
    source: bool = False
    """In a project it is source code, which tools show as it is written."""


FORMATS = {
    "html": Format("HTML", (".html", ".htm", ".xhtml"), source=True),
    "pdf": Format("PDF", (".pdf",)),
    "docx": Format("DOCX", (".docx", ".docm", ".dotx"), folder=b"word/"),
    "xlsx": Format("XLSX", (".xlsx", ".xlsm", ".xltx"), folder=b"xl/"),
    "pptx": Format("PPTX", (".pptx", ".pptm", ".ppsx", ".potx"), folder=b"ppt/"),
    "mail": Format("EML, MHTML", (".eml", ".mhtml", ".mht")),
    "notebook": Format("IPYNB", (".ipynb",), source=True),
}
LABELS = ", ".join(row.label for row in FORMATS.values())

_BY_SUFFIX = {suffix: kind for kind, row in FORMATS.items() for suffix in row.suffixes}
_SAVE_AS = {
    **dict.fromkeys((".doc", ".odt"), "DOCX"),
    **dict.fromkeys((".xls", ".xlsb", ".ods", ".numbers"), "XLSX"),
    **dict.fromkeys((".ppt", ".pps", ".odp", ".key"), "PPTX"),
    ".msg": "EML",
}
_ZIP = b"PK\x03\x04"
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
"""Starts a .doc or .xls file, and also any Office file that has a password."""
_PATCH = re.compile(r"^(?:diff --git |--- .*\n\+\+\+ .*\n@@ )", re.MULTILINE)
_PAGE = re.compile(rb"(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?\s*<(?:!doctype html|html[\s>])", re.I)
_MIME = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:[\w-]+:.*\n(?:[ \t].*\n)*+)*?MIME-Version:", re.I)
# These pass for text, but a model would be given their markup or base64 instead of their words.
_ENCODED = re.compile(rb"\{\\rtf|%!PS")


def is_zipped(kind: str) -> bool:
    return kind != "text" and bool(FORMATS[kind].folder)


def is_source(kind: str) -> bool:
    """Whether a project's file of this kind is decoded, rather than given to a reader."""
    return kind == "text" or FORMATS[kind].source


def identify(name: str, head: bytes) -> str:
    """A key of `FORMATS`, or "text"."""
    suffix = PurePath(name).suffix.lower()
    named = _BY_SUFFIX.get(suffix, "text")
    if not head:
        raise Unreadable("is empty.")
    if head.startswith(b"%PDF-") or (named == "pdf" and b"%PDF-" in head[:1024]):
        return "pdf"
    if head.startswith(_ZIP) and (kind := named if is_zipped(named) else _by_folder(head)):
        return kind
    if head.startswith((_ZIP, _OLD_OFFICE)) and suffix in _SAVE_AS:
        raise Unreadable(f"is in an unsupported format. Save it as {_SAVE_AS[suffix]}.")
    if head.startswith(_OLD_OFFICE):
        raise Unreadable(
            "is encrypted, or in an old Office format. "
            "Save it in a current format or as PDF, without a password."
        )
    if named == "pdf" or is_zipped(named):
        raise Unreadable(
            f"is damaged, or not really a {suffix[1:].upper()} file. Download or export it again."
        )
    if _ENCODED.match(head):
        raise Unreadable("is in an unsupported format. Export it as DOCX, PDF or text.")
    check_not_binary(head)
    # Web applications export pages under Office's extensions.
    if suffix not in ("", ".doc", ".xls"):
        return named
    if _PAGE.match(head[:1024].replace(b"\0", b"")):
        return "html"
    return "mail" if _MIME.match(head) else "text"


def _by_folder(head: bytes) -> str | None:
    """In a zip archive, each part's name comes 26 bytes after the signature."""
    kinds = {row.folder: kind for kind, row in FORMATS.items() if row.folder}
    found = re.search(rb"%b.{26}(%b)" % (_ZIP, b"|".join(kinds)), head, re.DOTALL)
    return kinds[found[1]] if found else None


def is_patch(name: str, text: str) -> bool:
    """Prose that only quotes a diff is not one."""
    if name.lower().endswith((".md", ".rst", ".html")):
        return False
    return bool(_PATCH.search(text))
