"""The real child process, which fast tests go without."""

import os
import signal
from contextlib import aclosing

import pytest
import trio

from runtime.system.children import PythonChild
from runtime.tools import Toolbox, librarian
from runtime.values.brief import Document
from runtime.values.calls import Reply, ToolUse
from runtime.values.change import Change
from runtime.values.checked import Location
from runtime.values.text import EMPTY
from tests.support.backend_contract import until
from tests.support.changes import Repository
from tests.support.debates import debate
from tests.support.scripts import ByKey

pytestmark = pytest.mark.slow


@pytest.fixture
def children(monkeypatch):
    started = []

    def start(*arguments, **keywords):
        started.append(PythonChild(*arguments, **keywords))
        return started[-1]

    monkeypatch.setattr(librarian, "PythonChild", start)
    return started


@pytest.fixture
async def box(tmp_path, children):
    (tmp_path / "a.py").write_text("quota = 'hunter2hunter2'")
    async with aclosing(Toolbox(tmp_path)) as box:
        yield box


async def search(box, query="quota"):
    return await box.run("search_files", {"query": query}, ())


async def test_the_child_keeps_secrets_and_each_seat_s_documents_apart(box, children, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "hunter2hunter2")
    assert (await search(box, "quota \ud800")).text == "[a.py, line 1]\nquota = '[secret removed]'"
    assert "Nothing matches" in (await search(box, "hunter2hunter2")).text
    one, two = Document("one", "quota één hunter2hunter2"), Document("two", "quota twee")
    for given in ([one], [two], [two, one], [one]):
        found = (await box.run("search_documents", {"query": "quota"}, given)).text
        assert ("één [secret removed]" in found, "twee" in found) == (one in given, two in given)
    assert "true" in (await box.locate(Location("a.py", 1, 1, "quota"), (), files=True)).text
    mistake = await box.run("read_file", {"path": "b.py"}, ())
    assert (mistake.failed, mistake.fault, len(children)) == (True, "", 1)


async def test_a_stuck_run_delays_no_other_and_giving_up_loses_nothing(box, children, tmp_path):
    first = await search(box)
    (tmp_path / "a.py").write_text("quota = 2")
    os.kill(children[0].process.pid, signal.SIGSTOP)
    async with trio.open_nursery() as nursery, aclosing(Toolbox(tmp_path)) as other:
        for _ in range(50):  # More than trio has threads.
            nursery.start_soon(search, box)
        assert "quota = 2" in (await search(other)).text
        assert await trio.Path(tmp_path).is_dir()
        nursery.cancel_scope.cancel()
    os.kill(children[0].process.pid, signal.SIGCONT)
    assert await search(box) == first


async def test_a_child_that_dies_fails_its_calls_and_is_replaced(box, children):
    first = await search(box)
    os.kill(children[0].process.pid, signal.SIGSTOP)

    async def kill():
        await trio.testing.wait_all_tasks_blocked()
        children[0].process.kill()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(kill)
        assert "ended (signal 9)" in (await search(box)).fault
    assert await search(box) == first


async def test_a_debate_has_one_child_for_all_its_seats_and_ends_it(children, tmp_path):
    (tmp_path / "a.py").write_text("quota = 1")
    searching = Reply(EMPTY, "tools", tool_uses=(ToolUse("u", "search_files", {"query": "quota"}),))
    script = ByKey({"ballot/1/voter_?": searching})
    held = await debate("vote", script, root=tmp_path)
    results = [call.request.rounds[0].results[0] for call in held.calls() if call.request.rounds]
    assert [result.text for result in results] == ["[a.py, line 1]\nquota = 1"] * 5
    [child] = children
    assert child.process.returncode is not None


async def test_a_child_that_is_ended_during_a_checkout_leaves_no_temporary_file(
    tmp_path, monkeypatch
):
    repo, began = Repository(tmp_path / "repo"), tmp_path / "began"
    repo.commit({".gitattributes": "*.py filter=slow", "a.py": "quota = 1"})
    repo.git("config", "filter.slow.smudge", f"touch {began}; sleep 60")
    tree = repo.git("rev-parse", "HEAD^{tree}").strip()
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    box = Toolbox(repo.path, change=Change("", (), tree, tree))
    async with aclosing(box), trio.open_nursery() as nursery:
        nursery.start_soon(search, box)
        await until(began.exists)
        nursery.cancel_scope.cancel()
    assert not list(temporary.iterdir())
