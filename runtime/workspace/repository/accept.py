"""Accepting a verdict: a decision record, or an entry in the protocol's own list of decisions."""

import io
import re
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace
from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from runtime.documents.decoding import encoding_of
from runtime.documents.toml import read_text
from runtime.protocols.language.paths import unsafe_path
from runtime.protocols.language.schema import Accept
from runtime.protocols.results.caps import record_path
from runtime.protocols.results.files import MEMO, file_context, workspace
from runtime.protocols.results.record import Record
from runtime.protocols.templates.render import render
from runtime.system.writing import one_at_a_time, write_whole
from runtime.text.words import slug
from runtime.values.errors import InputError
from runtime.workspace.repository.export import (
    commit_once,
    exported_to,
    holds_record,
    require_committable,
)
from runtime.workspace.repository.plan import kept_in, parse_yaml

RECORDS = "docs/decisions"

_MAX_BYTES = 20_000_000


class Accepted(NamedTuple):
    path: Path
    new: bool
    committed: bool


def default_repository(record: Record, folder: Path, into: str | None, *, commit: bool) -> Path:
    if not _own_list(record, into):
        return Path()
    repo = exported_to(record, folder)
    if commit and not repo:
        raise InputError("--commit needs a repository. Name it with --repo DIR.")
    return repo or folder


def accept(record: Record, repo: Path, into: str | None, *, commit: bool) -> Accepted:
    if not record.result.verdict:
        raise InputError(f"The run is {record.result.status}, and has no verdict to accept.")
    if commit:
        require_committable(repo)
    with one_at_a_time(repo):
        if rule := _own_list(record, into):
            # Writing to a link's own name would replace the link, and leave its file behind.
            path = kept_in(repo, rule.file).resolve().relative_to(repo.resolve()).as_posix()
            new = _add_entry(record, replace(rule, file=path), repo)
            # The entry points to the transcript, so they belong in one commit.
            transcript = record_path(record.protocol, record.brief.question)
            paths = [path, transcript] if holds_record(record, repo) else [path]
        else:
            path = _memo_path(record, into or RECORDS)
            paths, new = [path], _write_memo(record, repo, path)
        return Accepted(repo / path, new, commit and commit_once(record, repo, paths))


def _own_list(record: Record, into: str | None) -> Accept | None:
    rule = record.protocol.repository
    return rule.accept if rule and not into else None


def _memo_path(record: Record, folder: str) -> str:
    if cause := unsafe_path(f"{folder}/{MEMO.path}"):
        raise InputError(f'--into "{folder}" cannot be used: {cause}.')
    # The id's last part tells a revisit from the debate of the same day and question.
    words = (record.started[:10], record.brief.question, record.id.rpartition("-")[2])
    return f"{folder}/{'-'.join(map(slug, words))}.md"


def _write_memo(record: Record, repo: Path, path: str) -> bool:
    """A record that is there stays as it is, since people edit them."""
    if not (memo := workspace(record).files.get(MEMO.path)):
        raise InputError(f"The run has no {MEMO.path} to accept. Name a debate or a revisit.")
    if kept_in(repo, path).exists():
        return False
    write_whole(repo, path, f"{memo}\n*Accepted from the debate {slug(record.id)}.*\n".encode())
    return True


def _add_entry(record: Record, rule: Accept, repo: Path) -> bool:
    context = file_context(record) | {"record": record_path(record.protocol, record.brief.question)}
    at = "repository.accept.entry"
    # Unquoted, a YAML 1.1 reader takes "no" for false and "1:30" for 90.
    entry = {
        key: DoubleQuotedScalarString(render(template, context, f"{at}.{key}").strip())
        for key, template in rule.entry.items()
    }
    target = kept_in(repo, rule.file)
    text = read_text(target, _MAX_BYTES) if target.exists() else ""
    yaml = _in_the_style_of(text)
    held = parse_yaml(yaml, text, target)
    # A file of nothing but comments loads as None, and they would be lost.
    comments, data = ("", held) if held is not None else (text + "\n" * bool(text), {})
    if not isinstance(data, dict) or not isinstance(data.get(rule.under) or [], list):
        raise InputError(f'{target} was left as it is: "{rule.under}" must be a list at its top.')
    if entry in (data.get(rule.under) or []):
        return False
    if data.get(rule.under):
        data[rule.under].append(entry)
    else:
        data[rule.under] = [entry]
    written = io.StringIO()
    yaml.dump(data, written)
    saved = target.read_bytes() if text else b""
    whole = (comments + written.getvalue()).replace("\n", "\r\n" if b"\r\n" in saved else "\n")
    # In its own encoding, so that a wrong guess at it spoils nothing. YAML reads these escapes.
    content = whole.encode(encoding_of(saved) if saved else "utf-8", "backslashreplace")
    write_whole(repo, rule.file, content, durable=True)
    return True


def _in_the_style_of(text: str) -> YAML:
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = 10_000
    yaml.explicit_start = text.startswith("---")
    dash = re.search(r"^( *)- ", text, re.MULTILINE)
    offset = min(len(dash[1]), 4) if dash else 2
    yaml.indent(mapping=2, sequence=offset + 2, offset=offset)
    return yaml
