import json
from pathlib import Path

import pytest

from runtime.documents.reading import read_documents
from runtime.journal.events import Item
from runtime.protocols.checks.evidence import Ledger
from runtime.protocols.checks.quotes import Sources
from runtime.protocols.language.schema import Phase
from runtime.protocols.state.jobs import Draft, Finding
from runtime.protocols.state.state import Turn
from runtime.protocols.state.visibility import whole
from runtime.tools.source import Source
from runtime.values.brief import Brief, Document
from runtime.values.text import Text

HERE = Path(__file__).parent
CASES = [json.loads(line) for line in (HERE / "quotations.jsonl").read_text().splitlines()]
TITLES = {"purist": "The Purist", "critic": "Critic", "seat_c": "Seat C"}
PILOT = "The pilot covered six services in March. It did not cover the payment services."
CODE = "def take(self):\n    with self._lock:\n        item = self._items.pop(0)\n    return item\n"


def check(reply, source=PILOT, name="a.md", *, turns=(), findings=()):
    documents = (Document(name, Text(source)),) if source else ()
    said = [Item(t.key, "turn", t.text, phase=t.phase, author=t.author) for t in turns]
    draft = Draft(Text(reply), {}, (*map(whole, documents), *said), tuple(findings))
    return Ledger(Phase(id="p"), Brief("Why?", documents), TITLES, turns, Sources()).check(draft)


def mark(*given, **more):
    lines = check(*given, **more)
    return "unchecked" if not lines else "verified" if all(q.source for q in lines) else "not found"


def turn(author, text, *earlier, to="lead", round=1, **given):
    quotes = check(text, turns=earlier, **given)
    return Turn(f"paper/{round}/{author}/{to}", "paper", round, author, to, Text(text), {}, quotes)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_each_example_gets_its_mark(case, tmp_path):
    (tmp_path / case["file"]).write_text(case["source"])
    [document], _ = read_documents([tmp_path / case["file"]])

    assert mark(case["reply"], document.text, case["file"]) == case["want"]


@pytest.mark.parametrize(
    "source",
    [
        "jobs wait in the [managed queue][q] for R&D",
        "jobs wait in the `managed queue <https://example.com/q>`_ for R&D",
        "jobs wait in the :term:`managed queue` [#f1]_ for ``R&D``",
        "jobs wait in the <b>managed</b>&nbsp;queue[12] for R&amp;D",
        "jobs wait in the man-\naged queue² for R\\&D",
        "// jobs wait in the\n// managed queue for R&D",
        "| jobs wait in the | managed queue for R&D |",
        "jobs wait in the ~~old~~ managed queue for R&D",
        "[page 1]\nACME 1\njobs wait in the\nPage 1 of 2\n[page 2]\nACME 2\nmanaged queue for R&D",
    ],
)
def test_markup_is_passed_over_and_the_span_is_that_of_the_source(source):
    source = f"Cafe\u0301 ﬁles.\n{source}\nMore."
    [line] = check('It says "jobs wait in the managed queue for R&D".', source)

    assert line.item == "document/a.md"
    assert (line.start, line.end) == (source.index("jobs"), source.rindex("D") + 1)


def test_a_quotation_crosses_the_page_number_of_a_real_pdf():
    [pdf], _ = read_documents([HERE / "pagebreak.pdf"])
    [line] = check('It says "the standby has caught up with the primary".', pdf.text, pdf.name)

    assert line.place == "page 1"


@pytest.mark.parametrize(
    ("reply", "want"),
    [
        ('It says "[the trial] covered six services in March".', "verified"),
        ('It says "the pilot cover[s] six services [sic] in March".', "verified"),
        ('It says "The pilot covered six services ... It did not cover".', "verified"),
        ('The note says it never did "cover the payment services".', "verified"),
        ('The note says we "cover the payment services".', "not found"),
        ('It says "The pilot [never] covered six services".', "not found"),
        ('It says "It did [indeed] cover the payment services".', "not found"),
        ('It says "The pilot covered [60] services in March".', "not found"),
        ('But "the pilot covered ten services in March".', "not found"),
        ("Der Bericht meint „the pilot covered ten services in March“.", "not found"),
        ('Change it to "the pilot covered ten services in March".', "unchecked"),
    ],
)
def test_changes_to_a_passage(reply, want):
    assert mark(reply) == want


