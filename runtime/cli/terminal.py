"""What reaches the terminal. Results go to standard output, and all else to standard error.

rich is imported only by `console`, so that commands which print plain lines start quickly.
"""

import io
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from runtime.text.literal import no_commands

if TYPE_CHECKING:
    from rich.console import Console

# C0 and C1 controls but tab and newline; overrides of the text's direction; lone surrogates.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    """`text` such that it commands neither a terminal nor a CI runner."""
    spelled_out = _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))
    return no_commands(spelled_out)


def one_line(text: str, width: int) -> str:
    """The start of `text`, inert and on one line."""
    line = inert(" ".join(text[: width * 8].split()))
    return line if len(line) <= width else f"{line[: width - 3].rstrip()}..."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if not 0 < abs(amount) < 0.01 else f"${amount:.4f}"


def say(text: str = "") -> None:
    """Print a line of the result, inertly."""
    print(inert(text))


def say_json(value: Any) -> None:
    """Print JSON that reads the same under every locale, and cannot command a terminal."""
    import json

    import msgspec

    say_encoded(json.dumps(msgspec.to_builtins(value, enc_hook=str), indent=2))


def say_encoded(text: str) -> None:
    """Print ASCII JSON inertly. Unlike `say`, this leaves each value exactly as it is."""
    print(text.replace("##", "#\\u0023"))  # A CI runner obeys `##[name]` anywhere in a line.


def tell(text: str = "") -> None:
    """Print a line for the user, inertly. Nobody listening is no reason to stop a debate."""
    with suppress(OSError):
        print(inert(text), file=sys.stderr, flush=True)


def complain(message: str) -> None:
    tell(f"Error: {message}")


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def console(*, stderr: bool = False) -> "Console":
    """A console that reads no markup in what it prints. Pass text through `inert` first."""
    from rich.console import Console

    class Quiet(Console):
        def on_broken_pipe(self) -> None:
            self.quiet = True

    terminal = is_terminal(sys.stderr if stderr else sys.stdout)
    return Quiet(
        file=sys.stderr if stderr else sys.stdout,
        force_terminal=terminal,
        color_system="auto" if terminal and not os.environ.get("NO_COLOR") else None,
        soft_wrap=not terminal,
        markup=False,
        emoji=False,
        highlight=False,
    )


def program() -> str:
    """The words that start this program again from the user's shell."""
    script = Path(sys.argv[0]).name == "moot"
    path = Path(sys.argv[0] if script else sys.executable).absolute()
    found = shutil.which(path.name)
    word = path.name if found and Path(found).absolute() == path else str(path)
    return shlex.quote(word) + ("" if script else " -m runtime")


def command_line(words: Iterable[str]) -> str:
    """One line that a shell reads back as exactly these words."""
    return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    encoding = sys.stderr.encoding or "utf-8"
    if word.isprintable() and word.encode(encoding, "replace").decode(encoding) == word:
        return shlex.quote(word)
    raw = word.encode(errors="surrogateescape")
    spelled = (chr(b) if 32 <= b < 127 and b not in b"'\\" else f"\\{b:03o}" for b in raw)
    return f"$'{''.join(spelled)}'"


def shown(path: Path) -> str:
    """`path` from the current folder, if it lies under it."""
    try:
        return str(path.absolute().relative_to(Path.cwd()))
    except (OSError, ValueError):
        return str(path)


def settle_streams() -> None:
    """Make the standard streams exist, and take any character whatever the locale."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def drop_stdout() -> None:
    """Send the rest of standard output nowhere. Its buffer would fail again as Python exits."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def typed(text: str) -> str:
    """What the user typed, where the locale could not decode it: UTF-8, or else Windows-1252."""
    if not re.search("[\udc80-\udcff]", text):
        return text
    raw = os.fsencode(text)
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("cp1252", "replace")
