"""Debates across machines: Temporal schedules them, and PostgreSQL keeps their journals.

Importing this package loads neither library.
"""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from runtime.values.errors import InputError

if TYPE_CHECKING:
    from runtime.engine.manager import Manager
    from runtime.engine.options import Options
    from runtime.service.backend import Backend


def require_extra(*modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise InputError(
            "--store and --temporal need the `cluster` extra, which is not installed. "
            'In a clone of Moot, run: pip install ".[cluster]"'
        )


def open_cluster_backend(
    given: Mapping[str, Any], manager: "Manager", operator: "Options"
) -> "AbstractAsyncContextManager[Backend]":
    """A stateless front's backend, from the values of `serve`'s flags.

    It runs no debate, so it needs neither the `manager` nor the `operator`'s grants.
    """
    require_extra("psycopg", "temporalio")
    from runtime.cluster.addresses import addresses_from
    from runtime.cluster.backend import open_backend

    return open_backend(addresses_from(given), given.get("max_queued", 1000))
