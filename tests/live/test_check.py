"""The live check, against the fakes."""

import json

import pytest

from tests.live.check import WORD, main
from tests.support.fake_answers import default_answer
from tests.support.fake_chat import KEY, FakeChat, rejection
from tests.support.fake_claude import FakeClaude
from tests.support.fake_providers import serving


def reads_the_word(body):
    if "tools" not in body:
        return default_answer(body)
    use = {"type": "tool_use", "name": "read_file", "input": {"path": "word.txt"}}
    return WORD if len(body["messages"]) > 1 else [use]


@pytest.mark.parametrize(
    "flags", [["--protocol", "vote"], pytest.param([], marks=pytest.mark.slow)], ids=["one", "all"]
)
async def test_a_provider_that_is_set_up_is_checked_and_recorded(
    monkeypatch, tmp_path, capsys, flags
):
    fake = FakeClaude(reads_the_word)
    with serving("anthropic", fake, monkeypatch):
        assert await main([*flags, "--out", str(tmp_path)]) == 0
    saved = json.loads((tmp_path / "anthropic-claude-sonnet-5-6.json").read_text())
    assert [each["request"] for each in saved] == [sent.body for sent in fake.requests]
    assert all("message_stop" in each["response"] for each in saved)
    assert "tool loop: ok" in capsys.readouterr().out


async def test_a_failure_is_told_and_saved_without_the_key(monkeypatch, tmp_path, capsys):
    with serving("groq", FakeChat(lambda body: rejection(f"Bad key {KEY}", 401)), monkeypatch):
        assert await main(["groq:m", "--protocol", "vote", "--out", str(tmp_path)]) == 1
    told = capsys.readouterr().out + (tmp_path / "groq-m.json").read_text()
    assert "Check GROQ_API_KEY" in told
    assert "Bad key" in told
    assert KEY not in told
