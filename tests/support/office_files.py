"""Workbooks and slide decks, built from their parts."""

import io
import zipfile
from collections.abc import Iterable
from xml.sax.saxutils import escape

HIDDEN = "<!--hidden-->"
_OFFICE = "http://schemas.openxmlformats.org"
_LINKS = f"{_OFFICE}/officeDocument/2006/relationships"
_NAMESPACES = f'xmlns="{_OFFICE}/main" xmlns:r="{_LINKS}"'


def _archive(main: str, parts: dict[str, tuple[str, str, str]], padding_mb: int) -> bytes:
    """Each part has its parent, the kind of link to it and its XML. Its name is the link's id."""
    folder = "xl" if main == "workbook" else "ppt"
    links: dict[str, str] = {}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, (parent, kind, xml) in parts.items():
            link = f'<Relationship Id="{name}" Type="{_LINKS}/{kind}" Target="/{folder}/{name}"/>'
            links[parent] = links.get(parent, "") + link
            with archive.open(f"{folder}/{name}", "w", force_zip64=padding_mb > 2000) as part:
                part.write(xml.replace(">", f" {_NAMESPACES}>", 1).encode())
                for _ in range(padding_mb if name == main else 0):
                    part.write(b" " * 1_000_000)
        for parent, listed in links.items():
            path = f"{folder}/_rels/{parent}.rels" if parent else "_rels/.rels"
            archive.writestr(path, f"<Relationships>{listed}</Relationships>")
    return buffer.getvalue()


def xlsx(*sheets: str, settings: str = "", padding_mb: int = 0, **extra: str) -> bytes:
    """The sheets are named S1, S2 and so on. One that starts with `HIDDEN` is not shown.

    Each further part is named by its kind, and belongs to the workbook or to the first sheet.
    """
    entries, parts = "", {}
    for number, sheet in enumerate(sheets, 1):
        state = "hidden" if sheet.startswith(HIDDEN) else "visible"
        entries += f'<sheet name="S{number}" state="{state}" r:id="s{number}"/>'
        parts[f"s{number}"] = ("workbook", "worksheet", f"<worksheet>{sheet}</worksheet>")
    for kind, xml in extra.items():
        parent = "workbook" if kind in ("styles", "sharedStrings") else "s1"
        parts[kind] = (parent, kind, f"<{kind}>{xml}</{kind}>")
    book = f"<workbook>{settings}<sheets>{entries}</sheets></workbook>"
    return _archive("workbook", {"workbook": ("", "officeDocument", book), **parts}, padding_mb)


def cell(value: str | float, at: str = "") -> str:
    place = f' r="{at}"' if at else ""
    if isinstance(value, str):
        return f'<c{place} t="inlineStr"><is><t>{escape(value)}</t></is></c>'
    return f"<c{place}><v>{value}</v></c>"


def rows(*values: Iterable[str | float]) -> str:
    return "".join(f"<row>{''.join(map(cell, row))}</row>" for row in values)


def pptx(*slides: str, padding_mb: int = 0, **extra: str) -> bytes:
    """Each slide is its shapes. Each further part is named by its kind, and is the first one's."""
    entries, parts = "", {}
    for number, shapes in enumerate(slides, 1):
        show = int(not shapes.startswith(HIDDEN))
        entries += f'<sldId id="{number}" r:id="s{number}"/>'
        slide = f'<sld show="{show}"><cSld><spTree>{shapes}</spTree></cSld></sld>'
        parts[f"s{number}"] = ("presentation", "slide", slide)
    for kind, xml in extra.items():
        parts[kind] = ("slideLayout" if kind == "slideMaster" else "s1", kind, xml)
    deck = f'<presentation><sldIdLst>{entries}</sldIdLst><sldSz cx="100" cy="100"/></presentation>'
    main = {"presentation": ("", "officeDocument", deck)}
    return _archive("presentation", main | parts, padding_mb)


def run(text: str, look: str = "") -> str:
    return f"<r><rPr {look}/><t>{escape(text)}</t></r>"


def shape(*paragraphs: str, at: tuple[int, int, int, int] | None = None, role: str = "") -> str:
    """A paragraph is plain text, or XML. `at` is the left, top, width and height."""
    body = "".join(f"<p>{p if p.startswith('<') else run(p)}</p>" for p in paragraphs)
    frame = '<xfrm><off x="{}" y="{}"/><ext cx="{}" cy="{}"/></xfrm>'.format(*at) if at else ""
    about = f"<nvSpPr><cNvPr/><nvPr>{f'<ph {role}/>' if role else ''}</nvPr></nvSpPr>"
    return f"<sp>{about}<spPr>{frame}</spPr><txBody>{body}</txBody></sp>"
