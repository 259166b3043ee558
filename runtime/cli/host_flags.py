"""The flags of a run with host seats, kept so that each reply goes on under them.

They permit things, so they are kept beside the user's settings and never in the run folder. A run
that is copied or moved has none.
"""

import hashlib
import os
from pathlib import Path
from typing import Any

import msgspec

from runtime.cli.flags import Given
from runtime.settings import settings_path
from runtime.system.writing import write_whole
from runtime.values.errors import MootError


class _Kept(msgspec.Struct, omit_defaults=True):
    gates: str | None = None
    allow_models: tuple[str, ...] = ()
    allow_checks: dict[str, str] = {}
    allow_scripts: str = ""
    web_search: bool = False
    commit: bool = False
    root: str | None = None
    repo: str | None = None
    settings: str | None = None


_PATHS = ("root", "repo", "settings")


def _file(folder: Path, run_id: str) -> Path:
    name = hashlib.sha256(os.fsencode(folder.resolve() / run_id)).hexdigest()[:32]
    return settings_path().parent / "host-runs" / f"{name}.json"


def keep_flags(folder: Path, run_id: str, given: Given) -> None:
    values = {name: given[name] for name in _Kept.__struct_fields__ if given.get(name)}
    values |= {name: str(Path(values[name]).resolve()) for name in _PATHS if name in values}
    file = _file(folder, run_id)
    write_whole(file.parent, file.name, msgspec.json.encode(_Kept(**values)))


def kept_flags(folder: Path, run_id: str) -> dict[str, Any] | None:
    """As a command is given them. None if this user never ran it in this folder."""
    file = _file(folder, run_id)
    try:
        kept = msgspec.to_builtins(msgspec.json.decode(file.read_bytes(), type=_Kept))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except msgspec.DecodeError as error:
        raise MootError(f"{file} is damaged: {error}. Delete it, and resume the run.") from None
    return {name: Path(value) if name in _PATHS else value for name, value in kept.items()}


def forget_flags(folder: Path, run_id: str) -> None:
    _file(folder, run_id).unlink(missing_ok=True)
