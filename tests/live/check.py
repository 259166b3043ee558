"""`make test-live`: every bundled schema and one tool loop, sent to real providers. It is billed.

With no spec it takes the debaters' default model of each provider that is set up. The exchanges
are saved without headers or keys, one file for each model.
"""

import argparse
import json
import re
import sys
from contextlib import aclosing
from pathlib import Path

import httpx2
import trio
from msgspec.structs import replace

from runtime.models.pool import Models
from runtime.models.providers.api import ApiProvider
from runtime.models.registry import APIS
from runtime.models.spec import parse_spec
from runtime.protocols.language.loading import BUNDLED, bundled, load
from runtime.settings import load_settings
from runtime.system.secrets import scrub
from runtime.values.calls import ToolResult, ToolRound
from runtime.values.errors import MootError
from runtime.values.text import Text
from tests.support.attempts import READ, Watcher, ask
from tests.support.debates import debate

FIXTURES = Path(__file__).parents[1] / "fixtures/live"
SECONDS = 180
WORD = "heron"


async def bundled_schemas(names):
    """One schema for each kind of typed call, as scripted debates really ask for them."""
    found = {}
    for name in names:
        protocol = load(name)
        brief = {"brief": BUNDLED / protocol.example} if protocol.intake.change else {}
        held = await debate(name, screen=True, review=True, **brief)
        for call in held.calls():
            kind = f"{name}/{call.phase}" if call.purpose == "turn" else call.purpose
            if call.request.schema:
                found.setdefault(kind, call.request.schema)
    return found


class Recorder(httpx2.AsyncClient):
    """Keeps paths and bodies. Headers and hosts, which identify an account, are left out."""

    def __init__(self):
        super().__init__()
        self.exchanges = []

    async def send(self, request, **options):
        response = await super().send(request, **options)
        self.exchanges.append(
            {
                "path": re.sub("/projects/[^/]+", "/projects/PROJECT", request.url.path),
                "request": json.loads(request.content or "null"),
                "status": response.status_code,
                "response": (await response.aread()).decode(errors="backslashreplace"),
            }
        )
        return response


async def takes_schema(provider, schema, watcher):
    """Only that the server accepts it: the reply is cut short, to keep the cost down."""
    request = ask("Fill in the form.", schema=schema, max_tokens=32, effort="low")
    reply = await provider.complete(request, watcher)
    taken = reply.stop in ("end", "length", "malformed")  # To Groq, cut JSON is malformed.
    return "" if taken else f"it stopped as {reply.stop} {reply.refusal}"


async def uses_a_tool(provider, watcher):
    task = "Read word.txt with your tool, and reply with the word in it."
    request = ask(task, tools=(READ,), max_tokens=2_000, effort="low")
    first = await provider.complete(request, watcher)
    if first.stop != "tools":
        return "it called no tool"
    rounds = (ToolRound(first, (ToolResult(Text(WORD)),) * len(first.tool_uses)),)
    last = await provider.complete(replace(request, rounds=rounds, tools_closed=True), watcher)
    return "" if WORD in last.text.lower() else "its reply lacks the tool's result"


async def check(spec, schemas, folder):
    """Print how each check went, and return how many failed."""
    models, recorder, failures = Models(load_settings()), Recorder(), 0
    models.require(spec)
    provider = ApiProvider(parse_spec(spec), models.settings.endpoints, http_client=recorder)
    checks = {name: (takes_schema, schema) for name, schema in schemas.items()}
    async with aclosing(provider):
        for name, (function, *arguments) in (checks | {"tool loop": (uses_a_tool,)}).items():
            watcher, fault = Watcher(), f"no reply in {SECONDS} seconds"
            with trio.move_on_after(SECONDS):
                try:
                    fault = await function(provider, *arguments, watcher)
                except MootError as error:
                    fault = str(error)
            failures += bool(fault)
            outcome = f"FAILED: {fault}" if fault else "ok"
            print(f"{spec} {name}: {outcome}", *watcher.notices.values(), sep="\n  ")
    folder.mkdir(parents=True, exist_ok=True)
    saved = scrub(json.dumps(recorder.exchanges, indent=1), models.secrets())
    (folder / (re.sub(r"[^\w.]+", "-", spec) + ".json")).write_text(saved + "\n")
    return failures


async def main(arguments):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("specs", nargs="*", metavar="SPEC")
    parser.add_argument("--protocol", action="append", help="only this protocol's schemas")
    parser.add_argument("--out", type=Path, default=FIXTURES)
    options = parser.parse_args(arguments)
    usual = [
        f"{name}:{api.defaults[0]}" for name, api in APIS.items() if api.defaults and api.set_up
    ]
    if not (specs := options.specs or usual):
        parser.error("no provider's key is set, and no spec was given")
    if others := [spec for spec in specs if spec.partition(":")[0] not in APIS]:
        parser.error(f"{others[0]} is not a model behind an API")
    schemas = await bundled_schemas(options.protocol or bundled())
    failures = 0
    for spec in specs:
        try:
            failures += await check(spec, schemas, options.out)
        except MootError as error:
            print(f"{spec}: FAILED: {error}")
            failures += 1
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(trio.run(main, sys.argv[1:]))
