"""The providers. Each is one row here, and one module in `providers/`, imported when used."""

from collections.abc import Callable, Iterable
from pkgutil import resolve_name
from typing import Any

from msgspec import Struct

from runtime.models.provider import Provider, ProviderContext, Spec
from runtime.settings import Price, Settings
from runtime.values.calls import Profile

DEFAULT_LOCAL = "HuggingFaceTB/SmolLM2-360M-Instruct"
SMALLEST_LOCAL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def _lazy(name: str) -> Callable[..., Any]:
    return lambda *arguments: resolve_name(f"runtime.models.providers.{name}")(*arguments)


class Kind(Struct, frozen=True, kw_only=True):
    """What is known of a provider before it is made."""

    form: str
    """How its specs are written, for error messages."""
    create: Callable[[Spec, ProviderContext], Provider]
    missing: Callable[[Spec, Settings], str]
    """Why the model cannot be used here, or "". It loads no SDK and contacts nothing."""
    needs_model: bool = True
    takes_url: bool = False
    takes_path: bool = False
    """The model may be a file, so a space or an @ is part of its name."""
    short_name: str = ""
    """What all its models are called in file names, in place of their own names."""
    plain: Callable[[Spec], bool] = lambda spec: False
    """Whether a protocol file or a journal may name it without the user's permission."""
    price: Price | None = None
    """Of any model that neither the settings nor prices.toml list."""
    caches: bool = False
    """It caches prompts, even for a model whose price does not say so."""
    timeout: Callable[[Spec, Settings], float] = lambda spec, settings: settings.call_timeout
    assume: Callable[[Spec, Settings], Profile | None] = lambda spec, settings: None
    """A profile for a dry run, where the real one would take a key or a download."""
    about: str = ""
    """A sentence for `moot doctor`."""
    configured: Callable[[Settings], Iterable[str]] = lambda settings: ()
    """The models that the settings define, for `moot doctor` to list."""
    personal: bool = False
    """It runs under the user's own login, so it needs their consent and no server may share it."""


def _coding_agent(prefix: str, module: str, short_name: str, about: str) -> Kind:
    return Kind(
        form=f"{prefix}[:MODEL]",
        create=_lazy(f"{module}:AGENT.create"),
        missing=_lazy(f"{module}:AGENT.missing"),
        assume=_lazy("command_agent:assume"),
        timeout=_lazy("command_agent:timeout"),
        needs_model=False,
        short_name=short_name,
        about=about,
        personal=True,
    )


PROVIDERS = {
    "anthropic": Kind(
        form="anthropic:MODEL",
        create=_lazy("claude:create"),
        missing=_lazy("claude:missing"),
        assume=_lazy("claude:assume"),
        short_name="claude",
        plain=lambda spec: True,
        caches=True,
    ),
    "openai": Kind(
        form="openai:MODEL[@URL]",
        create=_lazy("openai:create"),
        missing=_lazy("openai:missing"),
        takes_url=True,
        about="For Ollama, vLLM or another compatible server, write openai:MODEL@URL.",
        plain=lambda spec: spec.url is None,
    ),
    "local": Kind(
        form="local[:REPO_OR_GGUF]",
        create=_lazy("local:create"),
        missing=_lazy("local:missing"),
        assume=_lazy("local:assume"),
        needs_model=False,
        takes_path=True,
        plain=lambda spec: spec.model in ("", DEFAULT_LOCAL, SMALLEST_LOCAL),
        price=Price(input=0, output=0),
        about="It is a small model that shows the process. Do not trust its advice.",
    ),
    "host": Kind(
        form="host",
        create=_lazy("host:create"),
        missing=lambda spec, settings: "",
        needs_model=False,
        plain=lambda spec: True,
        price=Price(input=0, output=0),
    ),
    "command": Kind(
        form="command:NAME",
        create=_lazy("command:create"),
        missing=_lazy("command:missing"),
        timeout=_lazy("command:timeout"),
        configured=lambda settings: settings.commands,
    ),
    "claude-code": _coding_agent(
        "claude-code", "claude_code", "claude", "It uses your Claude Code login and plan."
    ),
    "codex": _coding_agent("codex", "codex", "codex", "It uses your Codex login and plan."),
}
"""By the prefix of their specs."""


def kind_of(spec: str) -> Kind | None:
    """None for a plugged-in provider whose spec has a prefix of its own."""
    return PROVIDERS.get(spec.partition(":")[0])
