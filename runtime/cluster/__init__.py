"""Debates across machines: Temporal schedules them, and PostgreSQL keeps their journals.

Importing this package loads neither library.
"""

from importlib.util import find_spec

from runtime.values.errors import InputError


def require_extra(*modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise InputError(
            "--store and --temporal need the `cluster` extra, which is not installed. "
            'In a clone of Moot, run: pip install ".[cluster]"'
        )
