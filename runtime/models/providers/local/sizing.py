"""What a model's size means: whether it is small, and how much context it gets."""

import os
from contextlib import suppress
from pathlib import Path

from runtime.models.providers.local.messages import Ready
from runtime.values.calls import Profile

BASE_CONTEXT = 8192
"""What every model is first loaded with. A small one makes no use of more."""

SMALL_BELOW = 3_000_000_000
"""Parameters."""

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def profile_for(model: Ready, memory: int) -> Profile:
    """The weights and the context may take half of `memory`, in bytes."""
    small = model.parameters < SMALL_BELOW
    room = BASE_CONTEXT
    if model.token_bytes and not small:
        fits = (memory // 2 - model.weight_bytes) // model.token_bytes
        room = max(fits - fits % 1024, BASE_CONTEXT)
    context = min(model.trained_context, room)
    return Profile(context, max_output=context // 4, small=small)


def memory() -> int:
    """All of it rather than what is free, so that a machine gives the same context each time."""
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):
        return min(installed, int(_CONTAINER_LIMIT.read_text()))
    return installed
