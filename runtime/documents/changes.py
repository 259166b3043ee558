"""From a range or a patch to a change, and the documents that show it. It blocks."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from runtime.documents import diffs, limits
from runtime.documents.diffs import FileDiff
from runtime.documents.errors import Unreadable
from runtime.documents.formats import is_patch
from runtime.documents.git import BRANCH, Git, Sides
from runtime.system.secrets import scrub
from runtime.text.words import excerpt
from runtime.values.brief import SCRUBBED, Document
from runtime.values.change import Change, ChangedFile
from runtime.values.errors import InputError
from runtime.values.text import Text

PARTS, CONTEXT = "diff/", "context/"
"""How the documents' names begin: the parts of the diff, and what goes with every part."""

_LISTED_FILES = 150
_MESSAGE_TOKENS = 2000


class Split(NamedTuple):
    """How a diff is shared out."""

    tokens: int
    most: int
    skip: Sequence[str]
    """Patterns, as in .gitignore, of generated files."""


class ReadChange(NamedTuple):
    change: Change
    documents: tuple[Document, ...]
    repository: Path | None


def read_change(
    wanted: str | None, documents: Sequence[Document], root: Path | None, split: Split
) -> ReadChange:
    """`wanted` is a range. If it is empty, a patch among the documents comes before the branch.

    With None and no patch, the documents themselves are the change, as new files.
    """
    patches = [] if wanted else [d for d in documents if is_patch(d.name, d.text)]
    context = [each for each in documents if each not in patches]
    git = None
    if len(patches) > 1:
        raise InputError(f"There are {len(patches)} patches. Give one, or a range with --diff.")
    if patches:
        name, text = patches[0].name, patches[0].text
        sides, files = Sides(name, "", ""), diffs.parse(text, name)
        if root:
            git = Git(root)
            if not (applied := git.around(text, name)):
                raise InputError(
                    f"{name} does not apply to HEAD in {git.top}. Check out its base, or leave "
                    "out --root to have the patch read by itself."
                )
            sides, files = applied, diffs.parse(git.diff(applied), name)
    elif wanted is None and documents:
        sides = Sides(", ".join(each.name for each in documents[:5]), "", "")
        files, context = [diffs.as_new(each.name, each.text) for each in documents], []
    elif wanted is None:
        raise InputError("There is no change. Give a range as `diff`, or a patch as a document.")
    else:
        git = Git(root or Path.cwd())
        sides = git.sides(wanted or BRANCH)
        files = diffs.parse(git.diff(sides), sides.title)
    change, parts = _shared_out(sides, files, split)
    shared = [Document(f"{CONTEXT}{each.name}", each.text, each.notices) for each in context]
    overview = Document(f"{CONTEXT}the change", _overview(change, sides.messages))
    return ReadChange(change, (overview, *shared, *parts), git.top if git else None)


def _shared_out(sides: Sides, files: list[FileDiff], split: Split) -> tuple[Change, list[Document]]:
    from pathspec import GitIgnoreSpec

    if not files:
        raise InputError(
            f"The diff is empty: nothing changed in {sides.title}. Name another range."
        )
    generated = GitIgnoreSpec.from_lines(split.skip)
    skipped = {f.path: "generated" for f in files if generated.match_file(f.path)}
    skipped |= {file.path: "binary" for file in files if file.binary}
    if not (shown := [file for file in files if file.path not in skipped]):
        raise InputError(f"Only binary and generated files changed in {sides.title}.")
    try:
        limits.check_text(len(diffs.written(shown).encode()))
    except Unreadable as error:
        raise InputError(f"The diff {error}") from None
    documents, where = [], {file.path: dict[str, None]() for file in files}
    for number, part in enumerate(diffs.in_parts(shown, split.tokens, split.most), 1):
        notices = tuple(
            f"What looks like a key or a password was removed from {file.path}."
            for file in part
            if any(SCRUBBED in row for row in file.rows)
        )
        documents.append(Document(f"{PARTS}part-{number}", Text(diffs.written(part)), notices))
        for file in part:
            where[file.path][documents[-1].name] = None
    listed = [
        *(ChangedFile(f.path, f.status, (*where[f.path],), skipped.get(f.path, "")) for f in files),
        *(ChangedFile(path, "added", skipped="untracked and hidden") for path in sides.left_out),
    ]
    return Change(sides.title, tuple(listed), sides.base, sides.revision), documents


def _overview(change: Change, messages: str) -> Text:
    lines = [f"The change is {change.title}. Its files:"]
    for file in change.files[:_LISTED_FILES]:
        where = f"not shown, being {file.skipped}" if file.skipped else " and ".join(file.parts)
        lines.append(f"- {file.path} ({file.status}): {where}")
    if (more := len(change.files) - _LISTED_FILES) > 0:
        lines.append(f"- and {more:,} more")
    if messages:
        lines += ["", "Its commit messages:", excerpt(scrub(messages), _MESSAGE_TOKENS)]
    return Text("\n".join(lines))
