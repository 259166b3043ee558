"""Model specs: the short strings that name a model in flags, settings and journals."""

import os
import re
from typing import Literal, cast, get_args
from urllib.parse import urlsplit

from msgspec import Struct

from runtime.text.names import nearest
from runtime.values.errors import InputError

DEFAULT_DEBATER = "anthropic:claude-sonnet-5-6"
DEFAULT_LEAD = "anthropic:claude-opus-5-6"
DEFAULT_LOCAL = "HuggingFaceTB/SmolLM2-360M-Instruct"

Kind = Literal["anthropic", "openai", "local", "command"]

_FORMS = "Write anthropic:MODEL, openai:MODEL[@URL], local[:REPO_OR_GGUF] or command:NAME."


class Spec(Struct, frozen=True):
    kind: Kind
    model: str
    """The model, the command's name, or the local model's source (empty for the default)."""
    url: str | None = None

    def __str__(self) -> str:
        """One spelling for all the ways to write this spec."""
        name = f"{self.kind}:{self.model}" if self.model else self.kind
        return f"{name}@{self.url.rstrip('/')}" if self.url else name


def parse_spec(text: str) -> Spec:
    kind, colon, model = text.partition(":")
    if kind not in get_args(Kind):
        raise _refuse(text, f"names no provider.{_guess(kind, bool(colon))} {_FORMS}")
    if not text.isprintable() or (kind != "local" and " " in text):
        raise _refuse(text, f"has a space or a control character in it. {_FORMS}")
    url = None
    # Some hosts' model names begin with "@".
    if kind != "local" and (at := model.find("@", 0 if model.startswith("@http") else 1)) >= 0:
        model, url = model[:at], model[at + 1 :]
        if kind != "openai":
            raise _refuse(text, f"has an address, which only openai: takes. {_FORMS}")
        _check_url(text, url)
    if not model and (colon or kind != "local"):
        raise _refuse(text, f"names no model. {_FORMS}")
    return Spec(cast(Kind, kind), model, url)


def _guess(word: str, is_prefix: bool) -> str:
    if word.casefold().startswith("claude"):
        meant = f"anthropic:{word}" if word.isprintable() and "-" in word else DEFAULT_DEBATER
        return f' Did you mean "{meant[:80]}"?'
    hint = nearest(word, get_args(Kind)) if is_prefix else ""
    return hint if hint.endswith("?") else ""


def _check_url(text: str, url: str) -> None:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    # Specs are journalled and shown, so they may hold no secret.
    if re.search("[@?#]", url):
        raise _refuse(
            text,
            "has a user name, password or query in its address. Give the bare base URL, and name "
            "the key's variable as key_env under [endpoints] in the settings.",
        )
    if not usable:
        raise _refuse(text, "needs a base URL after the @, such as http://localhost:11434/v1.")


def _refuse(text: str, cause: str) -> InputError:
    text = re.sub(r"(?<=.)@.*[@?#].*", "@…", text[:1000], flags=re.DOTALL)
    shown = "".join(c if c.isprintable() else "?" for c in text[:200])
    return InputError(f'The model spec "{shown}" {cause}')


def is_plain(spec: str) -> bool:
    """Whether a protocol file or someone else's journal may name it without the user's grant."""
    try:
        parsed = parse_spec(spec)
    except InputError:
        return False
    if parsed.kind == "local":
        return parsed.model in ("", DEFAULT_LOCAL)
    return parsed.kind != "command" and parsed.url is None


def agent_name(spec: str) -> str:
    """A short name for the model that is safe in a file name. It takes plugged-in specs too."""
    kind, _, name = spec.partition(":")
    if kind == "anthropic":
        return "claude"
    name = name.partition("@http")[0].rstrip("/").rpartition("/")[2].removesuffix(".gguf")
    return re.sub(r"[^A-Za-z0-9_.]+", "-", name or kind)[:40].strip("-.") or "model"


def has_anthropic_credentials() -> bool:
    return any(os.environ.get(n, "").strip() for n in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"))
