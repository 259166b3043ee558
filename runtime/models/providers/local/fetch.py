"""The child that turns a hub repository into one GGUF file in the cache."""

import io
import os
import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

import huggingface_hub as hub
from filelock import FileLock
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError
from tqdm import tqdm  # type: ignore[import-untyped]

from runtime.models.providers.local import convert
from runtime.models.providers.local.download import DEFAULT_REPO, Download
from runtime.models.providers.local.messages import Completed, Failed
from runtime.system.children import Parent
from runtime.values.errors import InputError

Report = Callable[[Download], None]

_QUANTIZATIONS = ("q8_0", "q6_k", "q5_k_m", "q4_k_m", "")
"""Best first. Coarser ones skew a small model's choices."""
_NOT_A_WHOLE_MODEL = re.compile(r"mmproj|imatrix|-\d+-of-\d+\.gguf$", re.IGNORECASE)


def main(parent: Parent, repo: str, target: str) -> None:
    try:
        fetch(repo, Path(target), parent.send)
    except Exception as error:
        parent.send(Failed(_explain(repo, Path(target), error)))
    else:
        parent.send(Completed())


def fetch(repo: str, target: Path, report: Report) -> None:
    """Leave the whole model at `target`, or nothing."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.with_suffix(".lock")):
        if target.exists():
            return
        staging = target.with_suffix(".partial")
        shutil.rmtree(staging, ignore_errors=True)
        try:
            built = _build(repo, staging, report)
            with built.open("rb") as file:
                os.fsync(file.fileno())
            built.replace(target)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def choose_gguf(files: Sequence[str]) -> str | None:
    whole = [f for f in sorted(files) if f.endswith(".gguf") and not _NOT_A_WHOLE_MODEL.search(f)]
    return next((f for kind in _QUANTIZATIONS for f in whole if kind in f.lower()), None)


def _build(repo: str, staging: Path, report: Report) -> Path:
    files = [sibling.rfilename for sibling in hub.model_info(repo).siblings or ()]
    if chosen := choose_gguf(files):
        _download(repo, [chosen], staging, report)
        return staging / chosen
    shards = [name for name in files if re.fullmatch(r"model[^/]*\.safetensors", name)]
    if not shards or not set(convert.DESCRIPTION_FILES) <= set(files):
        cause = "it holds neither a one-file GGUF model nor safetensors with a tokenizer"
        raise convert.unconvertible(repo, cause)
    for name in convert.DESCRIPTION_FILES:
        hub.hf_hub_download(repo, name, local_dir=staging)
    convert.check_convertible(staging, repo)
    size = _download(repo, shards, staging, report)
    meter = _StageReport(repo, "convert", size, report)
    try:
        convert.convert(staging, staging / "model.gguf", meter.add)
    except (KeyError, ValueError) as error:
        raise convert.unconvertible(repo, f"its checkpoint is unusual ({error})") from None
    meter.finish()
    return staging / "model.gguf"


def _download(repo: str, names: list[str], staging: Path, report: Report) -> int:
    size = sum(hub.get_hf_file_metadata(hub.hf_hub_url(repo, name)).size or 0 for name in names)
    meter = _StageReport(repo, "download", size, report)

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(file=io.StringIO())

        def update(self, n: float = 1) -> None:
            meter.add(int(n))

    for name in names:
        hub.hf_hub_download(repo, name, local_dir=staging, tqdm_class=Bar)
    meter.finish()
    return size


class _StageReport:
    """Reports one stage: its start, about each hundredth, and its end."""

    def __init__(
        self, name: str, stage: Literal["download", "convert"], total: int, report: Report
    ) -> None:
        self._report: Callable[[int], None] = lambda n: report(Download(name, n, total, stage))
        self._total, self._done, self._reported = total, 0, 0
        self._report(0)

    def add(self, size: int) -> None:
        self._done += size
        if self._reported + self._total // 100 <= self._done < self._total:
            self._reported = self._done
            self._report(self._done)

    def finish(self) -> None:
        self._report(self._total)


def _explain(repo: str, target: Path, error: Exception) -> str:
    match error:
        case InputError():
            return str(error)
        case GatedRepoError():
            return f"{repo} is gated. Accept its terms on Hugging Face, then set HF_TOKEN."
        case HfHubHTTPError() if error.response.status_code in (401, 403, 404):
            return (
                f"Hugging Face has no model {repo} that you can read. Check the name (the default "
                f"is {DEFAULT_REPO}), or set HF_TOKEN if it is private."
            )
        case OSError(errno=int(), strerror=str(cause)) if not isinstance(error, ConnectionError):
            return (
                f"Cannot store {repo} in {target.parent}: {cause}. "
                "Make room there, or set XDG_CACHE_HOME to another folder."
            )
    cause = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
    return (
        f"Cannot download {repo}: {cause}. Check the connection and try again, "
        "or give a file as local:PATH.gguf."
    )
