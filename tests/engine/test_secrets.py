"""However a secret comes in, no model and no file of the run gets it, and the user is told."""

import pytest

import runtime
from runtime.documents.changes import PARTS
from runtime.documents.reading import read_documents
from runtime.engine.inputs import read_inputs
from runtime.engine.options import Options
from runtime.values.brief import Document
from runtime.values.calls import Reply, ToolUse
from runtime.values.gates import Answer
from runtime.values.text import EMPTY, Text
from tests.support.changes import Repository
from tests.support.debates import debate
from tests.support.keys import API_KEY, key_lines, private_key
from tests.support.scripts import ByKey

NOTES = f"# Notes\n\nUse {API_KEY} for now.\n"
NOTICE = "What looks like a key or a password was removed, first at line 3."


@pytest.mark.parametrize(
    "source",
    [
        runtime.Upload("notes.md", NOTES.encode()),
        runtime.Upload("notes.html", f"<h1>Notes</h1><p>Use {API_KEY} for now.".encode()),
        Document("notes.md", Text(NOTES)),
    ],
)
def test_a_document_loses_its_key_with_a_notice(source):
    [document], _ = read_documents([source])
    assert document.text.split("\n")[2] == "Use [secret removed] for now."
    assert document.notices == (NOTICE,)
    assert read_documents([document])[0] == (document,)


def test_what_a_brief_had_stays_as_it_was_debated():
    had = Document("notes.md", Text(NOTES))
    (first, second), _ = read_documents([had], had=[had])
    assert first == had
    assert (second.name, second.notices) == ("notes.md (2)", (NOTICE,))


async def test_a_key_under_the_root_is_scrubbed_line_for_line_and_flagged(tmp_path):
    (tmp_path / "backup.asc").write_text(f"{private_key('PGP PRIVATE KEY BLOCK', 900)}\nlast\n")
    read = Reply(EMPTY, "tools", tool_uses=(ToolUse("u", "read_file", {"path": "backup.asc"}),))
    held = await debate("advocates", ByKey({"opening/1/critic": read}), root=tmp_path)

    [result] = held.calls(key="opening/1/critic/round1")[0].request.rounds[0].results
    assert not any(line in result.text for line in key_lines(900))
    assert f"{len(key_lines(900)) + 3}: last" in result.text
    assert [flag.text for flag in held.result.flags if flag.kind == "secret"] == [
        "In opening, a secret was removed from what read_file gave critic."
    ]


async def test_a_reply_that_lost_a_secret_is_flagged():
    held = await debate("advocates", ByKey({"opening/1/critic*": "The key is [secret removed]."}))
    assert [flag.seat for flag in held.result.flags if flag.kind == "secret"] == ["critic"]


async def test_a_key_attached_at_a_gate_is_not_journalled():
    async def attach(gate):
        return Answer(documents={"notes.md": NOTES}) if "documents" in gate.offers else Answer()

    held = await debate("four_position", question="Ship it?", gates="ask", on_gate=attach)

    assert "for now" in repr(held.events)
    assert API_KEY not in repr(held.events)
    assert f"notes.md: {NOTICE}" in [flag.text for flag in held.result.flags]


def test_a_patch_that_removes_a_key_still_applies_and_is_shown_without_it(tmp_path):
    repository = Repository(tmp_path / "repo")
    repository.commit({"settings.py": f'KEY = "{API_KEY}"\n'})
    repository.write({"settings.py": "KEY = None\n"})
    patch = runtime.Upload("fix.patch", repository.git("diff").encode())
    repository.git("restore", ".")

    brief = read_inputs("review", Options.of(documents=[patch], root=repository.path)).brief

    [part] = (each for each in brief.documents if each.name.startswith(PARTS))
    assert '- KEY = "[secret removed]"' in part.text
    assert part.notices == ("What looks like a key or a password was removed from settings.py.",)
