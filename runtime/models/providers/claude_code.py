"""Claude Code in a seat."""

import msgspec

from runtime.models.providers.command_agent import SYSTEM_FILE, Agent, Outcome
from runtime.models.providers.command_output import json_object
from runtime.values.calls import Effort, Stop, Usage

_ISOLATED = (
    "--safe-mode",  # No CLAUDE.md, hooks, plugins or memory. Unlike --bare, it keeps the login.
    "--restricted",  # No settings files, which can hold an API key.
    "--disable-slash-commands",
    "--strict-mcp-config",
    "--no-session-persistence",
    "--tools=",
)
_STOPS: dict[str, Stop] = {"max_tokens": "length", "refusal": "refused"}


def _arguments(effort: Effort, schema: str | None) -> list[str]:
    return [
        "--print",
        *_ISOLATED,
        "--output-format=json",
        f"--system-prompt-file={SYSTEM_FILE}",
        f"--effort={effort}",
        *([f"--json-schema={schema}"] if schema else []),
    ]


def _read(stdout: str) -> Outcome | None:
    records = map(json_object, reversed(stdout.split("\n")))
    result = next((record for record in records if record.get("type") == "result"), None)
    if result is None:
        return None
    tokens = result.get("usage") or {}
    usage = Usage(
        input=tokens.get("input_tokens", 0),
        output=tokens.get("output_tokens", 0),
        cache_read=tokens.get("cache_read_input_tokens", 0),
        cache_write=tokens.get("cache_creation_input_tokens", 0),
    )
    text = result.get("result") or ""
    if stop := _STOPS.get(result.get("stop_reason") or ""):
        return Outcome(text=text, stop=stop, usage=usage)
    if result.get("subtype") == "error_max_structured_output_retries":
        return Outcome(stop="malformed", usage=usage)
    if result.get("is_error"):
        return Outcome(error=text or str(result.get("errors") or result["subtype"]), usage=usage)
    if typed := result.get("structured_output"):
        text = msgspec.json.encode(typed).decode()
    return Outcome(text=text, usage=usage)


AGENT = Agent(
    title="Claude Code",
    program="claude",
    package="@anthropic-ai/claude-code",
    login="claude auth login",
    passed=("CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN"),
    variables={
        "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # An @path in a document is only text.
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": "0",  # Moot retries, and shows why.
    },
    arguments=_arguments,
    read=_read,
)
