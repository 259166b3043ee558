"""`view --share`: what must not be in the page's bytes."""

from runtime.protocols.results.record import Record
from runtime.values.brief import Document
from runtime.values.calls import Reply, ToolUse
from runtime.values.gates import Answer
from runtime.values.text import Text
from runtime.workspace.report import render_shared
from tests.support.cli import moot_here
from tests.support.debates import asks_for, fields
from tests.support.reports import embedded, hold, saying

PROTOCOL = """
summary = "A briefing, a talk and a ruling."
rules = "Obey SECRETRULE."
seats.ann = { brief = "You are SECRETBRIEF.", tools = ["files"] }
seats.bob = {}
verdict.from = "ruling"
[[phases]]
id = "briefing"
speakers = "lead"
sees = ["documents"]
prompt = "Brief them."
[[phases]]
id = "talk"
speakers = "debaters"
sees = ["documents", "briefing"]
prompt = "Talk of SECRETPROMPT."
avoid = ["perhaps"]
[[phases]]
id = "ruling"
speakers = "synthesizer"
sees = ["documents", "talk"]
prompt = "Rule."
checks = ["figures"]
output.answer = {}
[[files]]
path = "all.md"
summary = true
template = "{{ documents[0].text }}"
"""

NOTES = """SECRETBEFORE. The queue holds ten jobs, SECRETGAP, and drains by night. SECRETAFTER.
The fleet has 140 vans. SECRETBESIDE is in the next sentence.
"""


def test_a_shared_page_holds_the_cited_passages_and_nothing_private(tmp_path, monkeypatch):
    (tmp_path / "p.toml").write_text(PROTOCOL)
    (tmp_path / "SECRETPATH.txt").write_text("SECRETRESULT")
    read = Reply(
        Text(""), "tools", tool_uses=(ToolUse("1", "read_file", {"path": "SECRETPATH.txt"}),)
    )
    said = 'The notes say "The queue holds ten jobs … and drains by night".'
    ann = saying(read, "Perhaps SECRETDRAFT.", said)

    def script(request):
        if asks_for(request, "answer"):
            return fields(request, answer="Keep the fleet of 140 vans.")
        return "SECRETMANDATE" if "Brief them." in request.prompt else ann(request)

    notes = Document("notes.md", Text(NOTES))
    held = hold(tmp_path / "p.toml", script, question="Shall we?", documents=[notes], root=tmp_path)
    (tmp_path / "journal.jsonl").write_bytes(b"".join(x.rstrip() + b"\n" for x in held.lines))
    monkeypatch.chdir(tmp_path)
    ran = moot_here("view", ".", "--share", "--no-open")
    shared, whole = (tmp_path / "moot-test.html").read_text(), held.text("report.html")

    assert ran.out.strip().endswith("moot-test.html")
    for marker in [
        "RULE",
        "BRIEF",
        "PROMPT",
        "BEFORE",
        "GAP",
        "AFTER",
        "BESIDE",
        "PATH",
        "RESULT",
        "DRAFT",
        "MANDATE",
    ]:
        assert f"SECRET{marker}" in whole
    assert "SECRET" not in shared
    view = embedded(shared)
    [quote] = [quote for row in view["rows"] for quote in row.get("quotes", ())]
    [figure] = [each for each in view["head"]["verdict"]["figures"] if each["passage"]]
    assert quote["passage"]["text"] == "The queue holds ten jobs … and drains by night"
    assert figure["passage"]["text"].strip() == "The fleet has 140 vans."


def test_a_mandate_that_the_user_edited_is_a_prompt_and_is_not_shared():
    async def edit(gate):
        return Answer(edits={"purist": "Argue SECRETEDIT."} if gate.id == "mandates" else {})

    held = hold("four_position", gates="ask", on_gate=edit)
    assert "SECRETEDIT" in held.text("decision.md")
    assert "SECRETEDIT" not in render_shared(Record(held.events), held.result)


def test_of_a_real_debate_s_documents_only_cited_lines_are_shared(strong, strong_events):
    record = Record(strong_events)
    view = embedded(render_shared(record, strong.result))
    assert view["head"]["verdict"]["memo"]["actions"]
    assert {row["type"] for row in view["rows"]} == {"phase_started", "message"}
    quotes = [quote for row in view["rows"] for quote in row.get("quotes", ())]
    passages = [quote["passage"] for quote in quotes if quote["source"]]
    assert {key for passage in passages for key in passage} == {"item", "text"}
