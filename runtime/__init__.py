"""Moot: structured debates between language models, on an actor runtime."""

from pathlib import Path

__version__ = "0.1.0"

# A clone without symlinks keeps `agents`, `protocols` and `configs` beside this package.
if not (Path(__file__).parent / "agents").is_dir():
    __path__.append(str(Path(__file__).parent.parent))
