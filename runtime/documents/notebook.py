"""Jupyter notebooks as Markdown: each cell, and the outputs that are text."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from runtime.documents.decoding import decode_or_guess
from runtime.documents.html import to_markdown

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_IMAGE_DATA = re.compile(rb'("image/\w+": ?)"[^"]*+"')
"""Plots are most of a large notebook, so they go before it is decoded and parsed."""
_PLAIN = ("text/markdown", "text/latex", "application/json", "text/plain")
_IMAGES = "image(s) were not read."
_INTERACTIVE = "interactive output(s) were not read."


def read(data: bytes) -> tuple[str, tuple[str, ...]]:
    source, doubts = decode_or_guess(_IMAGE_DATA.sub(rb'\1""', data))
    try:
        notebook = json.loads(source)
        cells = notebook["cells"]
    except (ValueError, KeyError, TypeError):  # It has a merge conflict, say, or predates 2015.
        return source, (*doubts, "It is not a valid, current notebook, and was read as plain text.")
    language = notebook.get("metadata", {}).get("language_info", {}).get("name", "")
    lost: Counter[str] = Counter()
    blocks = [block for cell in cells for block in _cell(cell, language, lost) if block.strip()]
    return "\n\n".join(blocks), (*doubts, *(f"{n:,} {what}" for what, n in lost.items() if n))


def _cell(cell: dict[str, Any], language: str, lost: Counter[str]) -> Iterator[str]:
    source = _joined(cell.get("source", ""))
    yield _fenced(source, language) if cell.get("cell_type") == "code" else source.strip("\n")
    lost[_IMAGES] += len(cell.get("attachments") or ())
    for output in cell.get("outputs") or ():
        if text := _output(output, lost):
            yield f"Output:\n\n{text}"


def _output(output: dict[str, Any], lost: Counter[str]) -> str:
    if output.get("output_type") == "error":
        trace = "\n".join(output.get("traceback") or ())
        last = f"{output.get('ename')}: {output.get('evalue')}"
        return _printed(trace if last in _COLOUR.sub("", trace) else f"{trace}\n{last}")
    if "data" not in output:
        return _printed(_joined(output.get("text", "")))
    versions = output["data"]
    if any(kind.startswith("image/") for kind in versions):
        lost[_IMAGES] += 1
        return "[image]"
    # A data frame's plain version wraps its columns, and a styled one's is only an address.
    markup = _joined(versions.get("text/html", ""))
    page, notices = to_markdown(markup) if markup else ("", ())
    lost.update(f"output(s) had this notice: {notice}" for notice in notices)
    if page:
        return page
    kind = next((kind for kind in _PLAIN if kind in versions), None)
    if "<script" in markup or set(versions) - {"text/html", *_PLAIN}:
        lost[_INTERACTIVE] += 1
    if kind == "application/json":
        return _fenced(json.dumps(versions[kind], ensure_ascii=False), "json")
    text = _joined(versions[kind]) if kind else ""
    return _printed(text) if kind == "text/plain" else text


def _joined(lines: str | list[str]) -> str:
    return "".join(lines).replace("\r\n", "\n")


def _printed(text: str) -> str:
    """As a terminal leaves it: a progress bar shows only its last state."""
    lines = _COLOUR.sub("", text).split("\n")
    return _fenced("\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines))


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    text = text.strip("\n")
    return f"{fence}{language}\n{text}\n{fence}" if text.strip() else ""
