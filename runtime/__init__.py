"""Moot: structured debates between language models, on an actor runtime.

The names in `__all__`, and the package `runtime.actors`, stay supported. Each name is imported when
it is first used, because the command line imports this package too.
"""

import os
from importlib import import_module

# Type checkers know this name, and importing `typing` would cost more than all the rest.
TYPE_CHECKING = False

__version__ = "0.2.0"

# A clone without symlinks keeps `agents`, `protocols` and `configs` beside this package.
if not os.path.isdir(f"{__path__[0]}/agents"):  # noqa: PTH112  `pathlib` is slow to import.
    __path__.append(os.path.dirname(__path__[0]))  # noqa: PTH120

__all__ = [
    "Answer",
    "Case",
    "Comparison",
    "Debate",
    "Estimate",
    "Gate",
    "InputError",
    "Mismatch",
    "MootError",
    "Price",
    "Profile",
    "Progress",
    "Provider",
    "ProviderError",
    "Replay",
    "Reply",
    "Request",
    "Result",
    "RunResult",
    "Runtime",
    "ScriptedProvider",
    "Settings",
    "Text",
    "Tool",
    "ToolUse",
    "Upload",
    "Usage",
    "Verdict",
    "events",
    "open_runtime",
    "open_runtime_asyncio",
    "run_debate",
    "run_debate_asyncio",
    "run_debate_sync",
]

if TYPE_CHECKING:
    from runtime.api.handles import Debate, RunResult, Runtime
    from runtime.api.library import (
        open_runtime,
        open_runtime_asyncio,
        run_debate,
        run_debate_asyncio,
        run_debate_sync,
    )
    from runtime.documents.upload import Upload
    from runtime.engine.compare import Comparison
    from runtime.engine.estimate import Estimate
    from runtime.engine.replay import Replay
    from runtime.journal import events
    from runtime.models.dispatch.calls import Mismatch
    from runtime.models.provider import Progress, Provider, ProviderError
    from runtime.models.testing.scripted import ScriptedProvider
    from runtime.settings import Price, Settings
    from runtime.tools.tool import Tool
    from runtime.values.brief import Case
    from runtime.values.calls import Profile, Reply, Request, ToolUse, Usage
    from runtime.values.errors import InputError, MootError
    from runtime.values.gates import Answer, Gate
    from runtime.values.result import Result, Verdict
    from runtime.values.text import Text
else:
    _HOMES = {
        "engine.compare": ("Comparison",),
        "engine.replay": ("Replay",),
        "models.dispatch.calls": ("Mismatch",),
        "engine.estimate": ("Estimate",),
        "api.handles": ("Debate", "RunResult", "Runtime"),
        "api.library": (
            "open_runtime",
            "open_runtime_asyncio",
            "run_debate",
            "run_debate_asyncio",
            "run_debate_sync",
        ),
        "documents.upload": ("Upload",),
        "models.provider": ("Progress", "Provider", "ProviderError"),
        "models.testing.scripted": ("ScriptedProvider",),
        "settings": ("Price", "Settings"),
        "tools.tool": ("Tool",),
        "values.brief": ("Case",),
        "values.calls": ("Profile", "Reply", "Request", "ToolUse", "Usage"),
        "values.errors": ("InputError", "MootError"),
        "values.gates": ("Answer", "Gate"),
        "values.result": ("Result", "Verdict"),
        "values.text": ("Text",),
    }

    def __getattr__(name: str) -> object:
        if name == "events":
            return import_module("runtime.journal.events")
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"runtime.{home}"), name)
        raise AttributeError(f"module 'runtime' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
