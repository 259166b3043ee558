"""What the built-in seats for coding agents share: the user's own program, under their login."""

import os
import re
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec import Struct

from runtime.models.provider import Progress, ProviderContext, ProviderError, Spec
from runtime.models.providers import command_output as output
from runtime.models.providers.command import GRACE, profile_for, run_command
from runtime.models.providers.command_tools import as_reply, prompt_with_tools, tools_open
from runtime.models.providers.strict import strict_schema
from runtime.settings import AgentSettings, Command, Settings
from runtime.system.processes import Finished
from runtime.values.calls import Effort, Profile, Reply, Request, Stop, Usage
from runtime.values.text import EMPTY, Text

SYSTEM_FILE, SCHEMA_FILE = "system.md", "schema.json"
"""In the folder where the program runs."""

_PROXIES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY")
_NETWORK = (*_PROXIES, *map(str.lower, _PROXIES), "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS")
_UNKNOWN_FLAG = re.compile(r"^error: (?:unknown option|unexpected argument)", re.MULTILINE)
_OUTAGE = re.compile(
    r"(?:status:?|error:) (?:408|409|429|5\d\d)\b|overloaded|high demand|at capacity"
    r"|disconnected|connection|timed out",
    re.IGNORECASE,
)


class Outcome(Struct, frozen=True, kw_only=True):
    """What the program reported of one call."""

    text: str = ""
    stop: Stop = "end"
    usage: Usage | None = None
    error: str = ""


class Agent(Struct, frozen=True, kw_only=True):
    """One coding agent's command line."""

    title: str
    program: str
    package: str
    """Its name on npm."""
    login: str
    """The command that logs in."""
    passed: tuple[str, ...]
    """The variables that lead to its login. An API key is not one of them."""
    variables: Mapping[str, str] = {}
    arguments: Callable[[Effort, str | None], list[str]]
    """From the effort and the schema to enforce."""
    read: Callable[[str], Outcome | None]
    """From its standard output. None when that holds no report."""

    def find(self) -> str | None:
        found = shutil.which(self.program, path=os.environ.get("MOOT_AGENT_PATH") or None)
        return str(Path(found).absolute()) if found else None

    def missing(self, spec: Spec, settings: Settings) -> str:
        if self.find():
            return ""
        return (
            f"{spec} needs {self.title}, and `{self.program}` was not found. "
            f"Run `npm install -g {self.package}`, then `{self.login}`."
        )

    def create(self, spec: Spec, context: ProviderContext) -> "AgentProvider":
        return AgentProvider(self, spec, _settings_of(spec, context.settings))


def timeout(spec: Spec, settings: Settings) -> float:
    return _settings_of(spec, settings).timeout + GRACE


def assume(spec: Spec, settings: Settings) -> Profile:
    return profile_for(_settings_of(spec, settings).context, tools=True)


def _settings_of(spec: Spec, settings: Settings) -> AgentSettings:
    return settings.agents.get(spec.kind, AgentSettings())


class AgentProvider:
    def __init__(self, agent: Agent, spec: Spec, settings: AgentSettings) -> None:
        self._agent, self._spec, self._settings = agent, spec, settings
        self._passed = (*agent.passed, *_NETWORK, *settings.env)

    async def profile(self) -> Profile:
        return profile_for(self._settings.context, tools=True)

    async def complete(self, request: Request, progress: Progress) -> Reply:
        finished = await self._run(request)
        if finished.truncated:
            return Reply(EMPTY, "malformed")
        outcome = self._agent.read(output.plain(finished.stdout))
        if outcome is None:
            raise self._unreported(finished)
        if outcome.error:
            raise self._reported(outcome)
        text = output.without_secrets(outcome.text.strip(), self._passed)
        if outcome.stop != "end":
            return Reply(Text(text), outcome.stop, outcome.usage)
        reply = as_reply(text, request, outcome.usage)
        progress.content(reply.text if reply.stop == "end" else "")
        return reply

    async def aclose(self) -> None:
        """Nothing outlives a call."""

    async def _run(self, request: Request) -> Finished:
        agent, settings, schema = self._agent, self._settings, None
        # An enforced schema would leave no way to call a tool.
        if request.schema and not tools_open(request):
            strict = strict_schema(request.schema, bounds=False)
            schema = bytes(strict).decode() if strict else None
        model = [f"--model={self._spec.model}"] if self._spec.model else []
        program = agent.find()
        if program is None:
            raise ProviderError(agent.missing(self._spec, Settings()))
        args = (program, *agent.arguments(request.effort, schema), *model, *settings.args)
        files = {SYSTEM_FILE: request.system or "Do the task.", SCHEMA_FILE: schema or ""}
        # The heading keeps a prompt that starts with a slash from being read as a command.
        task = f"# Task\n\n{prompt_with_tools(request)}\n"
        try:
            command = Command(args, settings.timeout, self._passed)
            return await run_command(command, task, files, agent.variables)
        except OSError as error:
            raise ProviderError(f"{agent.title} cannot start ({error}).") from None

    def _unreported(self, finished: Finished) -> ProviderError:
        agent, said = self._agent, output.printed(finished)
        table = f"[agents.{self._spec.kind}] in the settings"
        if finished.timed_out:
            return ProviderError(
                f"{agent.title} took more than {self._settings.timeout:g} s ({said}). "
                f"Check the network, or raise `timeout` under {table}.",
                usage=None,
            )
        if _UNKNOWN_FLAG.search(output.plain(finished.stderr)):
            own = f" Or correct `args` under {table}." if self._settings.args else ""
            return ProviderError(
                f"This {agent.title} is too old for the flags that it was given ({said}). "
                f"Run `npm install -g {agent.package}@latest`.{own}"
            )
        return ProviderError(
            f"{agent.title} exited with status {finished.code} and no reply ({said}).", usage=None
        )

    def _reported(self, outcome: Outcome) -> ProviderError:
        agent, said = self._agent, " ".join(outcome.error.split())
        usage = outcome.usage or Usage()
        if output.QUOTA.search(said):
            message = f"The plan's allowance for {agent.title} is used up ({said})."
        elif output.LOGIN.search(said):
            message = f"{agent.title} is not logged in ({said}). Run `{agent.login}`."
        else:
            retryable = bool(_OUTAGE.search(said))
            return ProviderError(f"{agent.title} failed: {said}", retryable=retryable, usage=usage)
        return ProviderError(message, usage=usage)
