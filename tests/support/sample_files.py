"""PDF and DOCX files, built from their parts."""

import io
import zipfile
import zlib
from collections.abc import Callable
from xml.sax.saxutils import escape

IMAGE = b"q 50 0 0 50 0 0 cm /Im Do Q\n"
_WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
_MATH = "http://schemas.openxmlformats.org/officeDocument/2006/math"


def words(text: str) -> bytes:
    """Drawing operators that show `text`."""
    lines = (line.encode("cp1252").hex().encode() for line in text.split("\n"))
    return b"BT /F 10 Tf 12 TL 40 800 Td %b ET\n" % b" ".join(b"<%b> Tj T*" % x for x in lines)


def pdf(
    *pages: str | bytes, packed: Callable[[bytes], bytes] = zlib.compress, page_keys: bytes = b""
) -> bytes:
    """Each page is text, or drawing operators."""
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Count %d/Kids[%b]>>"
        % (len(pages), b" ".join(b"%d 0 R" % (5 + 2 * n) for n in range(len(pages)))),
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>",
        b"<</Subtype/Image/Width 1/Height 1/ColorSpace/DeviceGray/BitsPerComponent 8/Length 1>>"
        b"\nstream\nx\nendstream",
    ]
    for page in pages:
        stream = packed(words(page) if isinstance(page, str) else page)
        objects += [
            b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents %d 0 R%b"
            b"/Resources<</Font<</F 3 0 R>>/XObject<</Im 4 0 R>>>>>>"
            % (len(objects) + 2, page_keys),
            b"<</Filter/FlateDecode/Length %d>>\nstream\n%b\nendstream" % (len(stream), stream),
        ]
    body, index = bytearray(b"%PDF-1.4\n"), bytearray(b"0000000000 65535 f \n")
    for number, content in enumerate(objects, 1):
        index += b"%010d 00000 n \n" % len(body)
        body += b"%d 0 obj\n%b\nendobj\n" % (number, content)
    size = len(objects) + 1
    end = b"xref\n0 %d\n%btrailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n"
    return bytes(body) + end % (size, index, size, len(body))


def paragraph(text: str, after: str = "") -> str:
    return f'<w:p><w:r><w:t xml:space="preserve">{escape(text)}</w:t></w:r>{after}</w:p>'


def table(*rows: list[str]) -> str:
    cells = ("".join(f"<w:tc>{paragraph(cell)}</w:tc>" for cell in row) for row in rows)
    return f"<w:tbl>{''.join(f'<w:tr>{row}</w:tr>' for row in cells)}</w:tbl>"


def docx(body: str, padding_mb: int = 0, **parts: str) -> bytes:
    """`body` is WordprocessingML, and so is each further part, such as `footnotes`."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, xml in {"document": f"<w:body>{body}</w:body>", **parts}.items():
            with archive.open(f"word/{name}.xml", "w", force_zip64=padding_mb > 2000) as part:
                part.write(f'<w:{name} xmlns:w="{_WORD}" xmlns:m="{_MATH}">{xml}'.encode())
                for _ in range(padding_mb):
                    part.write(b" " * 1_000_000)
                part.write(f"</w:{name}>".encode())
    return buffer.getvalue()
