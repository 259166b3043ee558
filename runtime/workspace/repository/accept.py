"""Accepting a verdict: one entry added to the repository's list of decisions."""

import io
import re
from pathlib import Path

from ruamel.yaml import YAML

from runtime.documents.toml import read_text
from runtime.protocols.results.caps import record_path
from runtime.protocols.results.files import file_context
from runtime.protocols.results.record import Record
from runtime.protocols.templates.render import render
from runtime.system.writing import write_whole
from runtime.values.errors import InputError
from runtime.workspace.repository.plan import kept_in, parse_yaml

_MAX_BYTES = 20_000_000


def accept(record: Record, repo: Path) -> tuple[Path, bool]:
    """The file that lists the decision, and whether the entry is new there."""
    protocol = record.protocol
    if not (rule := protocol.repository and protocol.repository.accept):
        raise InputError(f"{protocol.name} keeps no list of decisions, so there is none to add to.")
    if not record.result.verdict:
        raise InputError(f"The run is {record.result.status}, and has no verdict to accept.")
    context = file_context(record) | {"record": record_path(protocol, record.brief.question)}
    entry = {key: render(template, context).strip() for key, template in rule.entry.items()}
    target = kept_in(repo, rule.file)
    text = read_text(target, _MAX_BYTES) if target.exists() else ""
    yaml = _in_the_style_of(text)
    held = parse_yaml(yaml, text, target)
    # A file of nothing but comments loads as None, and they would be lost.
    comments, data = ("", held) if held is not None else (text + "\n" * bool(text), {})
    if not isinstance(data, dict) or not isinstance(data.get(rule.under) or [], list):
        raise InputError(f'{target} was left as it is: "{rule.under}" must be a list at its top.')
    if entry in (data.get(rule.under) or []):
        return target, False
    if data.get(rule.under):
        data[rule.under].append(entry)
    else:
        data[rule.under] = [entry]
    written = io.StringIO()
    yaml.dump(data, written)
    newline = "\r\n" if text and b"\r\n" in target.read_bytes() else "\n"
    write_whole(repo, rule.file, (comments + written.getvalue()).replace("\n", newline).encode())
    return target, True


def _in_the_style_of(text: str) -> YAML:
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = 10_000
    yaml.explicit_start = text.startswith("---")
    dash = re.search(r"^( *)- ", text, re.MULTILINE)
    offset = min(len(dash[1]), 4) if dash else 2
    yaml.indent(mapping=2, sequence=offset + 2, offset=offset)
    return yaml
