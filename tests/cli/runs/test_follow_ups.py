import re

import pytest


@pytest.fixture(autouse=True)
def _own_index(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "settings"))


def test_last_stays_the_debate_while_it_is_asked_and_moves_on_to_a_revisit(bench):
    run = bench.run("--json").json
    first = bench.moot("ask", "last", "Why tabs?")
    assert (first.code, len(bench.fake.requests)) == (0, 1)
    assert f"from the record of {run['id']}" in first.out
    assert not re.search("^(Decision|Seats|Turns)", first.out, re.MULTILINE)
    second = bench.moot("ask", "last", "Sure?", "--seat", "bee", "--json").json
    assert (second["parent"]["id"], second["verdict"]["agreement"]) == (run["id"], ["bee"])
    again = bench.moot("revisit", "last", "--doc", "-", "--json", stdin="Tabs are banned.").json
    assert again["parent"]["changes"] == ["Added the document stdin."]
    assert f"B: A revisit of {run['id']}." in bench.moot("diff", "run", "last").out
    rows = bench.moot("runs", run["id"], "--json").json
    assert [row["parent"] and row["parent"]["kind"] for row in rows] == [
        *("revisit", "ask", "ask", None)
    ]


def test_bad_input_exits_with_2(done):
    for words, cause in (
        (("revisit", "run", "--note", ""), "The note is empty."),
        (("revisit", "run", "--doc", "absent.pdf"), "absent.pdf"),
        (("fork", "run", "--at", "ruling", "--doc", "small.toml"), "Nobody would read"),
    ):
        ran = done.moot(*words)
        assert (ran.code, done.fake.requests) == (2, [])
        assert cause in ran.err


def test_the_host_can_answer_a_question(done):
    assert done.moot("ask", "run", "Why?", "--model", "host", "--out", "asked").code == 3
    request = done.moot("task", "asked", "--seat", "synthesizer", "--json").json
    reply = '{"citations": [], "found": "not in the record", "answer": "Nobody said."}'
    assert "DONE" in done.moot("reply", "asked", request["id"], stdin=reply).out
    assert b"Nobody said." in done.files("asked")["answer.md"]


def test_a_reply_is_never_printed_as_a_command_to_a_ci_runner(done):
    done.moot("ask", "run", "Why?", "--model", "host", "--out", "asked")
    request = done.moot("task", "asked", "--seat", "synthesizer", "--json").json
    reply = '{"citations": [], "found": "answered", "answer": "So.\\n::error::a\\n##[error]b"}'
    done.moot("reply", "asked", request["id"], stdin=reply)
    printed = done.moot("resume", "asked").out
    assert "::error::a\n##[error]b" in printed.replace("\u200b", "")
    assert "::error" not in printed
    assert "##[" not in printed
