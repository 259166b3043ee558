"""The providers. Each is one row here. The code in `providers/` is imported when it is used."""

from collections.abc import Callable, Iterable
from pkgutil import resolve_name
from typing import Any

from msgspec import Struct

from runtime.models.api import Api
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
    evident: Callable[[Spec], bool] = lambda spec: True
    """Whether anything shows that it is set up. That nothing is `missing` may not."""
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


def served_by(prefix: str, api: Api) -> Kind:
    def in_use() -> bool:
        return not api.local and (api.set_up or not api.keyless)

    return Kind(
        form=f"{prefix}:MODEL[@URL]" if api.takes_url else f"{prefix}:MODEL",
        create=_lazy("api:create"),
        missing=_lazy("api:missing"),
        assume=_lazy("api:assume"),
        takes_url=api.takes_url,
        short_name="claude" if api.wire == "messages" else "",
        # A stranger's file may not reach a local server, or spend a cloud's general login.
        plain=lambda spec: spec.url is None and in_use(),
        caches=api.wire == "messages",
        about=api.about,
        evident=lambda spec: in_use(),
    )


_CLAUDES = ("claude-sonnet-5-6", "claude-opus-5-6")
_GPTS = ("gpt-6.1-terra", "gpt-6.2-sol")

APIS = {
    "anthropic": Api(
        wire="messages",
        client="anthropic",
        extra=None,
        url="https://api.anthropic.com",
        url_env="ANTHROPIC_BASE_URL",
        keys=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        defaults=_CLAUDES,
    ),
    "bedrock": Api(
        wire="messages",
        client="bedrock",
        extra=("bedrock", "botocore"),
        url_env="ANTHROPIC_BEDROCK_BASE_URL",
        keys=("AWS_BEARER_TOKEN_BEDROCK",),
        keyless=True,
        defaults=("global.anthropic.claude-sonnet-5-6", "global.anthropic.claude-opus-5-6"),
        context=200_000,
        lists_models=False,
        without=("web_search",),
        about="It needs a region, and AWS_BEARER_TOKEN_BEDROCK or your usual AWS credentials.",
    ),
    "vertex": Api(
        wire="messages",
        client="vertex",
        extra=("vertex", "google.auth"),
        url_env="ANTHROPIC_VERTEX_BASE_URL",
        keys=("CLOUDSDK_AUTH_ACCESS_TOKEN",),
        keyless=True,
        needs=("ANTHROPIC_VERTEX_PROJECT_ID",),
        defaults=_CLAUDES,
        context=200_000,
        lists_models=False,
        about="It uses Google's application default credentials.",
    ),
    "foundry": Api(
        wire="messages",
        client="foundry",
        extra=None,
        url_env="ANTHROPIC_FOUNDRY_BASE_URL",
        keys=("ANTHROPIC_FOUNDRY_API_KEY",),
        needs=("ANTHROPIC_FOUNDRY_RESOURCE", "ANTHROPIC_FOUNDRY_BASE_URL"),
        defaults=_CLAUDES,
        context=200_000,
        lists_models=False,
    ),
    "openai": Api(
        wire="responses",
        url="https://api.openai.com/v1",
        url_env="OPENAI_BASE_URL",
        keys=("OPENAI_API_KEY",),
        defaults=_GPTS,
        context=128_000,
        lists_models=False,
        takes_url=True,
        about="For vLLM or another compatible server, write openai:MODEL@URL.",
    ),
    "azure": Api(
        wire="responses",
        url_env="AZURE_OPENAI_ENDPOINT",
        path="/openai/v1",
        keys=("AZURE_OPENAI_API_KEY",),
        needs=("AZURE_OPENAI_ENDPOINT",),
        defaults=_GPTS,
        context=128_000,
        lists_models=False,
    ),
    "gemini": Api(
        url="https://generativelanguage.googleapis.com/v1beta/openai",
        keys=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        defaults=("gemini-3.8-flash", "gemini-3.8-flash"),
        context=1_000_000,
        lists_models=False,
    ),
    "openrouter": Api(
        url="https://openrouter.ai/api/v1",
        keys=("OPENROUTER_API_KEY",),
        defaults=("anthropic/claude-sonnet-5.5", "anthropic/claude-opus-5.5"),
        context=128_000,
        claude_prefix="anthropic/",
    ),
    "deepseek": Api(
        url="https://api.deepseek.com",
        keys=("DEEPSEEK_API_KEY",),
        defaults=("deepseek-flash", "deepseek-v4-pro"),
        context=128_000,
        lists_models=False,
        without=("schema",),
    ),
    "mistral": Api(
        url="https://api.mistral.ai/v1",
        keys=("MISTRAL_API_KEY",),
        defaults=("mistral-medium-latest", "mistral-large-latest"),
        context=128_000,
        without=("stream_options",),
    ),
    "groq": Api(
        url="https://api.groq.com/openai/v1",
        keys=("GROQ_API_KEY",),
        defaults=("openai/gpt-oss-120b", "openai/gpt-oss-120b"),
        context=128_000,
        without=("max_tokens",),
    ),
    "xai": Api(
        url="https://api.x.ai/v1",
        keys=("XAI_API_KEY",),
        defaults=("grok-4.7", "grok-4.7"),
        context=256_000,
        without=("max_tokens",),
    ),
    "ollama": Api(
        url="http://localhost:11434/v1",
        url_env="OLLAMA_HOST",
        path="/v1",
        keys=("OLLAMA_API_KEY",),
        keyless=True,
        local=True,
        context=4_096,
        about="Its server must be running.",
    ),
    "lmstudio": Api(
        url="http://localhost:1234/v1",
        keys=("LM_API_TOKEN",),
        keyless=True,
        local=True,
        context=4_096,
        about="Its server must be running.",
    ),
}
"""The providers that are reached over HTTP. With no model named, the first one set up is used."""

PROVIDERS = {
    **{prefix: served_by(prefix, api) for prefix, api in APIS.items()},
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
        about="The coding agent that you are in plays the seats. Without one, the run only waits.",
        evident=lambda spec: False,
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
