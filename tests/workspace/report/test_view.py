import base64
import hashlib
import json
import re

from runtime.journal.codec import Codec
from runtime.protocols.results.record import Record
from runtime.values.brief import Document
from runtime.values.text import Text
from runtime.workspace.report.texts import SOURCE_LIMIT, SOURCE_OPENING, SOURCES_LIMIT, Texts
from runtime.workspace.report.view import view_json
from runtime.workspace.writer import render
from tests.support.debates import debate
from tests.support.reports import embedded


def view(events, after=0):
    record = Record(events)
    return json.loads(view_json(record, record.result, "", after))


async def test_the_same_journal_gives_the_same_bytes():
    held = await debate("judged", report=True)
    events = Codec("copy").decode([line.rstrip(b"\n") for line in held.lines])
    end = Record(events).conclusion.seq
    assert render(events[:end]).files["report.html"] == held.files["report.html"]


async def test_a_text_is_embedded_once_however_many_requests_carry_it():
    held = await debate("four_position", gates="auto", report=True)
    paper = held.turns(phase="paper")[0].text
    carrying = [c for c in held.calls() if any(block.body == paper for block in c.request.blocks)]
    assert len(carrying) > 20
    assert held.text("report.html").count(max(paper.split("\n"), key=len)) == 1


async def test_views_taken_as_a_journal_grows_add_up_to_the_whole():
    events = (await debate("judged")).events
    rows, texts, seen = [], [], 0
    for end in [*range(1, len(events), 7), len(events)]:
        part = view(events[:end], seen)
        rows, texts, seen = rows + part["rows"], texts + part["texts"], part["seq"]
    whole = view(events)
    assert (rows, texts) == (whole["rows"], whole["texts"])


async def test_a_long_document_is_shortened_and_says_by_how_much():
    text = Text("A sentence of the research. " * 10_000)
    held = await debate(
        "vote", question="Is it?", documents=[Document("long.md", text)], report=True
    )
    [shown] = [each for each in embedded(held.text("report.html"))["texts"] if "omitted" in each]
    assert len(shown["text"]) == SOURCE_LIMIT
    assert SOURCE_LIMIT + shown["omitted"] == len(Record(held.events).brief.documents[0].text)


def test_many_documents_share_one_allowance_and_each_keeps_its_opening():
    texts = Texts()
    for number in range(500):
        texts.number(f"{number} {'x' * SOURCE_LIMIT}", "source")
    sizes = [len(each.text) for each in texts.since(0)]
    assert min(sizes) == SOURCE_OPENING
    assert sum(sizes) <= SOURCES_LIMIT + 500 * SOURCE_OPENING


async def test_the_policy_allows_the_pages_own_script_and_style_and_nothing_else():
    question = "Is </script><script>alert(1)</script><!-- or </title> safe?"
    report = (await debate("vote", question=question, report=True)).text("report.html")
    assert (report.count("<script"), report.count("</script"), report.count("</title")) == (2, 2, 1)
    assert embedded(report)["head"]["result"]["question"] == question

    def allowed(pattern):
        source = re.search(pattern, report, re.S)[1].encode()
        return f"'sha256-{base64.b64encode(hashlib.sha256(source).digest()).decode()}'"

    script, style = allowed('type="module">(.*)</script>'), allowed("<style>(.*?)</style>")
    assert (
        f"default-src 'none'; script-src {script}; style-src {style}; img-src data:; "
        "connect-src 'none'; base-uri 'none'; form-action 'none'"
    ) in report
