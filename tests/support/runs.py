"""Run folders for the commands that read them, on a small protocol that no release changes."""

import shutil
from contextlib import contextmanager

from msgspec.structs import replace

from runtime.journal import events as ev
from runtime.journal.codec import Codec
from runtime.journal.reading import JOURNAL, read_journal
from tests.support.cli import moot_here
from tests.support.fake_claude import FakeClaude

PROTOCOL = """
[parameters]
rounds = { default = 2, min = 1, max = 3 }

[seats.ant]
brief = "For."
tools = ["files"]
[seats.bee]
brief = "Against."
[seats.cat]
brief = "Undecided."

[[phases]]
id = "opening"
speakers = ["debaters"]
prompt = "Open your case."
words = [10, 40]
gate = { kind = "note", question = "Anything to add?" }

[[phases]]
id = "clash"
speakers = ["debaters"]
to = "each_opponent"
sees = ["opening"]
fresh = true
prompt = "Attack their case."
words = [10, 40]

[[phases]]
id = "closing"
speakers = ["debaters"]
rounds = "$rounds"
prompt = "Close, for round {{ round }}."
words = [10, 40]

[[phases]]
id = "ruling"
speakers = ["synthesizer"]
sees = ["opening", "clash", "closing"]
prompt = "Rule on it."
output.answer = { help = "The decision." }

[verdict]
from = ["ruling"]
"""

CALLS = 3 + 6 + 6 + 1
START = ("small.toml", "--question", "Tabs or spaces?", "--no-screen", "--no-review")


class Bench:
    """A folder with `small.toml` in it, and a fake Claude."""

    def __init__(self, folder, fake, url):
        self.folder, self.fake, self.env = folder, fake, fake.environment(url)
        self.protocol("small.toml")

    def protocol(self, name, old="", new=""):
        assert old in PROTOCOL
        (self.folder / name).write_text(PROTOCOL.replace(old, new))
        return name

    def moot(self, *args, **keywords):
        """Afterwards `fake.requests` has only this command's."""
        self.fake.requests.clear()
        return moot_here(*args, env=self.env, cwd=self.folder, **keywords)

    def run(self, *flags, out="run"):
        return self.moot(*START, "--out", out, *flags)

    def copy(self, source, name="run"):
        shutil.copytree(source, self.folder / name)

    def journal(self, run="run"):
        return self.folder / run / JOURNAL

    def events(self, kind=ev.Entry, run="run"):
        return [e for e in read_journal(self.folder / run).events if isinstance(e, kind)]

    def files(self, run="run"):
        root = self.folder / run
        return {str(p.relative_to(root)): p.read_bytes() for p in root.rglob("*") if p.is_file()}

    def rewrite(self, change, run="run"):
        """Write the journal again with valid checksums. `change` gives None to drop an event."""
        events = [new for event in self.events(run=run) if (new := change(event))]
        codec = Codec()
        lines = (codec.encode(replace(e, seq=n)) + b"\n" for n, e in enumerate(events, 1))
        self.journal(run).write_bytes(b"".join(lines))

    def amend(self, **fields):
        """Change the setup that the run began with."""
        self.rewrite(
            lambda e: replace(e, setup=replace(e.setup, **fields)) if e.seq == 1 else e,
        )

    def crash(self, phase, torn=b""):
        """Leave what a process would that died after the first call of `phase`."""
        last = next(call for call in self.events(ev.ModelCall) if call.phase == phase)
        lines = self.journal().read_bytes().splitlines(keepends=True)
        shutil.rmtree(self.folder / "run")
        (self.folder / "run").mkdir()
        self.journal().write_bytes(b"".join(lines[: last.seq]) + torn)


@contextmanager
def open_bench(folder, **server):
    fake = FakeClaude(**server)
    with fake.serve() as url:
        yield Bench(folder, fake, url)
