"""Model specs: the short strings that name a model in flags, settings and journals."""

import re
from urllib.parse import urlsplit

from runtime.models.provider import Spec
from runtime.models.registry import APIS, PROVIDERS, kind_of
from runtime.text.names import nearest
from runtime.values.errors import InputError

DEFAULT_DEBATER = "anthropic:claude-sonnet-5-6"
DEFAULT_LEAD = "anthropic:claude-opus-5-6"


def parse_spec(text: str) -> Spec:
    prefix, colon, model = text.partition(":")
    forms = f"Write one of {', '.join(kind.form for kind in PROVIDERS.values())}."
    if not (kind := PROVIDERS.get(prefix)):
        raise _refuse(text, f"names no provider.{_guess(prefix, bool(colon))} {forms}")
    if not text.isprintable() or (" " in text and not kind.takes_path):
        raise _refuse(text, f"has a space or a control character in it. {forms}")
    url = None
    # Some hosts' model names begin with "@", and Vertex's may end with "@" and a date.
    at = re.sub(r"@\d{8}$", "", model).find("@", 0 if model.startswith("@http") else 1)
    if at >= 0 and not kind.takes_path:
        model, url = model[:at], model[at + 1 :]
        if not kind.takes_url:
            takers = " or ".join(f"{name}:" for name, each in PROVIDERS.items() if each.takes_url)
            raise _refuse(text, f"has an address, which only {takers} takes. {forms}")
        _check_url(text, url)
    if not model and (colon or kind.needs_model):
        raise _refuse(text, f"names no model. {forms}")
    return Spec(prefix, model, url)


def _guess(word: str, is_prefix: bool) -> str:
    if re.fullmatch(r"claude.?code", word, re.IGNORECASE):
        return ' Did you mean "claude-code"?'
    if word.casefold().startswith("claude"):
        meant = f"anthropic:{word}" if word.isprintable() and "-" in word else DEFAULT_DEBATER
        return f' Did you mean "{meant[:80]}"?'
    hint = nearest(word, PROVIDERS) if is_prefix else ""
    return hint if hint.endswith("?") else ""


def is_base_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _check_url(text: str, url: str) -> None:
    # Specs are journalled and shown, so they may hold no secret.
    if re.search("[@?#]", url):
        raise _refuse(
            text,
            "has a user name, password or query in its address. Give the bare base URL, and name "
            "the key's variable as key_env under [endpoints] in the settings.",
        )
    if not is_base_url(url):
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
    return PROVIDERS[parsed.kind].plain(parsed)


def agent_name(spec: str) -> str:
    """A short name for the model that is safe in a file name. It takes plugged-in specs too."""
    if (kind := kind_of(spec)) and kind.short_name:
        return kind.short_name
    prefix, _, name = spec.partition(":")
    name = name.partition("@http")[0].rstrip("/").rpartition("/")[2].removesuffix(".gguf")
    return re.sub(r"[^A-Za-z0-9_.]+", "-", name or prefix)[:40].strip("-.") or "model"


def has_anthropic_credentials() -> bool:
    return APIS["anthropic"].set_up


def default_models() -> tuple[str, str] | None:
    """The debaters' spec and the lead's, from the first provider that is set up."""
    for prefix, api in APIS.items():
        if api.defaults and api.set_up:
            return f"{prefix}:{api.defaults[0]}", f"{prefix}:{api.defaults[1]}"
    return None
