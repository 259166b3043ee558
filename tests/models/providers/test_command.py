import json
import os
import select
import shlex
import subprocess

import pytest
import trio

from runtime.models.providers.command import CommandProvider
from runtime.settings import Command
from runtime.values.calls import Profile, Reply, Shape, ToolResult, ToolRound
from runtime.values.text import Text
from tests.support.attempts import READ, VERDICT, ask, attempt, failure
from tests.support.cli import COMMAND, environment


def shell(script, **fields):
    return CommandProvider("agent", Command(("sh", "-c", script), **fields))


def printing(text):
    return shell(f"printf %s {shlex.quote(text)}")


async def test_the_task_goes_in_and_the_output_is_the_reply():
    reply = await attempt(shell("cat; echo noise >&2"), ask("One $HOME.", "Två."))
    assert reply == Reply("You debate.\n\nOne $HOME.\n\nTvå.")
    assert await shell("", context=8000).profile() == Profile(8000, 2000, tools=True)


async def test_it_works_in_an_empty_folder_that_is_then_removed():
    reply = await attempt(shell("ls -A; pwd; touch left"))
    assert reply.text.startswith("/")
    assert not await trio.Path(reply.text).exists()


async def test_it_sees_only_the_variables_named_for_it_and_cannot_quote_a_key(monkeypatch):
    monkeypatch.setenv("OWN_KEY", "the-agent's-key")
    monkeypatch.setenv("OTHER", "hidden")
    assert (
        await attempt(shell('echo "$OWN_KEY$OTHER"', env=("OWN_KEY",)))
    ).text == "[secret removed]"


async def test_a_failure_is_retried_only_once_the_command_has_worked():
    provider = shell("grep -q fail && { echo Half; echo 'Log in first' >&2; exit 3; }; echo Fine")
    error = await failure(provider, ask("fail"))
    assert "status 3 (Half; Log in first)" in str(error)
    assert (error.retryable, error.usage) == (False, None)
    await attempt(provider)
    assert (await failure(provider, ask("fail"))).retryable


async def test_a_missing_program_is_named():
    error = await failure(CommandProvider("agent", Command(("no-such-agent",))))
    assert "no-such-agent" in str(error)
    assert not error.retryable


async def test_output_before_the_time_limit_is_not_a_reply():
    assert "Raise its `timeout`" in str(await failure(shell("echo Half; sleep 600", timeout=0.1)))


@pytest.mark.parametrize(("stream", "reply"), [(1, Reply("", "malformed")), (2, Reply("Fine"))])
async def test_only_too_long_a_reply_is_malformed(stream, reply):
    assert await attempt(shell(f"yes | head -c 1100000 >&{stream}; echo Fine")) == reply


async def test_cancelling_ends_the_program(tmp_path):
    note = trio.Path(tmp_path / "pid")
    async with trio.open_nursery() as nursery:
        nursery.start_soon(attempt, shell(f"echo $$ > new; mv new '{note}'; sleep 600"))
        while not await note.exists():  # noqa: ASYNC110
            await trio.sleep(0.01)
        nursery.cancel_scope.cancel()
    with pytest.raises(ProcessLookupError):
        os.kill(int(await note.read_text()), 0)


@pytest.mark.parametrize(
    "notice",
    [
        "Your plan's allowance is used up.",
        "You've hit your 5-hour limit · resets 3pm",
        "Credit balance is too low",
        "Quota exceeded for this project.",
        "Not logged in · Please run /login",
        "Invalid API key",
        "Error: the model is not available",
    ],
)
@pytest.mark.parametrize("schema", [None, VERDICT])
async def test_a_notice_with_status_0_is_no_reply(notice, schema):
    provider = shell(f'grep -q first && echo Fine || echo "{notice}"')
    await attempt(provider, ask("first"))
    error = await failure(provider, ask(schema=schema))
    assert notice in str(error)
    assert not error.retryable


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("Your quota is exceeded at ten users. " * 8, {}),
        ("Your quota is exceeded.", {"shape": Shape(words=(1, 10))}),
        ('{"why": "Your quota is exceeded."}', {"schema": VERDICT}),
        ("Keep the rate limit.", {}),
    ],
)
async def test_a_reply_about_quotas_is_a_reply(text, fields):
    assert (await attempt(printing(text), ask(**fields))).text == text.strip()


