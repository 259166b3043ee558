"""Where a model's file is kept, and how its arrival is reported. Needs no optional package."""

import re
from pathlib import Path
from typing import Literal

import platformdirs
from msgspec import Struct

from runtime.values.errors import InputError

DEFAULT_REPO = "HuggingFaceTB/SmolLM2-360M-Instruct"

_REPO = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


class Download(Struct, frozen=True, tag=True):
    """How far a model has come. Each stage counts from 0 to its own total."""

    name: str
    done_bytes: int
    total_bytes: int
    stage: Literal["download", "convert"]


def is_repository(source: str) -> bool:
    """Whether `source` names a hub repository rather than a file."""
    looks_like_one = _REPO.fullmatch(source) and not source.lower().endswith(".gguf")
    return bool(looks_like_one) and not Path(source).is_file()


def model_path(source: str) -> Path:
    """The GGUF file for `source`, which for a repository may not exist yet."""
    if is_repository(source):
        return platformdirs.user_cache_path("moot") / "models" / f"{source}.gguf"
    return Path(source).expanduser().absolute()


def is_downloaded(source: str | None) -> bool:
    """Whether `source` needs no download. A file never does."""
    source = source or DEFAULT_REPO
    return not is_repository(source) or model_path(source).is_file()


def check_gguf(path: Path) -> None:
    """Raise `InputError` unless `path` starts as a GGUF file does."""
    advice = f"Give a .gguf file, or a Hugging Face repository such as local:{DEFAULT_REPO}."
    try:
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}. {advice}") from None
    if magic != b"GGUF":
        raise InputError(f"{path} is not a GGUF file. {advice}")
