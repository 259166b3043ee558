import os
import subprocess
import sys

import pytest
import trio
import trio.testing

from runtime.system.children import child_environment
from runtime.system.processes import run_child

# The grandchild holds a FIFO open, so the reader sees its end only once the grandchild is gone.
LEAVES_A_GRANDCHILD = "exec 3>alive; sleep 600 & echo up >&3; echo started; {then}"


def python(source):
    return [sys.executable, "-S", "-c", source]


@pytest.fixture
def alive(tmp_path):
    os.mkfifo(tmp_path / "alive")
    descriptor = os.open(tmp_path / "alive", os.O_RDONLY | os.O_NONBLOCK)
    yield descriptor
    os.close(descriptor)


async def read(descriptor):
    with trio.fail_after(60):
        await trio.lowlevel.wait_readable(descriptor)
    return os.read(descriptor, 100)


async def test_a_child_gets_its_input_and_folder_and_no_shell(tmp_path):
    source = "import os, sys; print(input(), os.getcwd(), sys.argv[1]); sys.exit('bad')"
    done = await run_child([*python(source), "$HOME;x"], stdin=b"hi\n", cwd=tmp_path, timeout=60)
    assert (done.code, done.stdout, done.stderr) == (1, f"hi {tmp_path} $HOME;x\n", "bad\n")
    assert not done.timed_out
    assert not done.truncated


async def test_only_allowed_variables_reach_a_child(tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "hidden")
    monkeypatch.setenv("WANTED", "shown")
    done = await run_child(["env"], cwd=tmp_path, timeout=60, env=["WANTED", "UNSET"])
    assert "WANTED=shown" in done.stdout
    assert "hidden" not in done.stdout
    assert "PATH" in child_environment()
    assert "WANTED" not in child_environment()


async def test_a_child_may_ignore_a_large_input(tmp_path):
    done = await run_child(["true"], stdin=b"x" * 5_000_000, cwd=tmp_path, timeout=60)
    assert done.code == 0


async def test_long_output_keeps_both_ends_and_says_so(tmp_path):
    source = "print('first' + 'x' * 500_000 + 'last', end='')"
    done = await run_child(python(source), cwd=tmp_path, timeout=60, limit=30)
    assert done.truncated
    assert done.stdout == "firstxxxxxxxxxx\n[...]\nxxxxlast"


async def test_the_group_ends_when_the_child_exits(tmp_path, alive):
    script = LEAVES_A_GRANDCHILD.format(then="exit 3")
    done = await run_child(["sh", "-c", script], cwd=tmp_path, timeout=60)
    assert (done.code, done.stdout) == (3, "started\n")
    assert [await read(alive), await read(alive)] == [b"up\n", b""]


async def test_the_group_ends_at_the_time_limit(tmp_path, alive, mock_clock):
    async def pass_the_limit():
        await read(alive)
        await trio.testing.wait_all_tasks_blocked(0.05)
        mock_clock.jump(11)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(pass_the_limit)
        script = LEAVES_A_GRANDCHILD.format(then="wait")
        done = await run_child(["sh", "-c", script], cwd=tmp_path, timeout=10)
    assert (done.code, done.timed_out) == (None, True)
    assert await read(alive) == b""


async def test_the_group_ends_on_cancel(tmp_path, alive):
    script = LEAVES_A_GRANDCHILD.format(then="wait")
    async with trio.open_nursery() as nursery:
        nursery.start_soon(lambda: run_child(["sh", "-c", script], cwd=tmp_path, timeout=600))
        assert await read(alive) == b"up\n"
        nursery.cancel_scope.cancel()
    assert await read(alive) == b""


async def test_the_group_ends_when_the_parent_is_killed(tmp_path, alive):
    script = "read _; " + LEAVES_A_GRANDCHILD.format(then="wait")
    source = f"""
import trio
from runtime.system.processes import run_child
args = ["sh", "-c", {script!r}]
trio.run(lambda: run_child(args, cwd={str(tmp_path)!r}, timeout=600))
"""
    with subprocess.Popen([sys.executable, "-c", source]) as parent:  # noqa: ASYNC220
        try:
            assert await read(alive) == b"up\n"
        finally:
            parent.kill()
    assert await read(alive) == b""


@pytest.mark.parametrize("args", [["no-such-program-here"], ["echo", "a\0b"]])
async def test_a_program_that_cannot_start_is_an_os_error(tmp_path, args):
    with pytest.raises(OSError, match=r"No such file|null byte"):
        await run_child(args, cwd=tmp_path, timeout=60)
