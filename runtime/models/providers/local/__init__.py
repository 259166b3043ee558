"""The embedded model: llama.cpp in a child process, held to the shape of a turn by grammars."""

from runtime.models.providers.local.download import (
    DEFAULT_DOWNLOAD_BYTES,
    DEFAULT_REPO,
    Download,
    is_downloaded,
)
from runtime.models.providers.local.provider import LocalProvider, is_installed

__all__ = [
    "DEFAULT_DOWNLOAD_BYTES",
    "DEFAULT_REPO",
    "Download",
    "LocalProvider",
    "is_downloaded",
    "is_installed",
]
