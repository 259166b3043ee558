"""Commands that the user allowed by name. A model picks a name, and never writes a command."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import trio

from runtime.documents.pieces import take
from runtime.system.children import wait_in_thread
from runtime.system.processes import Finished, run_child
from runtime.system.secrets import scrub
from runtime.tools.project import Project
from runtime.tools.tool import PAGE_TOKENS, Broken, Tool, object_schema
from runtime.values.calls import MAX_REPLY_BYTES
from runtime.values.errors import InputError

CHECK_SECONDS = 300

_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.""")
_NEEDS_SHELL = re.compile(r"[|;<>`&]|\$[({A-Za-z_]|^\s*\w+=")


class Checks:
    def __init__(self, commands: Mapping[str, str], project: Project) -> None:
        self._project = project
        self._commands = {
            name: parse_command(name, commands[name], project.root) for name in sorted(commands)
        }
        # Two runs of a test suite in one folder spoil each other's results.
        self._turn = trio.Lock()

    def tool(self) -> Tool:
        name = {"type": "string", "enum": list(self._commands), "description": "Which check."}
        return Tool(
            "run_check",
            "Run one of the checks that the user allowed, such as a test suite. Returns its exit "
            "code and output.",
            object_schema({"name": name}),
            self._run,
            "checks",
        )

    async def _run(self, arguments: dict[str, Any]) -> str:
        name = arguments["name"]
        folder = await wait_in_thread(self._project.path, "run")
        try:
            async with self._turn:
                finished = await run_child(
                    self._commands[name],
                    cwd=folder,
                    timeout=CHECK_SECONDS,
                    limit=MAX_REPLY_BYTES // 2,
                )
        except OSError as error:
            raise Broken(f"The check {name} could not start: {error.strerror or error}.") from None
        output = await report(finished)
        if finished.timed_out:
            raise Broken(f"The check {name} was stopped after {CHECK_SECONDS} seconds.{output}")
        return f"The check {name} ended with exit code {finished.code}.{output}"


async def report(finished: Finished) -> str:
    """What a command printed, as paragraphs to follow a sentence on how it ended."""
    streams = {"Output": finished.stdout, "Error output": finished.stderr}
    printed = {label: text for label, text in streams.items() if text.strip()}
    output = ""
    for label, text in printed.items():
        ends = await wait_in_thread(_ends, text, PAGE_TOKENS // len(printed))
        output += f"\n\n{label}:\n{ends}"
    return output


def _ends(text: str, max_tokens: int) -> str:
    """The start and the end of long output: test runners put their summary last."""
    text = scrub(re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", text)).rstrip()
    if take(text, max_tokens) == text:
        return text
    head, tail = take(text, max_tokens // 3), take(text[::-1], max_tokens * 2 // 3)[::-1]
    return f"{head.rstrip()}\n[The middle of the output is cut here.]\n{tail.lstrip(chr(10))}"


def parse_command(name: str, line: str, folder: Path) -> list[str]:
    if not re.fullmatch(r"\w[\w .:-]{0,63}", name):
        raise InputError(f'{name[:80]!r} cannot name a check. Use a short word, such as "tests".')
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise InputError(f"The check {name} cannot be read: {error}. Mend its quotes.") from None
    if not words or "\0" in line:
        raise InputError(f'The check {name} has no command. Write {name}="pytest -q", for example.')
    if found := _NEEDS_SHELL.search(_QUOTED.sub("''", line)):
        raise InputError(
            f"The check {name} uses {found[0].strip()!r}, but checks run without a shell. "
            "Put the line in a script, or write sh -c '...'."
        )
    program = os.path.expanduser(words[0])  # noqa: PTH111  Path.expanduser can raise.
    if not shutil.which(folder / program if "/" in program else program):
        raise InputError(
            f"The check {name} runs {program!r}, which is not an executable on PATH or a path "
            f"from {folder}. Install it, or give its full path."
        )
    # It may run in a checkout, which lacks untracked programs and must not replace the user's own.
    return [str(folder / program) if "/" in program else program, *words[1:]]
