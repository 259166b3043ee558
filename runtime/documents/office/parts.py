"""What workbooks and slide decks share: a zip archive of XML parts that refer to each other.

openpyxl and python-pptx are made for editing. Their public interfaces leave out much of what a
reader sees, such as the hidden rows of a streamed sheet and a slide's struck runs and fields.
"""

import io
import posixpath
import zipfile
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element, iterparse


class Part(NamedTuple):
    archive: zipfile.ZipFile
    name: str

    def stream(self) -> Iterator[Element]:
        """Each element as it ends. Tags lose their namespace, which differs in strict files."""
        with self.archive.open(self.name) as file:
            for _, element in iterparse(file):
                element.tag = element.tag.rpartition("}")[2]
                yield element

    def xml(self) -> Element:
        *_, root = self.stream()
        return root

    def links(self, kind: str = "") -> dict[str, "Part"]:
        """The parts that this one refers to, by id. `kind` is the last word of their type."""
        folder, name = posixpath.split(self.name)
        listing = Part(self.archive, posixpath.join(folder, "_rels", f"{name}.rels"))
        try:
            links = listing.xml()
        except KeyError:
            return {}
        return {
            link.attrib["Id"]: Part(self.archive, _resolve(folder, link.attrib["Target"]))
            for link in links
            if not kind or link.attrib["Type"].endswith(f"/{kind}")
        }

    def linked(self, kind: str) -> "Part | None":
        return next(iter(self.links(kind).values()), None)

    def linked_xml(self, kind: str) -> Element:
        """An empty element if there is no such part."""
        part = self.linked(kind)
        return part.xml() if part else Element(kind)


def main_part(data: bytes) -> Part:
    if part := Part(zipfile.ZipFile(io.BytesIO(data)), "").linked("officeDocument"):
        return part
    raise ValueError("it has no main part")


def link_id(element: Element, attribute: str = "id") -> str:
    return next((v for name, v in element.items() if name.endswith(f"}}{attribute}")), "")


def setting(element: Element, path: str, attribute: str = "val") -> str:
    found = element.find(path)
    return "" if found is None else found.get(attribute, "")


def is_on(value: str | None) -> bool:
    return value in ("1", "true")


def _resolve(folder: str, target: str) -> str:
    return posixpath.normpath(posixpath.join("/", folder, unquote(target))).lstrip("/")
