"""The command that copies a bundled protocol to edit."""

import os
import re
from pathlib import Path

import click

from runtime.cli.terminal import command_line, program, say
from runtime.documents.toml import read_toml
from runtime.protocols.language.loading import BUNDLED, bundled
from runtime.text.names import pick
from runtime.values.errors import InputError

_SCHEMA = "protocol.schema.json"


@click.command("new")
@click.argument("name")
@click.option("--from", "source", metavar="PROTOCOL", required=True, help="A bundled protocol.")
def command(name: str, source: str) -> None:
    """Copy a bundled protocol to NAME.toml, and its example to examples/NAME/ beside it."""
    original = bundled()[pick(Path(source).stem.replace("-", "_"), bundled(), "protocol")]
    target = Path(name if name.lower().endswith(".toml") else f"{name}.toml")
    if not re.fullmatch(r"\w[\w .-]*", target.stem):
        raise InputError(f'"{name}" cannot name a protocol. Use letters, digits, - and _.')
    files = _copies(original, target)
    for path in files:
        if os.path.lexists(path):
            raise InputError(f"{path} exists already. Choose another name, or move it away.")
    if not os.path.lexists(schema := target.with_name(_SCHEMA)):
        files[schema] = (BUNDLED / _SCHEMA).read_bytes()
    _write(files)
    for path in files:
        say(f"Wrote {path}")
    say(f"Check it: {program()} {command_line(['check', str(target)])}")
    say(f"Run it:   {program()} {command_line([str(target)])}")


def _copies(original: Path, target: Path) -> dict[Path, bytes]:
    example = Path(read_toml(original)["example"])
    old, new = BUNDLED / example.parent, Path("examples", target.stem)
    text = original.read_text("utf-8").replace(f'"{example}"', f'"{new / example.name}"')
    return {target: text.encode(errors="surrogateescape")} | {
        target.parent / new / path.relative_to(old): path.read_bytes()
        for path in sorted(old.rglob("*"))
        if path.is_file()
    }


def _write(files: dict[Path, bytes]) -> None:
    """All of them or none."""
    written = []
    for path, content in files.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                written.append(path)
                file.write(content)
        except OSError as error:
            for each in written:
                each.unlink()
            raise InputError(
                f"Cannot write {error.filename or path}: {error.strerror}. Try another folder."
            ) from None
