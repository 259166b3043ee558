"""MIME files: mail, saved web pages, and the pages that wikis export as .doc."""

import codecs
import html
import re
from email import errors, message_from_bytes, policy
from email.headerregistry import HeaderRegistry, UnstructuredHeader
from email.message import EmailMessage
from typing import Any, cast

from runtime.documents import child, limits
from runtime.documents.decoding import SAMPLE, decode_or_guess
from runtime.documents.errors import OverLimit, Unreadable
from runtime.documents.formats import identify
from runtime.documents.html import to_markdown

_HEADERS = ("From", "To", "Cc", "Date", "Subject")
_BODIES = ("text/plain", "text/html")
_MESSAGES = ("message/rfc822", "message/global")
_BOMS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
# What a page needs to be drawn. Its own reader reports the images.
_RESOURCE = re.compile(r"image/|font|css|script|xml$|officetheme|x-mso|octet-stream")
_LINK = re.compile(
    r"""<link\b(?![^<>]*(?:media=["']?print|alternate))[^<>]*?\shref=["']?([^"'\s<>]+)[^<>]*>""",
    re.IGNORECASE,
)
_PADDING = re.compile(rb"(=|-Encoding: ?[\w-]+)[ \t]++(?=\r?\n)", re.IGNORECASE)
_DAMAGE = (
    errors.CloseBoundaryNotFoundDefect,
    errors.StartBoundaryNotFoundDefect,
    errors.NoBoundaryInMultipartDefect,
    errors.InvalidBase64CharactersDefect,
    errors.InvalidBase64LengthDefect,
)

# As plain text, a header keeps the names, comments and malformed addresses that parsing drops.
_REGISTRY = HeaderRegistry()
for _name in _HEADERS:
    _REGISTRY.map_to_type(_name, cast(Any, UnstructuredHeader))
_POLICY = policy.default.clone(header_factory=_REGISTRY)


def read(data: bytes) -> tuple[str, tuple[str, ...]]:
    if data.startswith(_BOMS):  # An editor saved it.
        data = decode_or_guess(data)[0].encode()
    # Quoted-printable allows padding, and editors change line endings. The parser takes neither.
    data = data.replace(b"\r\r\n", b"\n") if b"\n" in data else data.replace(b"\r", b"\n")
    data = _PADDING.sub(rb"\1", data).lstrip()
    message = message_from_bytes(data, policy=_POLICY)
    reading = _Reading(_style_sheets(message))
    reading.message(message)
    if any(isinstance(defect, _DAMAGE) for part in message.walk() for defect in part.defects):
        reading.notices.append("It is damaged or cut short, so text may be missing.")
    return "\n\n".join(reading.blocks), tuple(dict.fromkeys(reading.notices))


