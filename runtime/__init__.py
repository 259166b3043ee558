"""Moot: structured debates between language models, on an actor runtime."""

from pathlib import Path

# A clone without symlinks keeps `agents`, `protocols` and `configs` beside this package.
if not (Path(__file__).parent / "agents").is_dir():
    __path__.append(str(Path(__file__).parent.parent))
