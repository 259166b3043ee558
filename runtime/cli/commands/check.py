"""The command that validates a protocol, or a transcript that was exported to a repository."""

from pathlib import Path

import click

from runtime.cli import flags
from runtime.cli.format.outline import mermaid, outline
from runtime.cli.modes import WITH_MODES, every_mode, protocol_among
from runtime.cli.terminal import say
from runtime.documents.briefs import read_brief
from runtime.protocols.language.loading import beside, load, locate


@click.command("check", context_settings=WITH_MODES)
@click.argument("words", nargs=-1, metavar="FILE")
@flags.mode_flags
@click.option("--mermaid", "drawn", is_flag=True, help="Print the plan as a Mermaid flowchart.")
@click.option("--strict", is_flag=True, help="Fail if a transcript passes a cap.")
def command(
    words: tuple[str, ...], mode: str | None, parameters: dict[str, str], drawn: bool, strict: bool
) -> int:
    """Validate a protocol in every mode, and show the plan of one.

    FILE is a TOML file or a bundled name. A .md file is taken for an exported transcript, and is
    measured against its caps.
    """
    file, mode, values = protocol_among(words, mode, parameters)
    if file.lower().endswith(".md"):
        from runtime.cli.format.repository import check_transcript

        return check_transcript(Path(file), strict)
    protocol = load(file, mode, values)
    modes = every_mode(file, protocol, values)
    if protocol.example:
        read_brief(beside(locate(file), protocol.example))
    say("\n".join(mermaid(protocol) if drawn else outline(protocol, modes)))
    return 0
