"""The embedded model: llama.cpp in a child process, held to the shape of a turn by grammars."""

from runtime.models.provider import ProviderContext, Spec, missing_extra
from runtime.models.providers.local.download import (
    DEFAULT_REPO,
    Download,
    check_gguf,
    is_downloaded,
    is_repository,
    model_path,
)
from runtime.models.providers.local.provider import LocalProvider, is_installed
from runtime.models.providers.local.sizing import BASE_CONTEXT
from runtime.settings import Settings
from runtime.values.calls import Profile

__all__ = [
    "DEFAULT_REPO",
    "Download",
    "LocalProvider",
    "is_downloaded",
    "is_installed",
]


def create(spec: Spec, context: ProviderContext) -> LocalProvider:
    return LocalProvider(spec.model or None, context.on_download)


def missing(spec: Spec, settings: Settings) -> str:
    return "" if is_installed() else missing_extra(spec, "local")


def assume(spec: Spec, settings: Settings) -> Profile:
    if spec.model and not is_repository(spec.model):
        check_gguf(model_path(spec.model))
    return Profile(BASE_CONTEXT, max_output=BASE_CONTEXT // 4, small=True)
