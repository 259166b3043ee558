"""What a PDF page draws besides its text: rules, images and figures, and where it leaves ink."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from ctypes import c_float, c_int, c_uint
from typing import Any

from pypdfium2 import PdfBitmap, PdfMatrix, PdfPage, raw  # type: ignore[import-untyped]

Box = tuple[float, float, float, float]
"""Left, bottom, right and top, in points."""

PALE = 200
"""A colour with no darker shade than this, of 255, may be the paper's or a tint on it."""

_THIN, _BULLET, _CHECK_BOX = 3.5, 8, 16
_TINT = 230
"""Paler than this, a fill is only a background, as behind code."""
_SHAPES_KEPT = 500
_STROKES_IN_A_FIGURE = 40
_PIXELS = 1_200
"""Along the longer side of a rendered page."""
_LEAST_CONTRAST = 6


class Drawing:
    def __init__(self, page: PdfPage) -> None:
        self._page = page
        self.frame: Box = page.get_bbox()
        self._rules: list[Box] = []
        self._images: list[tuple[Box, Any]] = []
        self._blocks: list[Box] = []
        self._squares: list[Box] = []
        self._ticks: list[Box] = []
        self._pictures: dict[bool, PdfBitmap] = {}
        self._turned: dict[int, list[Box]] = {}
        self._scale = _PIXELS / max(page.get_size())
        self.has_shapes = False
        self._strokes = 0
        self._visit(page.raw, raw.FPDFPage_CountObjects, raw.FPDFPage_GetObject, PdfMatrix())

    @property
    def has_figure(self) -> bool:
        return bool(self._images) or self._strokes >= _STROKES_IN_A_FIGURE

    @property
    def has_ticked_box(self) -> bool:
        return any(_holds(square, tick) for square in self._squares for tick in self._ticks)

    def has_bars(self, has_text: Callable[[Box], bool]) -> bool:
        """Bars share a base and a thickness, but not a length. A shaded cell has text in it."""
        lengths: dict[tuple[int, int, int], set[int]] = defaultdict(set)
        for block in self._blocks:
            if not has_text(block):
                for quarters in range(2):
                    left, bottom, right, top = turned(block, quarters)
                    base, end = (top, bottom) if quarters else (bottom, top)
                    lengths[quarters, round(base), round(right - left)].add(round(end))
        return any(len(ends) > 1 for ends in lengths.values())

    def _visit(self, parent: Any, count: Any, get: Any, matrix: PdfMatrix) -> None:
        for item in (get(parent, at) for at in range(count(parent))):
            kind = raw.FPDFPageObj_GetType(item)
            if kind == raw.FPDF_PAGEOBJ_TEXT:
                continue
            self.has_shapes = True
            if kind == raw.FPDF_PAGEOBJ_FORM:
                raw.FPDFPageObj_GetMatrix(item, own := raw.FS_MATRIX())
                inner = PdfMatrix.from_raw(own).multiply(matrix)
                self._visit(item, raw.FPDFFormObj_CountObjects, raw.FPDFFormObj_GetObject, inner)
                continue
            raw.FPDFPageObj_GetBounds(item, *(edges := [c_float() for _ in range(4)]))
            left, bottom, right, top = box = matrix.on_rect(*(edge.value for edge in edges))
            short, long = sorted((right - left, top - bottom))
            if short < _THIN and long > 2 * short:
                self._rules.append(box)
            elif kind == raw.FPDF_PAGEOBJ_IMAGE:
                self._images.append((box, item))
            elif self._strokes < _SHAPES_KEPT and len(self._blocks + self._squares) < _SHAPES_KEPT:
                self._add_shape(item, box, short, long)

    def _add_shape(self, path: Any, box: Box, short: float, long: float) -> None:
        slants, (shade, outlined) = sum(_slants(path)), _paint(path)
        if shade > _TINT and not outlined and long >= _CHECK_BOX:
            return  # Its round corners are no figure.
        self._strokes += slants if long > _BULLET else bool(slants)
        if long < _CHECK_BOX and 0 < slants < 3:
            self._ticks.append(box)
        elif long < _CHECK_BOX and long - short < 1:
            self._squares.append(box)
        elif not slants and shade < PALE:
            self._blocks.append(box)

    def rules_between(self, low: float, high: float, quarters: int) -> list[Box]:
        if quarters not in self._turned:
            self._turned[quarters] = [turned(rule, quarters) for rule in self._rules]
        return [rule for rule in self._turned[quarters] if rule[1] < high and low < rule[3]]

    def has_image_at(self, box: Box) -> bool:
        return any(meet(box, image) for image, _ in self._images)

    def is_blank(self, box: Box) -> bool:
        """Whether the page shows one colour there. Images are slow to draw, so they come last."""
        return self._is_flat(box, False) and (
            not self.has_image_at(box) or self._is_flat(box, True)
        )

    def _is_flat(self, box: Box, with_images: bool) -> bool:
        if with_images not in self._pictures:
            for _, image in self._images:
                raw.FPDFPageObj_SetIsActive(image, with_images)
            self._page.set_rotation(0)
            self._pictures[with_images] = self._page.render(
                self._scale, prefer_bgrx=True, draw_annots=False, may_draw_forms=False
            )
        picture = self._pictures[with_images]
        left, right = (max(0, int((x - self.frame[0]) * self._scale)) for x in (box[0], box[2]))
        top, bottom = (max(0, int((self.frame[3] - y) * self._scale)) for y in (box[3], box[1]))
        pixels, row = memoryview(picture.buffer).cast("B"), picture.stride
        patch = b"".join(
            pixels[y * row + 4 * left : y * row + 4 * right + 4] for y in range(top, bottom + 1)
        )
        colours = (patch[channel::4] for channel in range(3))
        return not patch or all(max(shades) - min(shades) < _LEAST_CONTRAST for shades in colours)


def meet(one: Box, other: Box) -> bool:
    return one[0] <= other[2] and other[0] <= one[2] and one[1] <= other[3] and other[1] <= one[3]


def _holds(square: Box, mark: Box) -> bool:
    """Whether the mark is about the square's size, and about in its place."""
    return all(
        abs(edge - other) < (square[2] - square[0]) / 3
        for edge, other in zip(square, mark, strict=True)
    )


def turned(box: Box, quarters: int) -> Box:
    """The box as seen by someone who reads text that is turned so far to the left."""
    for _ in range(quarters):
        box = box[1], -box[2], box[3], -box[0]
    return box


def _paint(path: Any) -> tuple[int, bool]:
    """The darkest shade of its fill, and whether it has an outline."""
    raw.FPDFPath_GetDrawMode(path, filled := c_int(), outlined := c_int())
    raw.FPDFPageObj_GetFillColor(path, *(colour := [c_uint() for _ in range(4)]))
    shade = min(part.value for part in colour[:3]) if filled.value else 255
    return shade, bool(outlined.value)


def _slants(path: Any) -> Iterator[bool]:
    """Whether each stroke slants. Level and upright ones make a table, not a figure."""
    x, y = c_float(), c_float()
    for at in range(raw.FPDFPath_CountSegments(path)):
        last, segment = (x.value, y.value), raw.FPDFPath_GetPathSegment(path, at)
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        if raw.FPDFPathSegment_GetType(segment) != raw.FPDF_SEGMENT_MOVETO:
            yield x.value != last[0] and y.value != last[1]
