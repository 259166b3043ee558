"""A gate's dialogue, with the user's lines on standard input."""

import io
import sys

import pytest
import trio

from runtime.cli.session.gate_prompt import GatePrompt
from runtime.cli.session.keyboard import Keyboard
from runtime.cli.terminal import console
from runtime.values.gates import Answer, Gate, GateItem
from runtime.values.text import Text

ITEMS = tuple(GateItem(name, name.title(), Text(f"About {name}.")) for name in ("ann", "bob"))
TURNS = tuple(GateItem(f"t{n}", f"Turn {n}", Text(f"Argument {n}.")) for n in (1, 2))
OFFERS = ("edits", "deselect", "redo", "documents")
FULL = Gate("g", "edit", "Right?", ITEMS, turns=TURNS, offers=OFFERS, keep=1)


@pytest.fixture
def ask(monkeypatch, capsys):
    def ask(*lines, gate=FULL, editor=""):
        monkeypatch.setenv("VISUAL", "")
        monkeypatch.setenv("EDITOR", editor)
        typed = "".join(f"{line}\n" for line in lines).encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(typed)))
        answer = trio.run(GatePrompt(gate, console(stderr=True), Keyboard({})).hold)
        return answer, capsys.readouterr().err

    return ask


@pytest.mark.parametrize(
    ("lines", "answer"),
    [
        ([""], Answer()),
        (["e2", "Better.", "y"], Answer(edits={"bob": "Better."})),
        (["edit", "ANN", "Better.", "e 1", "About ann.", ""], Answer()),
        (["d 1", "Dull.", ""], Answer(deselect={"ann": "Dull."})),
        (["d 1", "", "d 1", ""], Answer()),
        (["a", "One.", "a", "Two.", ""], Answer(note="One.\nTwo.")),
        (["r", "", "e 1", "Lost.", "r", "Sharper."], Answer(redo=True, note="Sharper.")),
        (["q", "", ""], Answer()),
        (["q", "y"], Answer(approve=False)),
        (["p"], None),
        ([], None),
        (["a good idea", "yes but no", "n", "e 9", "e 0", "d", "", "p"], None),
    ],
)
def test_what_is_typed_becomes_the_answer(ask, lines, answer):
    assert ask(*lines)[0] == answer


def test_no_declines_a_confirmation_and_only_what_is_offered_is_taken(ask):
    answer, shown = ask("r", "n", "y", gate=Gate("g", "confirm", "Go on?"))
    assert answer == Answer(approve=False)
    assert "none of the choices" in shown
    assert "reframe" not in shown


def test_a_change_that_does_not_fit_is_refused_and_loses_no_other(ask):
    answer, shown = ask("d 1", "Dull.", "d 2", "")
    assert answer == Answer(deselect={"ann": "Dull."})
    assert "at least 1" in shown


def test_an_item_with_options_is_chosen_from_them(ask):
    item = GateItem("a", "Side A", Text("x"), ("x", "y"))
    gate = Gate("g", "edit", "Who?", (item,), offers=("edits",))
    assert ask("e", "z", "e", "2", "", gate=gate)[0] == Answer(edits={"a": "y"})


def test_turns_are_read_on_request_but_a_note_gate_shows_them(ask):
    _, shown = ask("t 2", "")
    assert ("Argument 1." in shown, "Argument 2." in shown) == (False, True)
    assert "Argument 1." in ask("", gate=Gate("g", "note", "More?", turns=TURNS))[1]


def test_the_editor_gets_the_text_and_gives_it_back(ask):
    editor = """sh -c 'echo "And more." >> "$0"'"""
    assert ask("e 1", "", editor=editor)[0] == Answer(edits={"ann": "About ann.\nAnd more."})


@pytest.mark.parametrize(
    ("editor", "message"),
    [
        ("false", "ended with code 1"),
        ("no-such-editor", "Cannot start the editor"),
        ("'unclosed", "Cannot start the editor"),
        ("""sh -c ': > "$0"'""", "is empty"),
    ],
)
def test_an_editor_that_fails_changes_nothing(ask, editor, message):
    answer, shown = ask("e 1", "", editor=editor)
    assert answer == Answer()
    assert message in shown


def test_files_are_read_as_documents_and_keep_distinct_names(ask, tmp_path):
    first, second = tmp_path / "my notes.md", tmp_path / "old/my notes.md"
    first.write_bytes("Café".encode("utf-16"))
    second.parent.mkdir()
    second.write_text("Tea")
    answer, shown = ask("f", tmp_path / "gone.md", "f", f"'{first}'", "f", second, "")
    assert answer.documents == {"my notes.md": "Café", "another my notes.md": "Tea"}
    assert "gone.md" in shown


def test_pausing_says_how_to_keep_the_changes(ask):
    assert """--answer '{"note":"Mind the cost."}'""" in ask("a", "Mind the cost.", "p")[1]
