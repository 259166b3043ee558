"""Slide decks: each slide's text in reading order, with its notes and comments."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple
from xml.etree.ElementTree import Element

from runtime.documents import limits, notation
from runtime.documents.errors import Unreadable
from runtime.documents.office import drawings
from runtime.documents.office.parts import Part, is_on, link_id, main_part, setting

_HIDDEN_SLIDE = "Left out hidden {}."
_HIDDEN = "Left out what is hidden or lies beside the slide on {}."
_IMAGES = "Images on {} were not read."
_OBJECTS = "Charts, diagrams or embedded objects on {} were not read."
_EQUATIONS = "Equations on {} were not read."
_ARROWS = "Arrows between the shapes on {} were not read."

_SHAPES = ("sp", "grpSp", "pic", "graphicFrame", "cxnSp", "contentPart")
_TITLES = ("title", "ctrTitle")
_MARGINS = ("dt", "ftr", "hdr", "sldNum", "sldImg")


class _Block(NamedTuple):
    text: str
    start: tuple[int, int]
    """From the top, and from the left."""
    end: tuple[int, int]


def read(data: bytes) -> tuple[str, tuple[str, ...]]:
    deck = main_part(data)
    root, parts = deck.xml(), deck.links()
    if root.tag != "presentation":
        raise Unreadable("is not really a slide deck. Give it the extension of its format.")
    height, width = (int(setting(root, "sldSz", side) or 2**63) for side in ("cy", "cx"))
    template = cache(Part.xml)
    texts, size = [], 0
    faults: dict[str, list[int]] = defaultdict(list)
    first = int(root.get("firstSlideNum", 1))
    for number, entry in enumerate(root.findall("sldIdLst/sldId"), first):
        part = parts[link_id(entry)]
        layout = part.linked("slideLayout")
        master = layout and layout.linked("slideMaster")
        slide = _Slide(part, [template(each) for each in (layout, master) if each])
        if text := slide.read(number, height, width):
            texts.append(f"[slide {number}]\n{text}")
            limits.check_text(size := size + len(text))
        for fault in sorted(slide.faults):
            faults[fault].append(number)
    if not texts:
        advice = " Export it as PDF, and run OCR on that." if _IMAGES in faults else ""
        raise Unreadable(f"has no text on any slide that is shown.{advice}")
    return "\n\n".join(texts), tuple(
        fault.format(notation.numbered("slide", numbers)) for fault, numbers in faults.items()
    )


class _Slide:
    def __init__(self, part: Part, templates: list[Element]) -> None:
        self._part = part
        self._links = part.links()
        self._templates = templates
        """Its layout and its master, from which placeholders take their place and bullets."""
        self.faults: set[str] = set()

    def read(self, number: int, height: int, width: int) -> str:
        root = self._part.xml()
        if not is_on(root.get("show", "1")):
            self.faults.add(_HIDDEN_SLIDE)
            return ""
        for field in root.findall(".//fld[@type='slidenum']/t"):
            field.text = str(number)
        titles, blocks = [], []
        for shape in _shapes(root.findall("cSld/spTree/*")):
            block = self._block(shape)
            if _role(shape) in _TITLES and block.text:
                titles.append(f"# {' '.join(block.text.split())}")
            elif block.start[0] < height and block.start[1] < width and min(block.end) >= 0:
                blocks.append(block)
            elif block.text:
                self.faults.add(_HIDDEN)
        text = "\n\n".join([*titles, *_in_order(blocks), *self._remarks()])
        if not text and root.find("cSld/bg//blip") is not None:
            self.faults.add(_IMAGES)
        return text

    def _remarks(self) -> Iterator[str]:
        shapes = self._part.linked_xml("notesSlide").iter("sp")
        notes = (drawings.text(s.find("txBody")) for s in shapes if _role(s) not in _MARGINS)
        if spoken := "\n".join(filter(None, notes)):
            yield f"[speaker notes]\n{spoken}"
        for part in self._part.links("comments").values():
            for comment in part.xml().iter("cm"):
                bodies = comment.findall("txBody") + comment.findall("replyLst/reply/txBody")
                for words in filter(None, [comment.findtext("text"), *map(drawings.text, bodies)]):
                    yield f"[comment: {words}]"

    def _block(self, shape: Element) -> _Block:
        lineage = [shape, *self._placeholders(shape)]
        frames = (f for each in lineage for f in each.findall("xfrm") + each.findall("*/xfrm"))
        frame = next(frames, Element("xfrm"))
        top, left = (int(float(setting(frame, "off", axis) or 0)) for axis in "yx")
        height, width = (int(float(setting(frame, "ext", side) or 0)) for side in ("cy", "cx"))
        return _Block(self._text(shape, lineage), (top, left), (top + height, left + width))

    def _placeholders(self, shape: Element) -> Iterator[Element]:
        """The layout's is found by its index, and the master's by its role."""
        if not (role := _role(shape)):
            return
        index = setting(shape, "*/nvPr/ph", "idx") or "0"
        for template in self._templates:
            for other in filter(_role, template.iter("sp")):
                same_index = (setting(other, "*/nvPr/ph", "idx") or "0") == index
                if same_index if template.tag == "sldLayout" else _role(other) == role:
                    yield other
                    break

    def _text(self, shape: Element, lineage: list[Element]) -> str:
        if is_on(setting(shape, "*/cNvPr", "hidden")):
            if any(words.text for words in shape.iter("t")) or shape.tag == "graphicFrame":
                self.faults.add(_HIDDEN)
            return ""
        if shape.tag == "grpSp":
            return "\n\n".join(_in_order(list(map(self._block, _shapes(list(shape))))))
        if shape.find(".//oMath") is not None:
            self.faults.add(_EQUATIONS)
        elif shape.tag == "pic" or shape.find("spPr/blipFill") is not None:
            self.faults.add(_IMAGES)
        ends = (setting(shape, f"spPr/ln/{end}", "type") for end in ("headEnd", "tailEnd"))
        if shape.tag == "cxnSp" and set(ends) - {"", "none"}:
            self.faults.add(_ARROWS)
        if shape.tag in ("graphicFrame", "contentPart"):
            return self._graphic(shape)
        styles = [style for each in lineage[1:] for style in each.findall("txBody/lstStyle")]
        if _role(shape) == "body":
            styles += [s for each in self._templates for s in each.findall("txStyles/bodyStyle")]
        return "" if _role(shape) == "sldNum" else drawings.text(shape.find("txBody"), styles)

    def _graphic(self, frame: Element) -> str:
        text = ""
        for content in frame.findall("graphic/graphicData/*"):
            if content.tag == "tbl":
                return drawings.table(content)
            if content.tag == "chart":
                text = drawings.chart(self._links[link_id(content)].xml())
            elif content.tag == "relIds":
                text = drawings.diagram(self._links[link_id(content, "dm")].xml())
        if not text:
            self.faults.add(_OBJECTS)
        return text


def _shapes(elements: list[Element]) -> Iterator[Element]:
    for element in elements:
        if element.tag == "AlternateContent":  # Its fallback is only a picture of the shape.
            yield from _shapes(element.findall("Choice[1]/*"))
        elif element.tag in _SHAPES:
            yield element


def _role(shape: Element) -> str:
    """What kind of placeholder this is, if any."""
    if (placeholder := shape.find("*/nvPr/ph")) is None:
        return ""
    role = placeholder.get("type", "obj")
    return role if role in _TITLES + _MARGINS else "body"


def _in_order(blocks: list[_Block]) -> Iterator[str]:
    """Split at the widest gap, again and again, so that a column stays under its heading."""
    pending = [[block for block in blocks if block.text]]
    while pending:
        group = pending.pop()
        gap, axis, edge = max(_gaps(group), default=(-1, 0, 0))
        before = [block for block in group if block.start[axis] < edge]
        if gap < 0 or not before:
            yield from (block.text for block in sorted(group, key=lambda block: block.start))
        else:
            pending += [[block for block in group if block.start[axis] >= edge], before]


def _gaps(blocks: list[_Block]) -> Iterator[tuple[int, int, int]]:
    """The width, the axis and the far edge of the space before each block but the first."""
    for axis in (0, 1):
        spans = sorted((block.start[axis], block.end[axis]) for block in blocks)
        reach = spans[0][1] if spans else 0
        for start, end in spans[1:]:
            yield start - reach, axis, start
            reach = max(reach, end)
