"""The workspace's Markdown files, as a pure function of a record."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from posixpath import normpath
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from runtime.protocols.language.paths import ENGINE_FILES, unsafe_path
from runtime.protocols.language.schema import File
from runtime.protocols.results.caps import measure
from runtime.protocols.results.memo import memo_of
from runtime.protocols.results.record import Record
from runtime.protocols.templates.embedding import as_text, printable
from runtime.protocols.templates.render import TemplateError, evaluate, render, render_markdown
from runtime.values.result import Figure, Flag, Result
from runtime.values.text import wellformed

MAX_FILES = 2000

_HERE = Path(__file__).parent
EVIDENCE = (_HERE / "evidence.md.jinja").read_text("utf-8")
TRANSCRIPT = File("transcript.md", (_HERE / "transcript.md.jinja").read_text("utf-8"))
"""For a protocol that lists no files."""
MEMO = File("decision.md", (_HERE / "decision.md.jinja").read_text("utf-8"))


class WorkspaceFiles(NamedTuple):
    result: Result
    files: dict[str, str]
    """Text by path. The result and the report are listed in `result.files`, but not held here."""


def file_context(record: Record) -> dict[str, Any]:
    result = record.result
    return record.context | {
        "result": result,
        "verdict": result.verdict,
        "cast": {seat.name: seat for seat in result.seats},
        "started": record.started,
        "paths": (),
    }


def memo_context(record: Record) -> dict[str, Any]:
    """The memo, and the figures on which it rests. Empty without a verdict."""
    if not (memo := memo_of(record)):
        return {}
    # What the debate changed may cite figures that the decision no longer rests on.
    prose = msgspec.json.encode(replace(memo, changed=""), enc_hook=str).decode()
    figures = record.result.figures
    return {"memo": memo, "prose": prose, "figures": figures, "grounds": _behind(prose, figures)}


def _behind(text: str, figures: Sequence[Figure]) -> list[Figure]:
    """The figures that stand in `text`, and those from which any of them was worked out."""
    found = [each for each in figures if re.search(rf"(?<![\d.,]){re.escape(each.text)}", text)]
    formulas = {each.formula for each in found if each.formula not in text}
    return _behind("\n".join((text, *formulas)), figures) if formulas else found


def workspace(record: Record) -> WorkspaceFiles:
    """A file that cannot be rendered is left out and flagged, and costs no other file."""
    written, faults = _written(record)
    protocol, files = record.protocol, {path: text for path, (_, text) in written.items()}
    main = protocol.repository.record if protocol.repository else None
    kept = next((text for file, text in written.values() if file.path == main), "")
    summaries = [path for path, (file, _) in written.items() if file.summary] or list(files)
    printed = [path for path, (file, _) in written.items() if file.print] or summaries
    result = replace(
        record.result,
        flags=(*faults, *record.result.flags),
        caps=measure(protocol, kept, protocol.params) if kept else (),
        files=(*files, *ENGINE_FILES),
        summary=summaries[0] if summaries else "",
        printed=printed[0] if printed else "",
    )
    return WorkspaceFiles(
        result, files | {"evidence.md": printable(render_markdown(EVIDENCE, {"result": result}))}
    )


def exported(record: Record) -> dict[str, str]:
    """The files that go into a repository."""
    written, _ = _written(record)
    return {path: text for path, (file, text) in written.items() if file.export}


def _written(record: Record) -> tuple[dict[str, tuple[File, str]], list[Flag]]:
    """The protocol's files by path, and a flag for each that could not be rendered."""
    context, alerts = file_context(record), _alerts(record.result.flags)
    faults: list[Flag] = []

    def fault(file: File, error: TemplateError) -> None:
        faults.append(Flag("template", f"{file.path} was not written: {error}", alert=True))

    planned: dict[str, tuple[File, Any]] = {}
    for file in record.protocol.files or (TRANSCRIPT,):
        try:
            for item in _each(file, context):
                planned[_path(file, context | {"item": item}, planned)] = file, item
        except TemplateError as error:
            fault(file, error)
    # A protocol's own file of that name stands in for the memo.
    if all(path.casefold().partition("/")[0] != MEMO.path for path in planned):
        try:
            if memo := memo_context(record):
                planned = {MEMO.path: (MEMO, memo)} | planned
        except TemplateError as error:
            fault(MEMO, error)
    context["paths"] = (*planned, *ENGINE_FILES)
    written = {}
    for path, (file, item) in planned.items():
        markdown = path.casefold().endswith((".md", ".markdown"))
        fill = render_markdown if markdown else render
        try:
            names = item if file is MEMO else context | {"item": item}
            text = fill(file.template, names, "template").strip() + "\n"
        except TemplateError as error:
            fault(file, error)
        else:
            written[path] = file, printable(alerts + text if markdown else text)
    return written, faults


def _each(file: File, context: dict[str, Any]) -> list[Any]:
    if file.when and not evaluate(file.when, context, "when"):
        return []
    values = evaluate(file.each, context, "each") if file.each else [None]
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise TemplateError("`each` must give a list.")
    return list(values)


def _path(file: File, context: dict[str, Any], taken: dict[str, Any]) -> str:
    path = wellformed(render(file.path, context, "path")).strip()
    if cause := unsafe_path(path):
        raise TemplateError(f'"{path}" cannot be written: {cause}.')
    if len(taken) >= MAX_FILES:
        raise TemplateError(f'"{path}" passes the limit of {MAX_FILES:,} files.')
    path = normpath(path)
    # Some file systems ignore letter case, and on none is a file also a folder.
    new = f"{path}/".casefold()
    for old in (f"{other}/".casefold() for other in taken):
        if new.startswith(old) or old.startswith(new):
            raise TemplateError(f'"{path}" comes twice, as a file or as a folder.')
    return path


def _alerts(flags: Iterable[Flag]) -> str:
    notes = (f"> **Note:** {' '.join(f.text.split())}\n\n" for f in flags if f.alert)
    return as_text("".join(notes))
