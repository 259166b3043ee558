"""`view --share`: what must not be in the page's bytes."""

from runtime.values.brief import Document
from runtime.values.calls import Reply, ToolUse
from runtime.values.text import Text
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
