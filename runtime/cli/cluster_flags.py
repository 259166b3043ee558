"""The flags that say where Temporal is, for `serve` and `worker`."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])

_FLAGS = (
    ("--temporal", "HOST:PORT", "The cluster's Temporal. Key: MOOT_TEMPORAL_API_KEY."),
    ("--temporal-namespace", "NAME", "Temporal's namespace.  [default: default]"),
    ("--task-queue", "NAME", "The queue that joins servers to workers.  [default: moot]"),
    ("--temporal-tls", None, "Use TLS. An API key or any of the next four implies it."),
    ("--temporal-ca", "FILE", "Trust this authority instead of the system's."),
    ("--temporal-cert", "FILE", "The client certificate, for mutual TLS."),
    ("--temporal-key", "FILE", "The client certificate's private key."),
    ("--temporal-server-name", "NAME", "The name to expect in the server's certificate."),
)


def temporal_flags(command: F) -> F:
    """Each flag also has a variable: `--task-queue` is `MOOT_TASK_QUEUE`."""
    for flag, metavar, help in reversed(_FLAGS):
        variable = "MOOT_" + flag.removeprefix("--").replace("-", "_").upper()
        option = click.option(
            flag, metavar=metavar, is_flag=not metavar, envvar=variable, help=help
        )
        command = option(command)
    return command