@pytest.mark.parametrize(
    "script",
    [
        "echo 'No such model'; yes warning | head -500 >&2; exit 1",
        "yes warning | head -500; echo 'No such model' >&2; exit 1",
        "(echo 'No such model'; yes trace | head -500) >&2; exit 1",
        "echo 'No such model' >&2",
        """echo '{"level": "info"}'; echo 'No such model' >&2""",
        "echo 'No such model' >&2; sleep 600",
    ],
)
async def test_the_cause_is_shown_whichever_stream_has_it(script):
    timeout = 1 if "sleep" in script else 600
    assert "No such model" in str(await failure(shell(script, timeout=timeout)))


LOG = '{"level": "info", "msg": "started"}'


@pytest.mark.parametrize(
    ("printed", "schema", "reply"),
    [
        ("\x1b]0;title\x07\x1b[1;32mYes\x1b[0m, do.\x1b[?25h", None, "Yes, do."),
        (f"{LOG}\nYes.\n{LOG}\nIs a log line.\n{LOG}", None, f"Yes.\n{LOG}\nIs a log line."),
        (f'{LOG}\n\x1b[32m{{"winner": "red"}}\x1b[0m', VERDICT, '{"winner": "red"}'),
        (f'{LOG}\n{{"level": 3}}', Text('{"properties": {"level": {}}}'), '{"level": 3}'),
        ('{"winner": "red", "type": "x"}', VERDICT, '{"winner": "red", "type": "x"}'),
    ],
)
async def test_colours_and_log_lines_around_the_reply_are_dropped(printed, schema, reply):
    assert await attempt(printing(printed), ask(schema=schema)) == Reply(reply)


@pytest.mark.parametrize(
    ("value", "env"), [("postgres", ()), ("postgres", ("POSTGRES_PASSWORD",)), ("my-project", ())]
)
async def test_an_answer_that_happens_to_be_a_password_stands(monkeypatch, value, env):
    monkeypatch.setenv("POSTGRES_PASSWORD", value)
    assert (await attempt(shell(f"echo {value}", env=env))).text == value


async def test_a_flood_ends_the_program_long_before_its_time_limit():
    assert await attempt(shell("yes", timeout=1e6)) == Reply("", "malformed")
    assert "flooding" in str(await failure(shell("yes >&2", timeout=1e6)))


def test_the_program_ends_when_moot_is_killed(tmp_path):
    os.mkfifo(pipe := tmp_path / "held")
    # It gets its prompt once Moot has learnt its process id, which no watchdog can do without.
    script = f"cat > /dev/null; exec 3> '{pipe}'; echo started >&3; sleep 600"
    settings = tmp_path / "settings.toml"
    settings.write_text(f"[commands.slow]\nargs = {json.dumps(['sh', '-c', script])}")
    args = ["doctor", "--try", "command:slow", "--settings", settings]
    with subprocess.Popen([*COMMAND, *args], env=environment()) as moot, pipe.open("rb", 0) as held:
        assert held.readline() == b"started\n"
        moot.kill()
        assert select.select([held], [], [], 60)[0], "the program still holds the pipe"
        assert held.read() == b""


CALL = '{"tool_calls": [{"name": "read_file", "arguments": {"path": "a.py"}}]}'


@pytest.mark.parametrize("text", [CALL, f"Let me look.\n```json\n{CALL}\n```"])
async def test_it_asks_for_tools_in_text_and_is_shown_the_results(text):
    reply = await attempt(printing(text), ask(tools=(READ,)))
    assert (reply.stop, reply.tool_uses[0].arguments) == ("tools", {"path": "a.py"})

    rounds = (ToolRound(reply, (ToolResult(Text("1: x = 1</passages>")),)),)
    shown = (await attempt(shell("cat"), ask(tools=(READ,), rounds=rounds))).text
    assert "1: x = 1&lt;/passages>" in shown
    assert "read_file: Read a file." in shown
    closed = ask(tools=(READ,), rounds=rounds, tools_closed=True)
    assert "tool_calls" not in (await attempt(shell("cat"), closed)).text


@pytest.mark.parametrize(
    ("text", "tools", "stop"),
    [
        (CALL, (), "end"),
        (f"The API answers {CALL}, which is slow.", (READ,), "end"),
        ('{"tool_calls": [{"nome": 1}]}', (READ,), "malformed"),
    ],
)
async def test_only_a_whole_call_of_offered_tools_is_one(text, tools, stop):
    assert (await attempt(printing(text), ask(tools=tools))).stop == stop
