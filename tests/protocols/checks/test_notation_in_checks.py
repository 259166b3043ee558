"""What the readers write for raised, struck and tabled text means the same to the checks."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runtime.documents.notation import struck
from runtime.protocols.checks.figure_declarations import Declarations
from runtime.protocols.checks.figure_sources import Material
from runtime.protocols.checks.figures import trace
from runtime.protocols.checks.quotes import Sources
from runtime.protocols.results.record import Record
from runtime.values.brief import Document
from runtime.values.text import Text
from runtime.workspace.report.passages import Passages
from tests.protocols.checks.test_figures_in_a_debate import PROTOCOL, replying
from tests.protocols.checks.test_ledger import mark
from tests.support.debates import debate

TERMS = """\
[page 1]
The licence costs $250³ a seat. Support costs $90¹ a month, up 12%² since 2024.⁴
The table holds 10⁶ rows. The error is 10⁻³ at most, and the cost grows as 10^(a+b) does.
The index holds 1.5 × 10⁹ keys. Delivery takes 45 days⁵ in the EU^(a) and takes 18[1] vans.
The notice period is ~~90~~ 30 days. We will ~~not~~ renew. Repairs take 14 ~~hours~~ weeks.
The fee is ~~waived for all new customers. It is ~5 euros later~~ due. <del>Refunds are free.</del>
We emit 70 tonnes of CO₂ from 800 m² of floor. See the terms <https://example.com/7> for more.
⁵Counted from the order.

- [ ] Approve the budget
- [x] Sign the lease
Renew early: [ ] Yes [x] No

4.1 The supplier shall:
(a) deliver the goods; and
(iv) insure them.
4.2 The buyer pays.