@pytest.mark.parametrize(
    "frame",
    [
        "According to the note, {}.",
        'It says "the pilot covered six services" and {} too.',
        "a.md states that {}.",
        "In the end {} (a.md, p. 2).",
        "{}, says the report.",
        "The Purist concedes that {}.",
        "Your plan rests on this: {}",
        "Seat C's own words are:\n\n{}",
        "> {}\n> — critic",
    ],
)
def test_invented_words_are_not_found_where_a_source_is_claimed(frame):
    assert mark(frame.format('"nobody ever raised any concern"')) == "not found"


@pytest.mark.parametrize(
    "frame",
    [
        "The note does not say {}.",
        "Nowhere does the note say {}.",
        "You will say {}.",
        "A critic says {}.",
        "Suppose the purist says {}.",
        "Your plan amounts to {}.",
        "You say it is cheap, but I hear {}.",
        "It is tempting to say {}.",
        "Your users say {} every day.",
        "You need to tell the board: {}",
        "My answer to the critic: {}",
        "The critic says, in effect, {}.",
        "If it fails, the log says {}.",
        "The policy becomes {}.",
        "Adopt this policy: {}",
        "This gives you {}.",
        "A reviewer sees it and says {}.",
        "Write in the README: {}",
        "## Best objection\n\n{}",
        "Put up a banner that reads {} (for a week).",
    ],
)
def test_ordinary_quotation_marks_are_left_alone(frame):
    assert mark(frame.format('"nobody ever raised any concern"')) == "unchecked"


def test_words_are_not_found_under_another_author():
    turns = [turn("purist", "Locks are cheap to keep."), turn("critic", "No.")]

    def marked(frame):
        return mark(frame.format('"Locks are cheap to keep"'), turns=turns)

    assert marked("The purist says {}.") == marked("**Purist.** You say {}.") == "verified"
    assert marked("The critic says {}.") == marked("**Critic.** You say {}.") == "not found"
    assert marked("The note says {}.") == "not found"


def test_a_quotation_of_a_quotation_goes_to_its_first_author_at_a_place_that_can_be_found():
    first = turn("purist", "Well.\n\nSo locks are cheap to keep here.", to="critic", round=2)
    second = turn("critic", 'You say "locks are cheap to keep here". No.', first)
    [line] = check('The critic cites "are cheap to keep".', turns=[second, first])

    assert (line.source, line.place) == ("paper by purist", "round 2, to critic, paragraph 2")
    assert (line.item, first.text[line.start : line.end]) == (first.key, "are cheap to keep")


def test_a_seat_that_invents_a_quotation_does_not_become_its_source():
    first = turn("purist", 'The note says "nobody ever raised any concern".')

    assert mark('The note says "nobody ever raised any concern".', turns=[first]) == "not found"


def test_lines_that_a_tool_read_match_without_their_numbers_and_keep_them_as_the_place():
    read = Finding("read q.py", Text(Source("q.py", CODE).read(line=2)), "p/1/critic/tool1")
    code = "with self._lock:\n    item = self._items.pop(0)"
    reply = f'It says "{code}". In q.py:\n```python\n{code}\n    ...\nreturn item\n```'
    lines = check(reply, "", findings=[read])

    assert [(line.place, line.item) for line in lines] == [("line 2", read.key)] * 2
    assert read.text[lines[1].start : lines[1].end].endswith("4:     return item")


@pytest.mark.parametrize(
    ("reply", "want"),
    [
        ("`item = self._items.pop(0)` (q.py, line 3) races.", "verified"),
        ("q.py has `item = self._items.pop(-0)`.", "not found"),
        ("q.py has `tem = self._items.pop(0)`.", "not found"),
        ("pool.py:3 has `item = self._items.pop(0)`.", "not found"),
        ("q.py:3 should be `item = self._items.pop()`.", "unchecked"),
        ("Add this to q.py:\n```\nself._count -= 1\n```", "unchecked"),
        ("q.py:3 calls `pop`.", "unchecked"),
        ("A typical setup.py has `zip_safe = False`.", "unchecked"),
    ],
)
def test_code_is_checked_where_a_file_is_said_to_hold_it(reply, want):
    assert mark(reply, CODE, "src/q.py") == want
