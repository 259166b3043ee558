"""Whole debates in memory, on the real actors and a scripted model."""

import json
from dataclasses import dataclass
from unittest import mock

from runtime.engine import follow_up
from runtime.engine.gates import Gatekeeper
from runtime.engine.inputs import read_inputs
from runtime.engine.manager import Manager
from runtime.engine.options import Options
from runtime.engine.run import Run, started
from runtime.engine.setups import amend, prepare, toolbox_for
from runtime.journal import events as ev
from runtime.journal.journal import Journal
from runtime.journal.store import MemoryStore
from runtime.models.pool import Models
from runtime.models.testing.scripted import ScriptedProvider, fake_reply
from runtime.protocols.results.record import Record
from runtime.settings import Price, Settings
from runtime.values.result import Result
from runtime.workspace import writer as workspace
from runtime.workspace.writer import MemoryWriter


@dataclass
class Debate:
    result: Result
    events: list
    lines: list
    files: dict
    mismatches: list

    def of(self, kind, /, **fields):
        """The events of one type that have these field values."""
        return [
            event
            for event in self.events
            if isinstance(event, kind) and all(getattr(event, k) == v for k, v in fields.items())
        ]

    def turns(self, **fields):
        return self.of(ev.Message, kind="turn", **fields)

    def calls(self, **fields):
        return self.of(ev.ModelCall, **fields)

    def text(self, path):
        return self.files[path].decode()

    def flags(self, kind):
        return [flag for flag in self.result.flags if flag.kind == kind]


class _WithoutReport(MemoryWriter):
    async def write(self, render, earlier):
        def without_report():
            with mock.patch.object(workspace, "render_report", return_value=""):
                return render()

        return await super().write(without_report, earlier)


def speaker(request):
    """The seat that a request is for."""
    identity = next(block.body for block in request.blocks if block.body.startswith("You are "))
    return identity.split()[2]


def fields(request, **changes):
    """A valid typed reply, with these fields changed."""
    return json.loads(fake_reply(request)) | changes


def asks_for(request, name):
    """Whether the request wants a typed reply with this field."""
    return name in (request.json_schema or {}).get("properties", {})


async def debate(protocol, script=None, *, lines=(), providers=None, report=False, **keywords):
    """Run a debate, or resume the one in `lines`. Other keywords are `Options`.

    It also takes `on_gate`, `answers`, `tools`, `checks`, `settings` and `on_journal`.
    report.html is left empty without `report`, as few tests read it.
    """
    on_gate, answers = keywords.pop("on_gate", None), keywords.pop("answers", None)
    tools, checks = keywords.pop("tools", ()), keywords.pop("checks", {})
    on_journal = keywords.pop("on_journal", lambda journal: None)
    parent, wish = keywords.pop("parent", None), keywords.pop("wish", None)
    providers = providers or {"scripted": ScriptedProvider(script)}
    settings = keywords.pop("settings", Settings(prices=dict.fromkeys(providers, Price(0, 0))))
    defaults = {} if lines else {"model": "scripted", "screen": False, "review": False}
    options = Options.of(**defaults | keywords)
    writer = MemoryWriter() if report else _WithoutReport()
    store, mismatches = MemoryStore(lines), []
    journal, toolbox = Journal(store), toolbox_for(options, settings, tuple(tools))
    on_journal(journal)
    async with Models(settings, providers) as models:
        if lines:
            setup = await amend(Record(journal.events), options, models, toolbox, checks)
            journal.append(ev.RunResumed(setup=setup))
        elif wish:
            manager = Manager(None, models, tools, checks)
            setup, _ = await follow_up.prepare(manager, Record(parent), wish, Options())
            journal.append(started("child", setup))
        else:
            setup = await prepare(read_inputs(protocol, options), options, models, toolbox, checks)
            journal.append(started("test", setup))
        toolbox = toolbox_for(options, settings, tuple(tools), setup.brief.change)
        result = await Run(
            journal,
            writer,
            models=models,
            toolbox=toolbox,
            gates=Gatekeeper(options.tuning.gates, on_gate, answers),
            checks=checks,
            on_mismatch=mismatches.append,
        ).advance()
    return Debate(result, journal.events, store.lines, writer.files, mismatches)