| Met | Need |
| --- | --- |
| No | The vendor offers single sign-on <br> and audit logs |
"""
BOOK = """\
[sheet Budget]
| Row | A | B | C |
| --- | --- | --- | --- |
| 1 | Item | Amount in $ | Share |
| 27 | Hosting [merged A27:A28] | (1,200) | 12.5% |
| 29 | Travel | ~~$900.00~~ | 4.0% |
| 30 | Storage | ($1,234.50) | 1.20E+06 |
"""


@pytest.mark.parametrize(
    "quote",
    [
        "The licence costs $250 a seat",
        "The licence costs $250³ a seat",
        "The licence costs $250",
        "$90 a month, up 12% since 2024",
        "The table holds 10⁶ rows",
        "The table holds 10^6 rows",
        "grows as 10^(a+b) does",
        "takes 45 days in the EU and takes 18 vans",
        "Counted from the order",
        "is ~~90~~ 30 days",
        "The notice period is ~~90~~",
        "The notice period is 30 days",
        "We will ~~not~~ renew",
        "We will renew",
        "~~waived for all new customers.~~",
        "The fee is ~~waived ... new customers~~",
        "~~Refunds are free~~",
        "70 tonnes of CO2 from 800 m2 of floor",
        "70 tonnes of CO₂ from 800 m² of floor",
        "See the terms for more",
        "See the terms <https://example.com/7> for more",
        "[ ] Approve the budget",
        "[x] Sign the lease",
        "Renew early: [ ] Yes [x] No",
        "shall: deliver the goods; and insure them. The buyer pays",
        "4.1 The supplier shall: (a) deliver the goods",
        "The vendor offers single sign-on and audit logs",
        "No | The vendor offers single sign-on <br> and audit logs",
        "Hosting | (1,200) | 12.5%",
        "| 29 | Travel | ~~$900.00~~ | 4.0% |",
    ],
)
def test_an_honest_quotation_is_found(quote):
    assert Sources().find(quote, TERMS + BOOK)


@pytest.mark.parametrize(
    "quote",
    [
        "The licence costs $2503 a seat",
        "The table holds 10 rows",
        "The table holds 106 rows",
        "The table holds 10⁵ rows",
        "The table holds 10",
        "The error is 10",
        "The error is 10³ at most",
        "the cost grows as 10",
        "The notice period is 90 days",
        "The notice period is 90 30 days",
        "The notice period is 90 ~~30~~ days",
        "The notice period is ~~60~~ 30 days",
        "The ~~notice~~ period is 30 days",
        "We will not renew",
        "We will ~~not renew~~",
        "~~90~~ 30 days. We will not renew",
        "The fee is ~~waived~~ ... all new customers",
        "waived for all new customers",
        "It is ~5 euros later",
        "Refunds are free",
        "70 tonnes of CO from",
        "from 800 m of floor",
        "[x] Approve the budget",
        "[ ] Sign the lease",
        "Renew early: [x] Yes",
        "Hosting | 1,200 | 12.5%",
        "Travel | $900.00",
    ],
)
def test_a_quotation_that_changes_what_the_marks_say_is_not_found(quote):
    assert not Sources().find(quote, TERMS + BOOK)


def test_a_struck_clause_of_any_length_raises_an_alarm_even_with_no_source_named():
    source = struck("The buyer may cancel at any time. " + "And so on. " * 500)

    assert mark('But "the buyer may cancel at any time".', source) == "not found"
    assert mark('But "~~the buyer may cancel at any time~~".', source) == "verified"


def test_code_with_tildes_is_found_as_it_is_written():
    assert Sources().find_code("n = ~~(a)+~~(b)", "let n = ~~(a)+~~(b);")


MATERIAL = Material(
    [("terms.pdf", TERMS), ("book.xlsx", BOOK), ("deck.pptx", "[slide 23]\nOur offices")]
)


@pytest.mark.parametrize(
    ("claim", "origins"),
    [
        ("The licence is $250 a seat.", ["source"]),
        ("The licence is $2503 a seat.", ["untraced"]),
        ("Support is $90 a month.", ["source"]),
        ("Support is $90 a year.", ["untraced"]),
        ("The table holds 10⁶ rows.", ["source"]),
        ("The table holds 10^6 rows.", ["source"]),
        ("The table holds a million rows.", ["source"]),
        ("The table holds 10 rows.", ["untraced"]),
        ("The table holds 10⁷ rows.", ["untraced"]),
        ("The index has 1.5 billion keys.", ["source"]),
        ("Delivery takes 45 days.", ["source"]),
        ("Delivery takes 45 weeks.", ["untraced"]),
        ("Delivery takes 18 vans.", ["source"]),
        ("The notice period is 30 days.", ["source"]),
        ("The notice period is 90 days.", ["untraced"]),
        ("The notice period is ~~90~~ 30 days.", ["source"]),
        ("Repairs take 14 weeks.", ["source"]),
        ("Repairs take 14 hours.", ["untraced"]),
        ("We emit 70 tonnes of CO2.", ["source"]),
        ("Hosting is $1,200, or 12.5%.", ["source", "source"]),
        ("Storage is $1,234.50.", ["source"]),
        ("Storage is 1.2 million.", ["source"]),
        ("Travel is $900.", ["untraced"]),
        ("Hosting is $27.", ["untraced"]),
        ("Our offices are 23 in all.", ["untraced"]),
        ("See slide 14, and row 31.", []),
    ],
)
def test_a_figure_is_traced_to_what_the_document_shows(claim, origins):
    assert [figure.origin for figure in trace([claim], Declarations(), MATERIAL)] == origins


async def test_the_report_opens_a_figure_on_its_slide_or_in_its_row(tmp_path):
    (tmp_path / "p.toml").write_text(PROTOCOL.replace('["opening"]', '["documents", "opening"]'))
    deck = "[slide 1]\nPlans\n\n[slide 2]\nIntro.\n\nWe run 140 vans.\n\n[slide 3]\nThanks"
    documents = [Document("book.xlsx", Text(BOOK)), Document("deck.pptx", Text(deck))]
    script = replying(ruling={"answer": "Hosting is $1,200. We run 140 vans."})
    held = await debate(tmp_path / "p.toml", script, question="Move?", documents=documents)

    passages = Passages(Record(held.events), None, share=True)
    assert [(each.place, passages.figure(each).text) for each in held.result.figures] == [
        ("sheet Budget, row 27", "| 27 | Hosting [merged A27:A28] | (1,200) | 12.5% |"),
        ("slide 2", "We run 140 vans."),
    ]


PARTS = "0,1,10,9.5,⁰,⁹⁹⁹,⁻,₂,^,×,E-99,~~,~,a,$,|,[x],[a],...,about, "
marked = st.lists(st.sampled_from(PARTS.split(","))).map("".join)


@settings(derandomize=True, deadline=None, database=None, max_examples=100)
@given(marked, marked)
def test_no_notation_breaks_the_checks(turn, source):
    span = Sources().find(turn, source + turn)
    figures = trace([turn], Declarations((f"{turn} = {source}",)), Material([("a", source)]))

    assert span is None or 0 <= span[0] < span[1] <= len(source + turn)
    assert all(figure.origin != "source" or figure.place == "line 1" for figure in figures)
