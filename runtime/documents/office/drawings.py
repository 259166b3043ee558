"""The text of Office's shapes, tables, charts and SmartArt."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from xml.etree.ElementTree import Element

from runtime.documents import notation
from runtime.documents.office.number_formats import displayed
from runtime.documents.office.parts import is_on, setting
from runtime.documents.symbols import in_font

EQUATION = "[equation]"
_BULLETS = ("buNone", "buChar", "buBlip", "buAutoNum")
_TICKED = "✓✔✗✘☑☒"


def text(body: Element | None, inherited: Sequence[Element] = ()) -> str:
    """The paragraphs of a text body. `inherited` are its list styles, the nearest first."""
    if body is None:
        return ""
    lines = []
    counts: dict[int, int] = {}
    styles = [*body.findall("lstStyle"), *inherited]
    for paragraph in body.findall("p"):
        if not (words := _runs(paragraph).strip()):
            continue
        level = int(setting(paragraph, "pPr", "lvl") or 0)
        looks = paragraph.findall("pPr")
        looks += [look for style in styles for look in style.findall(f"lvl{level + 1}pPr")]
        bullet = next((e for look in looks for e in look if e.tag in _BULLETS), Element("buNone"))
        count = counts.get(level, 0) + 1 if bullet.tag == "buAutoNum" else 0
        counts = {outer: n for outer, n in counts.items() if outer < level} | {level: count}
        lines.append("  " * level + _label(bullet, count) + words)
    return "\n".join(lines)


def _label(bullet: Element, count: int) -> str:
    if bullet.tag != "buAutoNum":
        mark = bullet.get("char", "-")
        return "" if bullet.tag == "buNone" else f"{mark if mark in _TICKED else '-'} "
    number, scheme = int(bullet.get("startAt", 1)) + count - 1, bullet.get("type", "")
    label = notation.numeral(number, scheme.replace("alpha", "Letter"))
    label = label.upper() if "Uc" in scheme else label
    return f"({label}) " if "Paren" in scheme else f"{label}. "


def _runs(paragraph: Element) -> str:
    """Runs that look alike are marked as one, since editing splits words at random."""
    written = []
    for (is_struck, shift), runs in groupby(paragraph, _look):
        words = "".join(map(_run, runs))
        if shift:
            words = notation.raised(words) if shift > 0 else notation.lowered(words)
        written.append(notation.struck(words) if is_struck else words)
    return "".join(written)


def _look(run: Element) -> tuple[bool, float]:
    is_struck = setting(run, "rPr", "strike") in ("sngStrike", "dblStrike")
    return is_struck, float(setting(run, "rPr", "baseline").rstrip("%") or 0)


def _run(run: Element) -> str:
    if run.tag == "br":
        return "\n"
    if run.find(".//oMath") is not None:
        return EQUATION
    fonts = setting(run, "rPr/latin", "typeface"), setting(run, "rPr/sym", "typeface")
    return in_font(run.findtext("t", ""), *fonts)


def table(grid: Element) -> str:
    """A cell that spans rows is repeated in each. One that spans columns stands in the first."""
    rows: list[list[str]] = []
    for row in grid.findall("tr"):
        above = dict(enumerate(rows[-1] if rows else ()))
        rows.append([])
        for column, cell in enumerate(row.findall("tc")):
            if is_on(cell.get("vMerge")):
                rows[-1].append(above.get(column, ""))
            else:
                rows[-1].append("" if is_on(cell.get("hMerge")) else text(cell.find("txBody")))
    return notation.table(rows)


def chart(space: Element) -> str:
    """The titles and the plotted values, or nothing if the file does not hold the values."""
    from_1904 = is_on(setting(space, "date1904"))
    columns: list[tuple[str, dict[int, str]]] = []
    labels: list[dict[int, str]] = []
    for series in space.findall("chart/plotArea/*/ser"):
        own = [
            _points(level, from_1904)
            for source in series.findall("cat") + series.findall("xVal")
            for level in reversed(source.findall(".//lvl") or [source])
        ]
        if own != labels:
            labels = own
            columns += [("", level) for level in labels]
        name = " ".join(value.text or "" for value in series.findall("tx//v"))
        code = setting(series, "dLbls/numFmt[@sourceLinked='0']", "formatCode")
        for source in series.findall("val") + series.findall("yVal"):
            columns.append((name or "Value", _points(source, from_1904, code)))
        columns += [("Size", _points(size, from_1904)) for size in series.findall("bubbleSize")]
    if not any(points for name, points in columns if name):
        return ""
    indexes = sorted({index for _, points in columns for index in points})
    rows = [[points.get(index, "") for _, points in columns] for index in indexes]
    titles = (text(t.find("tx/rich")) or t.findtext("tx//v") for t in space.iter("title"))
    title = "; ".join(" ".join(title.split()) for title in titles if title)
    heading = f"[chart: {title}]" if title else "[chart]"
    return f"{heading}\n{notation.table([[name for name, _ in columns], *rows])}"


def _points(source: Element, from_1904: bool, code: str = "") -> dict[int, str]:
    numeric = source.find("numRef") is not None or source.find("numLit") is not None
    shared = source.findtext(".//formatCode", "")
    points = {}
    for point in source.iter("pt"):
        value = point.findtext("v", "")
        if numeric and re.fullmatch(r"-?[\d.]+(?:[eE][-+]?\d+)?", value):
            shown = displayed(float(value), code or point.get("formatCode", shared), from_1904)
            value = shown or value
        points[int(point.attrib["idx"])] = value
    return points


def diagram(model: Element) -> str:
    """SmartArt, as the outline that it was typed in."""
    words = {point.get("modelId"): text(point.find("t")) for point in model.iter("pt")}
    below: dict[str, list[str]] = defaultdict(list)
    for link in sorted(model.iter("cxn"), key=lambda link: int(link.get("srcOrd", 0))):
        if link.get("type", "parOf") == "parOf":
            below[link.attrib["srcId"]].append(link.attrib["destId"])

    def outline(parent: str, depth: int) -> Iterator[str]:
        for point in below.pop(parent, ()):
            if words.get(point):
                yield f"{'  ' * depth}- {' '.join(words[point].split())}"
            yield from outline(point, depth + 1)

    lines = list(outline(setting(model, "ptLst/pt[@type='doc']", "modelId"), 0))
    return "\n".join(["[diagram]", *lines]) if lines else ""
