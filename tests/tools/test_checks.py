import pytest
import trio

from runtime.tools import Toolbox, checks
from runtime.tools.tool import RESULT_TOKENS
from runtime.values.errors import InputError


async def run(command, root=None):
    return await Toolbox(root, {"tests": command}).run("run_check", {"name": "tests"}, ())


async def test_a_check_that_fails_is_evidence_and_not_a_failed_call():
    result = await run("sh -c 'echo 1 failed; echo why >&2; exit 3'")
    assert not result.failed
    assert result.text == (
        "The check tests ended with exit code 3.\n\nOutput:\n1 failed\n\nError output:\nwhy"
    )


async def test_a_check_runs_in_the_root_or_else_the_current_folder(tmp_path, monkeypatch):
    (tmp_path / "r").mkdir()
    (tmp_path / "r/go").write_text("#!/bin/sh\npwd -P")
    (tmp_path / "r/go").chmod(0o755)
    monkeypatch.chdir(tmp_path)
    assert (await run("./go", tmp_path / "r")).text.endswith(f"{tmp_path}/r")
    assert (await run("r/go")).text.endswith(str(tmp_path))


async def test_a_check_has_no_shell_and_no_secrets(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "hunter2hunter2")
    assert (await run("echo * '$HOME; x' hunter2hunter2")).text.endswith(
        "* $HOME; x [secret removed]"
    )
    assert "SOME_API_KEY" not in (await run("env")).text


@pytest.mark.parametrize("arguments", [{"name": "touch x"}, {"name": "tests", "args": "x"}])
async def test_a_model_can_only_pick_a_name(tmp_path, arguments):
    result = await Toolbox(tmp_path, {"tests": "touch x"}).run("run_check", arguments, ())
    assert result.failed
    assert not (tmp_path / "x").exists()


async def test_long_output_keeps_its_start_and_its_summary():
    text = (await run("seq 300000")).text
    assert "Output:\n1\n2\n" in text
    assert "is cut here" in text
    assert text.endswith("299999\n300000")
    assert text.tokens <= RESULT_TOKENS


async def test_a_check_that_hangs_is_stopped(monkeypatch):
    monkeypatch.setattr(checks, "CHECK_SECONDS", 0.1)
    result = await run("sleep 600")
    assert result.failed
    assert "stopped after 0.1 seconds" in result.text


async def test_checks_take_turns(tmp_path):
    box = Toolbox(tmp_path, {"a": "sh -c 'echo in >>log; sleep 0.1; echo out >>log'"})
    async with trio.open_nursery() as nursery:
        for _ in range(2):
            nursery.start_soon(box.run, "run_check", {"name": "a"}, ())
    assert (tmp_path / "log").read_text().split() == ["in", "out", "in", "out"]


@pytest.mark.parametrize(
    ("name", "command", "cause"),
    [
        ("tests", " ", "has no command"),
        ("tests", "echo 'open", "Mend its quotes"),
        ("tests", "true && true", "without a shell"),
        ("tests", "true | true", "without a shell"),
        ("tests", "CI=1 true", "without a shell"),
        ("tests", "no-such-program -q", "not an executable"),
        ("", "true", "cannot name a check"),
    ],
)
def test_a_command_that_cannot_work_is_refused_before_the_debate(name, command, cause):
    with pytest.raises(InputError, match=cause):
        Toolbox(checks={name: command})
