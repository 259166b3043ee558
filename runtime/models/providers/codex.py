"""Codex in a seat."""

from typing import Any

from runtime.models.providers.command_agent import SCHEMA_FILE, SYSTEM_FILE, Agent, Outcome
from runtime.models.providers.command_output import json_object
from runtime.values.calls import Effort, Usage

_ISOLATED = ("--ignore-user-config", "--ignore-rules", "--ephemeral", "--sandbox=read-only")
_FEATURES_OFF = (
    # The sandbox stops writing, but these could read any file, another seat's mail included.
    *("shell_tool", "unified_exec", "view_image"),
    *("hooks", "memories", "apps", "plugins", "tool_suggest", "multi_agent", "goals"),
    *("browser_use", "computer_use", "image_generation", "sleep_tool"),
    "unbounded_connection_retries",
)
# Unlike --disable, these pass over a name that this version of Codex does not know.
_CONFIG = (
    *(f"features.{name}=false" for name in _FEATURES_OFF),
    "features.skip_host_skill_discovery=true",
    "agents.enabled=false",
    "skills.include_instructions=false",
    "skills.bundled.enabled=false",
    "project_doc_max_bytes=0",
    "include_environment_context=false",
    "include_permissions_instructions=false",
    'web_search="disabled"',
    'approval_policy="never"',
    f'model_instructions_file="{SYSTEM_FILE}"',
)


def _arguments(effort: Effort, schema: str | None) -> list[str]:
    return [
        "exec",
        *_ISOLATED,
        "--skip-git-repo-check",
        "--json",
        *(f"--config={each}" for each in (*_CONFIG, f'model_reasoning_effort="{effort}"')),
        *([f"--output-schema={SCHEMA_FILE}"] if schema else []),
    ]


def _read(stdout: str) -> Outcome | None:
    reply = ""
    for event in map(json_object, stdout.split("\n")):
        match event:
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                reply = text
            case {"type": "turn.completed", "usage": dict(tokens)}:
                return Outcome(text=reply, usage=_usage(tokens))
            case {"type": "turn.failed", "error": {"message": str(message)}}:
                return Outcome(error=message)
    return None


def _usage(tokens: dict[str, Any]) -> Usage:
    """Codex counts cached tokens as input too."""
    read, written = tokens.get("cached_input_tokens", 0), tokens.get("cache_write_input_tokens", 0)
    fresh = max(tokens.get("input_tokens", 0) - read - written, 0)
    return Usage(fresh, tokens.get("output_tokens", 0), read, written)


AGENT = Agent(
    title="Codex",
    program="codex",
    package="@openai/codex",
    login="codex login",
    passed=("CODEX_HOME",),
    arguments=_arguments,
    read=_read,
)
