import os

import pytest
import trio

from runtime.models.providers.command import CommandProvider
from runtime.settings import Command
from runtime.values.calls import Profile, Reply
from tests.support.attempts import ask, attempt, failure


def shell(script, **fields):
    return CommandProvider("agent", Command(("sh", "-c", script), **fields))


async def test_the_task_goes_in_and_the_output_is_the_reply():
    reply = await attempt(shell("cat; echo noise >&2"), ask("One $HOME.", "Två."))
    assert reply == Reply("You debate.\n\nOne $HOME.\n\nTvå.")
    assert await shell("", context=8000).profile() == Profile(8000, 2000)


async def test_it_works_in_an_empty_folder_that_is_then_removed():
    reply = await attempt(shell("ls -A; pwd; touch left"))
    assert reply.text.startswith("/")
    assert not await trio.Path(reply.text).exists()


async def test_it_sees_only_the_variables_named_for_it_and_cannot_quote_a_key(monkeypatch):
    monkeypatch.setenv("OWN_KEY", "the-agent's-key")
    monkeypatch.setenv("OTHER", "hidden")
    assert (await attempt(shell('echo "$OWN_KEY$OTHER"', env=("OWN_KEY",)))).text == "[secret]"


async def test_a_failure_is_retried_only_once_the_command_has_worked():
    provider = shell("grep -q fail && { echo Half; echo 'Log in first' >&2; exit 3; }; echo Fine")
    error = await failure(provider, ask("fail"))
    assert "status 3 (Log in first)" in str(error)
    assert (error.retryable, error.usage) == (False, None)
    await attempt(provider)
    assert (await failure(provider, ask("fail"))).retryable


async def test_a_missing_program_is_named():
    error = await failure(CommandProvider("agent", Command(("no-such-agent",))))
    assert "no-such-agent" in str(error)
    assert not error.retryable


async def test_output_before_the_time_limit_is_not_a_reply():
    assert "Raise its `timeout`" in str(await failure(shell("echo Half; sleep 600", timeout=0.1)))


@pytest.mark.parametrize(("stream", "stop"), [(1, "malformed"), (2, "end")])
async def test_only_too_long_a_reply_is_malformed(stream, stop):
    assert await attempt(shell(f"yes | head -c 1100000 >&{stream}")) == Reply("", stop)


async def test_cancelling_ends_the_program(tmp_path):
    note = trio.Path(tmp_path / "pid")
    async with trio.open_nursery() as nursery:
        nursery.start_soon(attempt, shell(f"echo $$ > new; mv new '{note}'; sleep 600"))
        while not await note.exists():  # noqa: ASYNC110
            await trio.sleep(0.01)
        nursery.cancel_scope.cancel()
    with pytest.raises(ProcessLookupError):
        os.kill(int(await note.read_text()), 0)