class _Reading:
    def __init__(self, sheets: dict[str, str]) -> None:
        self._sheets = sheets
        self.blocks: list[str] = []
        self.notices: list[str] = []
        self._size = 0

    def message(self, message: EmailMessage) -> None:
        headers = ((name, value) for name in _HEADERS for value in message.get_all(name, ()))
        lines = (f"{name}: {' '.join(value.split())}" for name, value in headers if value.strip())
        self._add("\n".join(lines))
        self._part(message)

    def _add(self, text: str) -> None:
        if text.strip():
            self._size += len(text)
            limits.check_text(self._size)
            self.blocks.append(text.strip("\n"))

    def _part(self, part: EmailMessage) -> None:
        kind = part.get_content_type()
        inner = cast(list[EmailMessage], part.get_payload()) if part.is_multipart() else []
        if kind == "multipart/encrypted" or "pkcs7-mime" in kind:
            raise Unreadable("is encrypted or sealed. Open it, and print it to PDF.")
        if kind in _MESSAGES and inner:
            self._add("## Forwarded message")
            self.message(inner[0])
        elif kind.startswith("message/") and inner:  # Such as the report in a bounce.
            self._add("".join(map(str, inner)))
        elif kind == "multipart/alternative" and inner:
            self._alternatives(inner)
        elif inner:
            is_page = kind == "multipart/related" and inner[0].get_content_type() != "text/plain"
            for each in inner:
                if not (is_page and _is_resource(each)):
                    self._part(each)
        elif kind.startswith("multipart/") or (kind in _BODIES and not _is_file(part)):
            self._body(part)
        else:
            self._attachment(part)

    def _alternatives(self, parts: list[EmailMessage]) -> None:
        """The richest version that has text, as a mail program shows, and any invitation."""
        versions = [p for p in parts if p.is_multipart() or p.get_content_type() in _BODIES]
        before = len(self.blocks)
        for version in sorted(versions, key=lambda p: p.get_content_type() == "text/plain"):
            if len(self.blocks) == before:
                self._part(version)
        for part in parts:
            if part not in versions and not re.search("amp-|watch-", part.get_content_type()):
                self._attachment(part)

    def _body(self, part: EmailMessage) -> None:
        text, notices = decode_or_guess(_content(part), part.get_content_charset(""))
        self.notices += notices
        if part.get_content_type() == "text/html":
            text, notices = to_markdown(_LINK.sub(self._linked_style, text))
            self.notices += notices
        elif str(part.get_param("delsp")).lower() == "yes":  # Lines may break inside a word.
            text = re.sub(r"(?<!^--) \n(?:>+ ?)?", "", text, flags=re.MULTILINE)
        self._add(text)

    def _linked_style(self, link: re.Match[str]) -> str:
        """A browser saves every style sheet as a part, and one may strike or hide text."""
        address = html.unescape(link[1]).removeprefix("cid:")
        sheets = (css for at, css in self._sheets.items() if f"/{at}".endswith(f"/{address}"))
        return f"<style>{next(sheets, '')}</style>"

    def _attachment(self, part: EmailMessage) -> None:
        name = " ".join((part.get_filename() or "").split())[-200:]
        shown = f'"{name}"' if name else f"of type {part.get_content_type()}"
        try:
            text, notices = _read_file(name, part)
        except (OverLimit, MemoryError):
            raise
        except Exception as error:  # One bad attachment must not cost the message.
            cause = str(error).partition(". ")[0] if isinstance(error, Unreadable) else "is damaged"
            self.notices.append(f"The attachment {shown} was not read: it {cause.rstrip('.')}.")
            return
        self._add(f"## Attachment: {name or part.get_content_type()}")
        self._add(text)
        self.notices += (f"In the attachment {shown}: {notice}" for notice in notices)


def _style_sheets(message: EmailMessage) -> dict[str, str]:
    return {
        address.strip("<>").removeprefix("cid:"): _content(part).decode(errors="replace")
        for part in message.walk()
        if part.get_content_type() == "text/css"
        for address in (*part.get_all("Content-Location", ()), *part.get_all("Content-ID", ()))
    }


def _read_file(name: str, part: EmailMessage) -> tuple[str, tuple[str, ...]]:
    data = _content(part)
    if part.get_content_maintype() == "image":
        raise Unreadable("is an image.")
    if "signature" in part.get_content_subtype():
        raise Unreadable("is a signature.")
    kind = identify(name, data[:SAMPLE])
    if kind == "text" or part.get_content_type() == "text/rfc822-headers":
        return decode_or_guess(data, part.get_content_charset(""))
    return child.read(kind, data)


def _content(part: EmailMessage) -> bytes:
    return cast(bytes, part.get_payload(decode=True))


def _is_file(part: EmailMessage) -> bool:
    return part.is_attachment() or bool(part.get_filename())


def _is_resource(part: EmailMessage) -> bool:
    kind = part.get_content_type()
    # Some programs put real attachments here too, such as a PDF that shows in the message.
    is_document = _is_file(part) and not kind.startswith("image/")
    return not (part.is_attachment() or is_document) and bool(_RESOURCE.search(kind))
