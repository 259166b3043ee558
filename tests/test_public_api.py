"""What is pinned here is promised. Add to it freely; change or remove nothing."""

import ast
import inspect
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

import runtime
from runtime.api.options import Options

SHARED = {"settings", "providers", "tools", "custom_checks"}
RESUME = {
    *("constraints", "model", "lead_model", "seats", "fallbacks", "allow_models", "without"),
    *("gates", "max_redos", "review", "screen", "audit", "budget", "seed", "root"),
    *("allow_checks", "web_search", "repo", "commit", "on_gate"),
}
START = RESUME | {"question", "documents", "cases", "brief", "mode", "parameters", "out"}
ALL = START | SHARED | {"on_event"}

SIGNATURES = {
    "run_debate": ("protocol", ALL),
    "run_debate_sync": ("protocol", ALL),
    "run_debate_asyncio": ("protocol", ALL),
    "open_runtime": ("", SHARED),
    "open_runtime_asyncio": ("", SHARED),
    "Runtime.run": ("self protocol", START | {"on_event"}),
    "Runtime.start": ("self protocol", START),
    "Runtime.estimate": ("self protocol", START),
    "Runtime.resume": ("self run answer=None", RESUME),
    "Debate.wait": ("self", set()),
    "Debate.events": ("self after=0", set()),
    "Debate.cancel": ("self", set()),
    "RunResult.to_json": ("self", set()),
    "Provider.profile": ("self", set()),
    "Provider.complete": ("self request progress", set()),
    "Progress.content": ("self text", set()),
    "Progress.headers": ("self headers", set()),
    "Progress.queued": ("self", set()),
    "Progress.taken": ("self", set()),
}
FIELDS = {
    "Answer": "approve note edits deselect redo documents",
    "Case": "name context specifics",
    "Estimate": "turns calls tokens cost budget",
    "Gate": "id kind question items default turns warning offers keep consent",
    "Price": "input output cache_read cache_write",
    "Profile": "context max_output small tools web_search",
    "Reply": "text stop usage tool_uses native",
    "Request": "system blocks schema shape max_tokens effort tools web_search rounds tools_closed",
    "Result": "format id protocol mode question status cause reason verdict flags gate usage seats "
    "rounds turns audit movement evidence files summary",
    "Settings": "model lead_model budget max_calls call_timeout commands endpoints prices",
    "Tool": "name description parameters run group",
    "ToolUse": "id name arguments",
    "Upload": "name data",
    "Usage": "input output cache_read cache_write web_searches",
    "Verdict": "answer confidence dissent would_change_if detail",
}
OTHERS = {"InputError", "MootError", "ProviderError", "ScriptedProvider", "Text", "events"}


def test_the_public_names():
    promised = {name.partition(".")[0] for name in (*SIGNATURES, *FIELDS, *OTHERS)}
    assert set(runtime.__all__) == promised <= set(dir(runtime))
    assert all(getattr(runtime, name) for name in runtime.__all__)
    assert not hasattr(runtime, "Manager")


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_signature(name):
    owner, _, method = name.partition(".")
    function = getattr(getattr(runtime, owner), method) if method else getattr(runtime, owner)
    named, keywords = [], set()
    for each in inspect.signature(function).parameters.values():
        if each.kind is each.VAR_KEYWORD:
            keywords = set(get_args(each.annotation)[0].__annotations__)
        else:
            named.append(str(each.replace(annotation=each.empty)))
    assert (" ".join(named), keywords) == SIGNATURES[name]


@pytest.mark.parametrize("name", FIELDS)
def test_a_structs_fields_keep_their_names_and_places(name):
    promised, parameters = (
        FIELDS[name].split(),
        inspect.signature(getattr(runtime, name)).parameters,
    )
    positional = [each.name for each in parameters.values() if each.kind is not each.KEYWORD_ONLY]
    assert set(promised) <= set(parameters)
    assert positional[: len(promised)] in (promised, [])


def test_every_option_of_the_command_line_is_a_keyword():
    assert set(Options.__struct_fields__) <= START


def test_type_checkers_see_every_public_name():
    tree = ast.parse(Path(runtime.__file__).read_text())
    block = next(n for n in tree.body if isinstance(n, ast.If) and isinstance(n.test, ast.Name))
    assert {alias.name for line in block.body for alias in line.names} == set(runtime.__all__)


def test_importing_loads_nothing_else_and_using_it_configures_no_logging():
    code = """
import sys
before = set(sys.modules)
import runtime
loaded = {name.partition(".")[0] for name in set(sys.modules) - before}
assert loaded <= {"runtime", "importlib", "warnings"}, loaded
from runtime import *
import logging, structlog
assert not logging.getLogger().handlers and not structlog.is_configured()
assert not {"anthropic", "click", "mcp", "rich.live"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
