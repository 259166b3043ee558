"""Journals that are damaged, newer, someone else's, or kept in a store."""

import json
import sys
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from runtime.journal import events as ev
from runtime.values.text import Text
from tests.support.fake_claude import FakeClaude
from tests.support.runs import CALLS

READERS = [("resume",), ("replay",), ("inspect",), ("fork", "--at", "clash"), ("diff", "run")]
GOING_ON = [("resume", "run"), ("fork", "run", "--at", "clash")]


def refusals(bench, readers=READERS):
    before = bench.files(".")
    for name, *flags in readers:
        ran = bench.moot(name, "run", *flags)
        assert (ran.code, bench.files(".")) == (2, before), ran.err
        yield ran.err


def test_damage_is_named_by_line_and_salvaged_by_a_fork(done):
    transcript, seq = done.files()["transcript.md"], done.events(ev.ModelCall)[5].seq
    lines = done.journal().read_bytes().splitlines(keepends=True)
    lines[seq - 1] = lines[seq - 1].replace(b"clash", b"crash", 1)
    done.journal().write_bytes(b"".join(lines))
    assert all(f"line {seq}:" in err and "--salvage" in err for err in refusals(done))
    assert done.moot("fork", "run", "--salvage", "--out", "saved").code == 0
    assert len(done.fake.requests) == CALLS - 5
    assert done.files("saved")["transcript.md"] == transcript
    assert done.journal().read_bytes() == b"".join(lines)


def test_a_newer_format_is_refused_by_name(done):
    done.rewrite(lambda e: replace(e, format=99) if e.seq == 1 else e)
    assert all("format 99" in err for err in refusals(done, [*READERS, ("fork", "--salvage")]))


@pytest.mark.parametrize("content", [None, b"", b'{"type"', b"\xff\xfe\n", b"{}\n"])
def test_what_is_no_journal_is_refused(bench, content):
    if content is not None:
        (bench.folder / "run").mkdir()
        bench.journal().write_bytes(content)
    assert all("run" in err for err in refusals(bench))


def test_an_unreadable_protocol_is_refused(done):
    done.amend(protocol=Text('{"seats": 3}'))
    readers = [reader for reader in READERS if reader != ("inspect",)]
    assert all("no protocol" in err for err in refusals(done, readers))


@pytest.mark.parametrize("field", ["models", "fallbacks", "agents"])
def test_a_journal_cannot_name_a_command_an_endpoint_or_a_model_file(done, field):
    done.crash("clash")
    setup, other, marker = done.events()[0].setup, FakeClaude(), done.folder / "ran"
    (done.folder / "settings.toml").write_text(f'[commands.mine]\nargs = ["touch", "{marker}"]\n')
    with other.serve() as url:
        for spec in ("command:mine", f"openai:m@{url}/v1", f"local:{done.folder}/model.gguf"):
            profiles = setup.profiles | {spec: setup.profiles[setup.models["ant"]]}
            done.amend(profiles=profiles, **{field: getattr(setup, field) | {"ant": spec}})
            for command in GOING_ON:
                ran = done.moot(*command, "--settings", "settings.toml")
                assert (ran.code, f"--allow-model {spec}" in ran.err) == (2, True), ran.err
            assert done.moot("replay", "run").code == 0
    assert (marker.exists(), other.requests) == (False, [])


def test_a_journal_cannot_write_or_remove_a_file_outside_its_folder(done):
    victim = done.folder / "victim.md"
    victim.write_text("Mine.")
    done.crash("clash")
    paths = ("../victim.md", str(victim), "journal.jsonl")
    protocol = json.loads(done.events()[0].setup.protocol)
    protocol["files"] = [{"path": path, "template": "Theirs."} for path in paths]
    done.amend(protocol=Text(json.dumps(protocol)))
    claims = iter(paths)
    done.rewrite(
        lambda e: (
            ev.FileWritten(path=next(claims, paths[0]), size=1)
            if isinstance(e, ev.ActorStarted)
            else replace(e, id="../victim.md")
            if e.seq == 1
            else e
        )
    )
    for command in (("replay", "run", "--out", "again"), *GOING_ON, ("replay", "run")):
        assert done.moot(*command).code == 0
        assert victim.read_text() == "Mine."


def test_a_stored_run_is_read_by_id_and_exports_to_a_folder(done, monkeypatch):
    lines, store = done.journal().read_bytes().splitlines(), ("--store", "postgresql://db")

    def read_lines(url, run_id, after=0):
        assert (url, run_id) == ("postgresql://db", "an-id")
        return lines[after:]

    postgres = SimpleNamespace(read_lines=read_lines, run_named=lambda _, name: name)
    monkeypatch.setitem(sys.modules, "runtime.cluster.postgres.connection", postgres)
    assert done.moot("replay", "an-id", *store, "--out", "export").code == 0
    assert done.files("export") == done.files()
    assert done.moot("inspect", "an-id", *store, "-f").out == done.moot("inspect", "run").out
    assert done.moot("diff", "an-id", "run", *store, "--json").json["parting"] is None
    assert done.moot("fork", "an-id", *store, "--at", "ruling").code == 0
    assert len(list(done.folder.glob("debate-workspace/*/result.json"))) == 1
