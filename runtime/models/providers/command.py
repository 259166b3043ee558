"""A program from the user's settings, such as an agent's CLI, in the place of a model."""

import tempfile
from pathlib import Path

from runtime.models.provider import Progress, ProviderContext, ProviderError, Spec
from runtime.settings import Command, Settings
from runtime.system.processes import Finished, run_child, scrub
from runtime.text.names import nearest
from runtime.values.calls import DEFAULT_MAX_TOKENS, MAX_REPLY_BYTES, Profile, Reply, Request
from runtime.values.text import EMPTY, Text

_LONGEST_DETAIL = 400
_GRACE = 30
"""Lets a command's own time limit, with its better message, end it first."""


def create(spec: Spec, context: ProviderContext) -> "CommandProvider":
    return CommandProvider(spec.model, context.settings.commands[spec.model])


def missing(spec: Spec, settings: Settings) -> str:
    if spec.model in settings.commands:
        return ""
    known = nearest(spec.model, settings.commands) if settings.commands else ""
    return (
        f'No command "{spec.model}" is defined.{known} '
        f"Define it under [commands.{spec.model}] in the settings."
    )


def timeout(spec: Spec, settings: Settings) -> float:
    return settings.commands[spec.model].timeout + _GRACE


class CommandProvider:
    """The task goes to standard input, and standard output is the reply."""

    def __init__(self, name: str, command: Command) -> None:
        self._name = name
        self._command = command
        self._has_worked = False

    async def profile(self) -> Profile:
        context = self._command.context
        return Profile(context=context, max_output=min(DEFAULT_MAX_TOKENS, context // 4))

    async def complete(self, request: Request, progress: Progress) -> Reply:
        task = f"{request.system}\n\n{request.prompt}".strip() + "\n"
        try:
            finished = await self._run(task)
        except OSError as error:
            raise self._error(f"cannot start ({error})", "Check its `args`") from None
        if finished.timed_out:
            what = f"took more than {self._command.timeout:g} s"
            raise self._error(what, "Raise its `timeout`", ran=True)
        if finished.code:
            said = " ".join(scrub(finished.stderr.strip() or finished.stdout).split())
            what = f"exited with status {finished.code} ({said[-_LONGEST_DETAIL:] or 'no output'})"
            raise self._error(what, "Run it by hand, then check its `args` and `env`", ran=True)
        self._has_worked = True
        # One byte more than a reply may hold was kept, to tell this from a long standard error.
        if len(finished.stdout.encode()) > MAX_REPLY_BYTES:
            return Reply(EMPTY, "malformed")
        text = Text(scrub(finished.stdout).strip())
        progress.content(text)
        return Reply(text)

    async def aclose(self) -> None:
        """Nothing outlives a call."""

    async def _run(self, task: str) -> Finished:
        with tempfile.TemporaryDirectory(prefix="moot-", ignore_cleanup_errors=True) as scratch:
            return await run_child(
                self._command.args,
                stdin=task.encode(),
                cwd=Path(scratch),
                timeout=self._command.timeout,
                env=self._command.env,
                limit=MAX_REPLY_BYTES + 1,
            )

    def _error(self, what: str, step: str, *, ran: bool = False) -> ProviderError:
        message = f"The command {self._name!r} {what}. {step} in your settings."
        if not ran:
            return ProviderError(message)
        # An exit status does not tell an outage from a missing login, but an earlier reply does.
        return ProviderError(message, retryable=self._has_worked, usage=None)
