"""Scripts that seats write, run by the one command that the user named for that."""

import shlex
from pathlib import Path
from typing import Any

import trio

from runtime.system.children import wait_in_thread
from runtime.system.processes import Finished, run_child
from runtime.system.secrets import scrub
from runtime.tools.checks import parse_command, report
from runtime.tools.project import Project
from runtime.tools.tool import Broken, Tool, object_schema
from runtime.values.calls import MAX_REPLY_BYTES
from runtime.values.change import BASE_FOLDER
from runtime.values.checked import REPRODUCED, Proof

SCRIPT_SECONDS = 60


class Scripts:
    def __init__(self, command: str, project: Project) -> None:
        self._command = parse_command("script", command, project.root)
        self._project = project
        self._turn = trio.Lock()

    def tool(self) -> Tool:
        script = {"type": "string", "description": "The whole script."}
        return Tool(
            "run_script",
            "Run a script in the project's folder. It is the standard input of a command that ends "
            f"in `{scrub(shlex.join(self._command[-2:]))}`. Expect no network, and to write only "
            "under /tmp.",
            object_schema({"script": script}),
            self._use,
            "scripts",
        )

    async def prove(self, script: str) -> Proof:
        """A failure that the base of a change shows too is not the change's."""
        folder = await wait_in_thread(self._project.path, "run")
        finished = await self._run(script, folder)
        said = await _report(finished)
        if not _shows(finished):
            return Proof(script, False, said)
        base = folder / BASE_FOLDER
        if await trio.Path(base).is_dir() and _shows(await self._run(script, base)):
            return Proof(script, False, f"{said}\n\nIt prints the same before the change.")
        return Proof(script, True, said)

    async def _use(self, arguments: dict[str, Any]) -> str:
        folder = await wait_in_thread(self._project.path, "run")
        return await _report(await self._run(arguments["script"], folder))

    async def _run(self, script: str, folder: Path) -> Finished:
        try:
            async with self._turn:
                return await run_child(
                    self._command,
                    stdin=f"{script}\n".encode(),
                    cwd=folder,
                    timeout=SCRIPT_SECONDS,
                    limit=MAX_REPLY_BYTES // 2,
                )
        except OSError as error:
            raise Broken(f"The script could not start: {error.strerror or error}.") from None


def _shows(finished: Finished) -> bool:
    return REPRODUCED in map(str.strip, finished.stdout.splitlines())


async def _report(finished: Finished) -> str:
    end = f"was stopped after {SCRIPT_SECONDS} seconds"
    end = end if finished.timed_out else f"ended with exit code {finished.code}"
    return f"The script {end}.{await report(finished)}"
