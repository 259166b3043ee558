"""Each of Moot's targets for cost and speed, as a function that measures it."""

import json
import re
import resource
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import asdict

from benchmarks.measuring import Arena, Contender, Figure
from benchmarks.whole import LETTERS, WORDS
from runtime.journal.reading import JOURNAL
from runtime.protocols.language.loading import load
from runtime.protocols.state.routing import count_turns
from tests.support.cli import CHECKOUT, COMMAND
from tests.support.full_length import BARE, CALL_SECONDS, SEAT_MODEL, answering, brief, simulated

PROTOCOL = "four_position"
USUAL_SECONDS = 60
"""What a large model is taken to need for a turn."""
SDKS = {"anthropic", "openai", "xllamacpp", "huggingface_hub"}

_simulated = partial(simulated, PROTOCOL, WORDS, bare=True)


def caching(arena: Arena) -> Iterator[Figure]:
    """Input billed, as a share of the same requests uncached (simulated)"""
    _, usual = simulated(PROTOCOL, WORDS, seconds=USUAL_SECONDS)
    default = f"Default settings, {USUAL_SECONDS} s a call"
    yield Figure(default, 100 * usual.billed_share(), "%", most=25)
    # No entry expires between such quick calls, so these two test the prompts' layout alone.
    _, fake = _simulated()
    quick = f"No screening or redos, {CALL_SECONDS:g} s a call"
    yield Figure(quick, 100 * fake.billed_share(), "%", most=35)
    yield Figure(f"{quick}: the debaters'", 100 * fake.billed_share(SEAT_MODEL), "%", most=25)


def waiting(arena: Arena) -> Iterator[Figure]:
    """First request to last reply, against the critical path, with default settings"""
    held, virtual = simulated(PROTOCOL, WORDS)
    replies = {each.prompt: each.reply for each in virtual.requests}
    served = answering(replies)
    given = brief(PROTOCOL, WORDS)
    with tempfile.TemporaryDirectory() as scratch, served.serve() as url:
        cases = (f"[[cases]]\n{_toml(asdict(case))}" for case in given["cases"])
        names = [document.name for document in given["documents"]]
        top = _toml({"question": given["question"], "documents": names})
        Path(scratch, "brief.toml").write_text("\n".join((top, *cases)))
        for document in given["documents"]:
            Path(scratch, document.name).write_bytes(document.data)
        flags = ["--brief=brief.toml", "--yes"]
        _run([*COMMAND, PROTOCOL, *flags], scratch, **served.environment(url))
    # Every phase of this protocol is one step, whose calls of one purpose can all run at once.
    in_a_row = len({(call.phase, call.purpose) for call in held.calls()})
    yield Figure("Calls on the critical path", in_a_row, "", most=13)
    path = CALL_SECONDS * in_a_row
    for name, fake, most in (
        ("In virtual time: the cache's waits alone", virtual, None),
        ("The command line, over loopback", served, 1.1),
    ):
        span = fake.requests[-1].at + CALL_SECONDS - fake.requests[0].at
        yield Figure(name, span / path, "×", most=most)


def _toml(table: Mapping[str, object]) -> str:
    return "\n".join(f"{key} = {json.dumps(value)}" for key, value in table.items())


def skeleton(arena: Arena) -> Iterator[Figure]:
    """CPU for the 33-call skeleton"""
    took = arena.race(
        {
            "Moot, no journal": Contender("on_moot:debates", 100),
            "Pykka": Contender("on_pykka:debates", 60),
            "Moot, journal on disk": Contender("on_moot:stored_debates", 40, fsync=False),
            "autogen-core": Contender("on_autogen:debates", 20),
            "LangGraph, SQLite": Contender("on_langgraph:stored_debates", 6, fsync=False),
        }
    )
    yield from (Figure(name, timing.cpu, "ms") for name, timing in took.items())
    bare, pykka, stored, autogen, langgraph = (timing.cpu for timing in took.values())
    yield Figure("No journal, ahead of Pykka by", pykka / bare, "×", least=1)
    yield Figure("Journal, ahead of autogen-core by", autogen / stored, "×", least=2)
    yield Figure("Journal, ahead of LangGraph by", langgraph / stored, "×", least=10)


def debate(arena: Arena) -> Iterator[Figure]:
    """CPU for a whole four_position debate, with prompts, checks, journal and files"""
    took = arena.race(
        {
            "Moot, the protocol's own calls": Contender("whole:debates", PROTOCOL, 3, options=BARE),
            "Moot, with screening and moderation": Contender(
                "whole:debates", PROTOCOL, 2, options={"review": True}
            ),
        }
    )
    yield from (Figure(name, timing.cpu, "ms") for name, timing in took.items())


def fsync(arena: Arena) -> Iterator[Figure]:
    """What fsync adds to one debate"""
    for name, contender in {
        "Moot, skeleton": partial(Contender, "on_moot:stored_debates", 10),
        "LangGraph, skeleton": partial(Contender, "on_langgraph:stored_debates", 3),
        "Moot, whole debate": partial(Contender, "whole:debates", PROTOCOL, 1, options=BARE),
    }.items():
        took = arena.race({"with": contender(fsync=True), "without": contender(fsync=False)})
        yield Figure(f"{name}: CPU", took["with"].cpu - took["without"].cpu, "ms")
        yield Figure(f"{name}: wall time", took["with"].wall - took["without"].wall, "ms")


