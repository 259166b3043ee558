"""What a Word document leaves to be worked out: inherited formatting, and paragraphs' numbers."""

import re
import zipfile

from lxml import etree

from runtime.documents import notation

_NAMESPACE = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
_STRICT = b"http://purl.oclc.org/ooxml/wordprocessingml/main"
W = f"{{{_NAMESPACE}}}"

Element = etree.Element
Settings = dict[str, str]


def parse(archive: zipfile.ZipFile, name: str) -> Element:
    xml = archive.read(name) if name in archive.namelist() else b"<absent/>"
    try:
        return etree.fromstring(xml.replace(_STRICT, _NAMESPACE.encode()))
    except etree.XMLSyntaxError as error:
        raise MemoryError if error.code == etree.ErrorTypes.ERR_NO_MEMORY else error from None


def settings(element: Element, path: str = ".") -> Settings:
    """The value of each child of the elements at `path`. One without a value is switched on."""
    children = element.iterfind(f"{path}/{W}*")
    return {str(child.tag).removeprefix(W): child.get(f"{W}val", "1") for child in children}


class Styles:
    def __init__(self, root: Element) -> None:
        self._styles = {style.get(f"{W}styleId"): style for style in root.iter(f"{W}style")}
        self._known: dict[str | None, Settings] = {}

    def named(self, name: str | None) -> Settings:
        """A style's formatting of text and its numbering, with what it inherits."""
        if name not in self._known:
            self._known[name] = {}  # Ends a circle of styles that are based on each other.
            if (style := self._styles.get(name)) is not None:
                own = settings(style, f"{W}rPr") | settings(style, f"{W}pPr/{W}numPr")
                self._known[name] = self.named(settings(style).get("basedOn")) | own
        return self._known[name]


class Numbering:
    def __init__(self, root: Element, styles: Styles) -> None:
        self._lists: dict[str | None, tuple[str, dict[int, Settings]]] = {}
        self._restarts: dict[tuple[str | None, int], int] = {}
        self._counts: dict[str, dict[int, int]] = {}
        schemes = {it.get(f"{W}abstractNumId"): it for it in root.iter(f"{W}abstractNum")}
        lists = {it.get(f"{W}numId"): it for it in root.iter(f"{W}num")}
        for name, own in lists.items():
            key = settings(own).get("abstractNumId", "")
            if link := settings(schemes.get(key, own)).get("numStyleLink"):
                linked = lists.get(styles.named(link).get("numId"), own)
                key = settings(linked).get("abstractNumId", "")
            levels = [*schemes.get(key, own).iter(f"{W}lvl"), *own.iter(f"{W}lvl")]
            self._lists[name] = key, {int(it.get(f"{W}ilvl", 0)): settings(it) for it in levels}
            for override in own.iter(f"{W}lvlOverride"):
                if start := settings(override).get("startOverride"):
                    self._restarts[name, int(override.get(f"{W}ilvl", 0))] = int(start)

    def advance(self, paragraph: Settings) -> str | None:
        """What Word shows before this paragraph, such as `4.2` or `(a)`. None for a bullet."""
        name, depth = paragraph.get("numId"), int(paragraph.get("ilvl", 0))
        key, levels = self._lists.get(name, ("", {}))
        if depth not in levels:
            return ""
        counts = self._counts.setdefault(key, {})  # Lists of one scheme carry on from each other.
        for at, level in levels.items():
            start = int(level.get("start", 0))
            if at < depth:
                counts.setdefault(at, start)
            elif at == depth:
                counts[at] = self._restarts.pop((name, at), counts.get(at, start - 1) + 1)
            elif depth < int(level.get("lvlRestart", at)):
                counts.pop(at, None)
        if levels[depth].get("numFmt") == "bullet":
            return None

        def numeral(place: re.Match[str]) -> str:
            at = int(place[1]) - 1
            kind = "" if "isLgl" in levels[depth] else levels.get(at, {}).get("numFmt", "")
            return "" if kind == "none" else notation.numeral(counts.get(at, 1), kind)

        return re.sub(r"%(\d)", numeral, levels[depth].get("lvlText", ""))
