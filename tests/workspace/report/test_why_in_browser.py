"""From the memo to the exchange to the source, mostly on a debate that a large model wrote."""

import re

import pytest
from playwright.sync_api import expect

from runtime.models.testing.scripted import fake_reply
from runtime.values.brief import Document
from runtime.values.text import Text
from runtime.workspace.report.texts import SOURCE_LIMIT
from tests.configs.test_choose import OPTIONS, judging
from tests.support.changes import GUARD, answer, finding, ruling, seats, with_a_change
from tests.support.debates import asks_for, fields
from tests.support.reports import hold, saying

pytestmark = pytest.mark.slow

PHONE, DESKTOP = {"width": 390, "height": 844}, {"width": 1280, "height": 800}


def letters(text):
    return re.sub(r"[\W_]+", "", text).lower()


def highlighted(page):
    expect(page.locator("main mark").first).to_be_in_viewport()
    return letters("".join(page.locator("main mark").all_inner_texts()))


def test_a_dissent_leads_to_its_seat_and_a_file_name_to_its_document(page, show):
    def script(request):
        if not asks_for(request, "dissent"):
            return fake_reply(request)
        dissent = [{"seat": "purist", "reason": "See plan.md."}]
        return fields(request, dissent=dissent)

    held = hold(
        "four_position",
        script,
        question="Shall we?",
        documents=[Document("plan.md", Text("Nine vans."))],
    )
    show(held.files)
    page.get_by_role("link", name="Read its case").click()
    expect(page.locator(".pair")).to_have_count(3)
    expect(page.locator(".column .message > header")).to_contain_text("Purist")
    page.get_by_role("link", name="plan.md").click()
    expect(page.locator(".source")).to_have_text("Nine vans.")


def test_a_passage_beyond_what_the_page_holds_of_a_document_is_still_shown(page, show, talk):
    filler = "🙂 Nothing to see here.\n" * (SOURCE_LIMIT // 10)
    text = Text(
        f"🙂 The gate opens at nine sharp.\n{filler}Late on, the queue holds ten jobs. End."
    )
    said = 'The notes say "the queue holds ten jobs" and "The gate opens at nine".'
    held = talk(saying(said), documents=[Document("notes.md", text)])
    for index, words in enumerate(["the queue holds ten jobs", "The gate opens at nine"]):
        show(held.files, f"passage/talk/1/ann/{index}")
        expect(page.locator(".source mark")).to_have_text(words)
    show(held.files, "source/notes.md")
    expect(page.locator(".source mark")).to_have_count(2)


def test_findings_show_their_code_and_a_dismissed_one_its_evidence(
    page, show, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    found = {"reviewer_a": [finding()], "reviewer_b": [finding(title="Callers crash")]}
    doubted = "reviewer_b-1"
    script = seats(found, {doubted: answer("refute", GUARD)}, {doubted: ruling("dismiss", GUARD)})
    show(hold("review", script, diff="main...work", root=with_a_change(tmp_path / "r").path).files)
    stands, dismissed = page.locator(".part .entry").all()
    expect(stands.locator(".title")).to_have_text("The mean of nothing raises")
    expect(stands.locator("[data-line='2']")).to_contain_text("return sum(values) / len(values)")
    expect(stands.locator(".badge")).to_contain_text(["high", "agreed"])
    expect(dismissed.locator("figcaption")).to_have_text(["stats.py:2", "report.py:5"])


def test_the_options_stand_in_a_table_against_the_criteria(page, show):
    script = judging((5, 2, 3), (2, 5, 4), (4, 4, 3), ruled_out="b")
    show(hold("choose", script, question="Which queue?", parameters=OPTIONS).files)
    expect(page.locator(".matrix thead a")).to_have_text(["Postgres", "SQS", "Redis | Valkey"])
    expect(page.locator(".matrix .badge")).to_have_text(["winner", "runner-up", "ruled out"])
    rows = page.locator(".matrix tbody tr")
    expect(rows.first.locator(".score")).to_have_text(["33", "26", "24"])
    expect(rows.filter(has_text="Safety").locator(".score")).to_have_text(["5", "3", "2"])
    page.get_by_role("link", name="SQS").click()
    expect(page.locator(".column .message > header")).to_contain_text("SQS")


def test_a_council_s_map_names_who_holds_each_side(page, show):
    def script(request):
        if not asks_for(request, "contradictions"):
            return fake_reply(request)
        sides = [
            {"seats": ["Participant 1"], "view": "It is."},
            {"seats": ["Participant 2"], "view": "No."},
        ]
        split = {"point": "Is it safe?", "sides": sides, "ruling": "The first is right."}
        return fields(request, agreed=["It is slow."], contradictions=[split], missed=["The cost."])

    show(hold("council", script).files)
    panels = page.locator(".panel")
    expect(panels.filter(has_text="Agreed")).to_contain_text("It is slow.")
    expect(panels.filter(has_text="Missed")).to_contain_text("The cost.")
    expect(panels.filter(has_text="Is it safe?").locator(".seat")).to_have_count(2)
    page.get_by_role("link", name="Read the exchange behind it").click()
    expect(page.locator(".message")).to_have_count(2)