def actors(arena: Arena) -> Iterator[Figure]:
    """CPU for a round trip between two actors, and an idle actor's memory"""
    took = arena.race(
        {
            "Moot": Contender("on_moot:round_trips", 5000),
            "Pykka": Contender("on_pykka:round_trips", 5000),
        }
    )
    yield from (Figure(name, 1000 * timing.cpu, "µs") for name, timing in took.items())
    yield Figure("Ahead of Pykka by", took["Pykka"].cpu / took["Moot"].cpu, "×", least=1)
    yield Figure("An idle actor", arena.run(Contender("on_moot:idle_kib", 2000)), "KiB", most=5)


def journal(arena: Arena) -> Iterator[Figure]:
    """A journal's size against its distinct prompt and reply text, documents aside"""
    held, _ = _simulated()
    documents = {document.text for document in held.events[0].setup.brief.documents}
    texts = set[str]()
    for call in held.calls():
        texts |= {call.request.system, call.request.schema or "", call.reply.text}
        texts |= {block.body for block in call.request.blocks}
    stored = sum(len(line) + 1 for line in held.lines) - _size(documents)
    yield Figure("The journal", stored / 1000, "kB")
    yield Figure("Against its text", stored / _size(texts - documents), "×", most=2)


def _size(texts: Iterable[str]) -> int:
    return sum(len(text.encode()) for text in texts)


def startup(arena: Arena) -> Iterator[Figure]:
    """A command's CPU against that of `python -c "import trio"`"""
    commands = {
        "import trio": [sys.executable, "-c", "import trio"],
        "--help": [*COMMAND, "--help"],
        "list": [*COMMAND, "list"],
        "check": [*COMMAND, "check", PROTOCOL],
        "inspect": [*COMMAND, "inspect", "."],
    }
    sdks, took = set[str](), defaultdict[str, list[float]](list)
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, JOURNAL).write_bytes(b"".join(each + b"\n" for each in _simulated()[0].lines))
        for command in commands.values():  # This also leaves the bytecode cached.
            imports = _run(command, scratch, PYTHONPROFILEIMPORTTIME="1").stderr
            sdks |= SDKS & set(re.findall(r"\| +(\w+)", imports))
        for _ in range(arena.rounds):
            for name, command in commands.items():
                began = _children_cpu()
                _run(command, scratch)
                took[name].append(_children_cpu() - began)
    floor = statistics.median(took.pop("import trio"))
    yield Figure("import trio", 1000 * floor, "ms")
    for name, seconds in took.items():
        yield Figure(name, statistics.median(seconds) / floor, "×", most=3)
    yield Figure(f"Provider SDKs imported {' '.join(sorted(sdks))}", len(sdks), "", most=0)


def mcp(arena: Arena) -> Iterator[Figure]:
    """CPU for `moot mcp` to start, answer `initialize` and exit, against importing `mcp`"""
    hello = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "benchmark", "version": "1"},
    }
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello})
    importing, serving = [], []
    with tempfile.TemporaryDirectory() as scratch:
        for _ in range(1 + arena.rounds):  # The first leaves the bytecode cached.
            began = _children_cpu()
            # Frozen as Moot's objects are, so that neither pays to collect them on exit.
            _run([sys.executable, "-c", "import gc, mcp; gc.freeze()"], scratch)
            imported = _children_cpu()
            # With a key, as a server that would seat Claude. No request is made.
            done = _run([*COMMAND, "mcp"], scratch, f"{request}\n", ANTHROPIC_API_KEY="unused")
            assert "serverInfo" in done.stdout
            importing.append(imported - began)
            serving.append(_children_cpu() - imported)
    floor = statistics.median(importing[1:])
    yield Figure("import mcp", 1000 * floor, "ms")
    yield Figure("initialize", statistics.median(serving[1:]) / floor, "×", most=1.5)


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _run(
    command: Sequence[str], scratch: str, stdin: str = "", **variables: str
) -> subprocess.CompletedProcess[str]:
    """It sees none of the user's keys, endpoints or settings."""
    env = {"PYTHONPATH": str(CHECKOUT), "HOME": scratch, **variables}
    done = subprocess.run(
        command, input=stdin, cwd=scratch, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


def scaling(arena: Arena) -> Iterator[Figure]:
    """CPU for each turn, with ten times the turns or ten times the debates at once"""
    turns, contenders = {}, {}
    for rounds, count in ((2, 3), (20, 1)):
        parameters = {"rounds": rounds}
        turns[rounds] = count_turns(load(LETTERS, None, parameters))
        options = BARE | {"parameters": parameters}
        name = f"A debate of {turns[rounds]} turns"
        contenders[name] = Contender("whole:debates", LETTERS, count, options=options)
    for count in (2, 20):
        crowd = Contender("whole:debates", LETTERS, count, at_once=count, options=BARE)
        contenders[f"{count} debates of {turns[2]} turns at once"] = crowd
    took = arena.race(contenders)
    sizes = (turns[2], turns[20], turns[2], turns[2])
    each = [timing.cpu / size for timing, size in zip(took.values(), sizes, strict=True)]
    yield from (Figure(name, cpu, "ms") for name, cpu in zip(took, each, strict=True))
    yield Figure("Ten times the turns", each[1] / each[0], "×", most=1.5)
    yield Figure("Ten times the debates", each[3] / each[2], "×", most=1.5)


TARGETS = {
    each.__name__: each
    for each in (caching, waiting, skeleton, debate, fsync, actors, journal, startup, mcp, scaling)
}
