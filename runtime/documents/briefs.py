"""Briefs as users write them: a TOML file, or cases on the command line."""

import os
import re
from pathlib import Path

from msgspec import Struct

from runtime.documents.toml import BACKSLASH_HINT, read_toml
from runtime.text.structs import convert
from runtime.values.brief import Case
from runtime.values.errors import InputError
from runtime.values.text import wellformed


class BriefFile(Struct, frozen=True):
    """A brief whose documents are not read yet. Flags may supply what it leaves out."""

    question: str = ""
    documents: tuple[Path, ...] = ()
    cases: tuple[Case, ...] = ()
    constraints: tuple[str, ...] = ()


class _Written(Struct, frozen=True):
    question: str = ""
    documents: tuple[str, ...] = ()
    cases: tuple[Case | str, ...] = ()
    constraints: tuple[str, ...] = ()


def read_brief(path: str | Path) -> BriefFile:
    written = convert(read_toml(path), _Written, str(path))
    cases: dict[str, Case] = {}
    for index, entry in enumerate(written.cases):
        try:
            case = parse_case(entry) if isinstance(entry, str) else _trimmed(entry)
            if case.name.casefold() in cases:
                raise InputError(f'Two cases are named "{case.name}". Rename one.')
        except InputError as error:
            raise InputError(f"{path}: cases[{index}]: {error}") from None
        cases[case.name.casefold()] = case
    return BriefFile(
        written.question.strip(),
        tuple(_locate(name, Path(path), index) for index, name in enumerate(written.documents)),
        tuple(cases.values()),
        tuple(filter(None, map(str.strip, written.constraints))),
    )


def parse_case(text: str) -> Case:
    """Read `NAME: TEXT`. A colon with a space after it wins, so a name may hold `10:30`."""
    text = wellformed(text)
    colon = re.search(r":\s|：", text) or re.search(r":(?!//)", text)
    name, context = (text[: colon.start()], text[colon.end() :]) if colon else ("", "")
    if not (name.strip() and context.strip()):
        raise InputError(
            f'The case {text[:60]!r} needs a name and a text. Write "NAME: TEXT", such as '
            '"Outage: the primary database is down for an hour".'
        )
    return _trimmed(Case(name, context))


def _trimmed(case: Case) -> Case:
    if not case.name.strip():
        raise InputError("The case has an empty name. Give it one.")
    return Case(" ".join(case.name.split()), case.context.strip(), case.specifics.strip())


def _locate(name: str, brief: Path, index: int) -> Path:
    if not name.strip():
        # As a path, this would stand for the brief's whole folder.
        raise InputError(f"{brief}: documents[{index}]: the path is empty. Name a file or folder.")
    if re.search(r"[\x00-\x1f]", name.rstrip()):
        raise InputError(
            f"{brief}: documents[{index}]: {name[:80]!r} has a control character. {BACKSLASH_HINT}"
        )
    folder = brief.absolute().parent
    if os.path.lexists(folder / name):
        return folder / name
    # Path.expanduser raises for a name such as "~draft.md".
    return folder / os.path.expanduser(name.strip().replace("\\", "/"))  # noqa: PTH111
