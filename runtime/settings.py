"""The user's settings: the one place, besides flags, that grants commands, endpoints and keys."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from runtime.documents.toml import read_toml
from runtime.text.structs import convert
from runtime.values.calls import Usage

# The upper bound keeps out TOML's `inf`, which JSON cannot carry.
_Dollars = Annotated[float, Meta(ge=0, le=1e9)]
_Seconds = Annotated[float, Meta(gt=0, le=1e9)]
_Count = Annotated[int, Meta(gt=0)]

WireFormat = Literal["messages", "chat", "responses"]
Feature = Literal[
    "schema",
    "effort",
    "tools",
    "tool_choice",
    "web_search",
    "cache",
    "stream_options",
    "max_tokens",
]
"""A part of a request that some servers refuse."""


class Command(Struct, frozen=True):
    """An agent's command line, which `command:NAME` runs without a shell."""

    args: Annotated[tuple[str, ...], Meta(min_length=1)]
    timeout: _Seconds = 600
    env: tuple[str, ...] = ()
    """Names of further variables that the command may see."""
    context: _Count = 200_000
    tools: bool = True
    """It follows the prompt's instructions for calling Moot's tools."""


class AgentSettings(Struct, frozen=True):
    """Changes to a built-in coding agent's seat, which needs none."""

    args: tuple[str, ...] = ()
    """Added to its command line."""
    timeout: _Seconds = 600
    env: tuple[str, ...] = ()
    """Names of further variables that it may see, such as an API key's."""
    context: _Count = 200_000


class Endpoint(Struct, frozen=True):
    """What is known of one server."""

    key_env: str = ""
    """The name of the variable that holds its key."""
    context: _Count | None = None
    tools: bool = True
    small: bool = False
    without: tuple[Feature, ...] = ()
    """What it refuses. Moot finds that out by itself, at the price of a request."""
    wire: Literal["chat", "responses"] | None = None
    """For a server that speaks one of OpenAI's formats."""

    def __post_init__(self) -> None:
        if self.key_env and not self.key_env.isidentifier():
            raise ValueError("key_env must be the name of a variable, not the key itself")


class Price(Struct, frozen=True):
    """US dollars for a million tokens. A cache price that is left out is the input price."""

    input: _Dollars
    output: _Dollars
    cache_read: _Dollars | None = None
    cache_write: _Dollars | None = None
    web_search: _Dollars = 0.0
    """For one search."""
    long_above: _Count | None = None
    """With more input tokens than this, every token of the call costs `long_factor` times more."""
    long_factor: Annotated[float, Meta(ge=1, le=1e3)] = 1.0
    long_output_factor: Annotated[float, Meta(ge=1, le=1e3)] | None = None
    """For output, if that rises by another factor."""

    def cost(self, usage: Usage) -> float:
        """What one call costs, in US dollars."""
        read = self.input if self.cache_read is None else self.cache_read
        write = self.input if self.cache_write is None else self.cache_write
        sent = usage.input * self.input + usage.cache_read * read + usage.cache_write * write
        output = usage.output * self.output
        if self.long_above and usage.sent > self.long_above:
            sent *= self.long_factor
            output *= self.long_output_factor or self.long_factor
        return round((sent + output) / 1e6 + usage.web_searches * self.web_search, 9)

    def saved(self, usage: Usage) -> float:
        """What the prompt cache took off one call's cost: negative for a call that only writes."""
        uncached = replace(usage, input=usage.sent, cache_read=0, cache_write=0)
        return round(self.cost(uncached) - self.cost(usage), 9)


class Limit(Struct, frozen=True):
    """The most that one model may be sent in a minute."""

    requests: _Count | None = None
    tokens: _Count | None = None


class Settings(Struct, frozen=True, kw_only=True):
    model: str | None = None
    lead_model: str | None = None
    budget: _Dollars | None = None
    max_calls: _Count = 256
    """Model calls in flight in one process."""
    call_timeout: _Seconds = 600
    """The longest that one attempt may go without more of its reply."""
    commands: dict[str, Command] = {}
    endpoints: dict[str, Endpoint] = {}
    """By base URL, or by the prefix of a provider's specs."""
    prices: dict[str, Price] = {}
    """By model spec, as are `limits`."""
    limits: dict[str, Limit] = {}
    agents: dict[str, AgentSettings] = {}
    """By the prefix of their specs."""
    checks: dict[str, str] = {}
    """Command lines by name, as `--allow-check` gives them."""
    allow_models: tuple[str, ...] = ()
    allow_protocols: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        urls = (name.lower() for name in self.endpoints if not name.isalpha())
        if not all(url.startswith(("http://", "https://")) for url in urls):
            raise ValueError("endpoints: each must be a base URL that starts http:// or https://")


def _number(text: str) -> object:
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return text  # `convert` says what was expected.


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


_VARIABLES: dict[str, Callable[[str], object]] = {
    "model": str,
    "lead_model": str,
    "budget": _number,
    "max_calls": _number,
    "call_timeout": _number,
    "allow_models": _names,
    "allow_protocols": _names,
}


def settings_path() -> Path:
    """Where the settings are read from when no file is named."""
    import platformdirs

    path = platformdirs.user_config_path("moot") / "settings.toml"
    # A relative XDG_CONFIG_HOME would let the current folder supply commands and endpoints.
    return path if path.is_absolute() else Path.home() / ".config/moot/settings.toml"


def load_settings(path: Path | None = None) -> Settings:
    """The settings file, with `MOOT_*` variables over it. Only a file that is named must exist."""
    named = path or os.environ.get("MOOT_SETTINGS")
    path = Path(named).expanduser() if named else settings_path()
    found = named or os.path.lexists(path)
    settings = convert(read_toml(path), Settings, str(path)) if found else Settings()
    changes: dict[str, Any] = {}
    for key, parse in _VARIABLES.items():
        variable = f"MOOT_{key.upper()}"
        if text := os.environ.get(variable, "").strip():
            changes[key] = getattr(convert({key: parse(text)}, Settings, variable), key)
    return replace(settings, **changes)
