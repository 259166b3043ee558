"""A program from the user's settings, such as an agent's CLI, in the place of a model."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType

import trio

from runtime.models.provider import Progress, ProviderContext, ProviderError, Spec
from runtime.models.providers import command_output as output
from runtime.models.providers.command_tools import as_reply, prompt_with_tools
from runtime.settings import Command, Settings
from runtime.system.processes import Finished, run_child
from runtime.text.names import nearest
from runtime.values.calls import DEFAULT_MAX_TOKENS, MAX_REPLY_BYTES, Profile, Reply, Request
from runtime.values.text import EMPTY

GRACE = 30
"""Lets a command's own time limit, with its better message, end it first."""
_MOST_OUTPUT = 4 * MAX_REPLY_BYTES
"""Of either stream. It leaves room for a log, and for a reply that is escaped as JSON."""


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
    return settings.commands[spec.model].timeout + GRACE


def profile_for(context: int, *, tools: bool) -> Profile:
    return Profile(context=context, max_output=min(DEFAULT_MAX_TOKENS, context // 4), tools=tools)


async def run_command(
    command: Command,
    task: str,
    files: Mapping[str, str] = MappingProxyType({}),
    variables: Mapping[str, str] = MappingProxyType({}),
) -> Finished:
    """Run it once, in a scratch folder that holds only `files`. Raises `OSError`."""
    with tempfile.TemporaryDirectory(prefix="moot-", ignore_cleanup_errors=True) as scratch:
        for name, text in files.items():
            await trio.Path(scratch, name).write_text(text, encoding="utf-8")
        return await run_child(
            command.args,
            stdin=task.encode(),
            cwd=Path(scratch),
            timeout=command.timeout,
            env=command.env,
            variables=variables,
            limit=_MOST_OUTPUT,
            end_at_limit=True,
        )


class CommandProvider:
    """The task goes to standard input, and standard output is the reply."""

    def __init__(self, name: str, command: Command) -> None:
        self._name = name
        self._command = command
        self._has_worked = False

    async def profile(self) -> Profile:
        return profile_for(self._command.context, tools=self._command.tools)

    async def complete(self, request: Request, progress: Progress) -> Reply:
        task = f"{request.system}\n\n{prompt_with_tools(request)}".strip() + "\n"
        try:
            finished = await run_command(self._command, task)
        except OSError as error:
            raise ProviderError(
                f"The command {self._name!r} cannot start ({error}). "
                "Check its `args` in your settings."
            ) from None
        if len(finished.stdout.encode()) > MAX_REPLY_BYTES:
            return Reply(EMPTY, "malformed")
        text = output.without_log_lines(output.plain(finished.stdout), request)
        self._require_reply(finished, text, request)
        self._has_worked = True
        reply = as_reply(output.without_secrets(text, self._command.env), request)
        progress.content(reply.text if reply.stop == "end" else "")
        return reply

    async def aclose(self) -> None:
        """Nothing outlives a call."""

    def _require_reply(self, finished: Finished, text: str, request: Request) -> None:
        step = "Run it by hand, then check its `args` and `env` in your settings"
        if finished.timed_out:
            what = f"took more than {self._command.timeout:g} s"
            step = "Raise its `timeout` in your settings"
        elif finished.truncated:
            what = "was ended for flooding its output"
        elif finished.code:
            what = f"exited with status {finished.code}"
        elif output.is_notice(text, request):
            raise self._error("printed a notice in place of a reply", finished, step, again=False)
        elif not text and (finished.stdout + finished.stderr).strip():
            what = "gave no reply"
        else:
            return
        # An exit status does not tell an outage from a missing login, but an earlier reply does.
        raise self._error(what, finished, step, again=self._has_worked)

    def _error(self, what: str, finished: Finished, step: str, *, again: bool) -> ProviderError:
        said = output.printed(finished)
        lasting = output.QUOTA.search(said) or output.LOGIN.search(said)
        message = f"The command {self._name!r} {what} ({said}). {step}."
        return ProviderError(message, retryable=again and not lasting, usage=None)
