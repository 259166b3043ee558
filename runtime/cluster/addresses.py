"""Where a cluster's two servers are, and how to be let in."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from runtime.values.errors import InputError

API_KEY = "MOOT_TEMPORAL_API_KEY"


@dataclass(frozen=True)
class Tls:
    """Each is the content of a PEM file. Without `ca`, the system's authorities are trusted."""

    ca: bytes | None = None
    cert: bytes | None = None
    key: bytes | None = field(default=None, repr=False)
    server_name: str | None = None


@dataclass(frozen=True)
class Addresses:
    store: str = field(repr=False)
    temporal: str
    namespace: str = "default"
    task_queue: str = "moot"
    tls: Tls | None = None
    api_key: str | None = field(default=None, repr=False)


def addresses_from(given: Mapping[str, Any]) -> Addresses:
    """From the values of `--store` and the Temporal flags."""
    store, temporal = given.get("store"), given.get("temporal")
    if not (store and temporal):
        raise InputError("A cluster needs both --temporal HOST:PORT and --store postgresql://...")
    if not re.fullmatch(r"([\w.-]+|\[[\w:.]+\]):\d{1,5}", temporal):
        raise InputError("--temporal takes HOST:PORT, such as 127.0.0.1:7233.")
    ca, cert, key = (_pem(given.get(f"temporal_{name}")) for name in ("ca", "cert", "key"))
    if bool(cert) != bool(key):
        raise InputError("--temporal-cert and --temporal-key go together. Give both, or neither.")
    tls = Tls(ca, cert, key, given.get("temporal_server_name"))
    api_key = os.environ.get(API_KEY, "").strip() or None
    return Addresses(
        str(store),
        temporal,
        given.get("temporal_namespace") or Addresses.namespace,
        given.get("task_queue") or Addresses.task_queue,
        tls if given.get("temporal_tls") or api_key or tls != Tls() else None,
        api_key,
    )


def _pem(path: str | Path | None) -> bytes | None:
    if not path:
        return None
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if b"-----BEGIN" not in content:
        raise InputError(f"{path} is not a PEM file. Give the certificate or key in that form.")
    return content
