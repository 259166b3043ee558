"""From the memo to the exchange to the source, mostly on a debate that a large model wrote."""

import re

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect
from pypdf import PdfReader

from runtime.journal import events as ev
from runtime.models.testing.scripted import fake_reply
from runtime.protocols.results.record import Record
from runtime.values.brief import Document
from runtime.values.text import Text
from runtime.workspace.report import render_shared
from runtime.workspace.report.texts import SOURCE_LIMIT
from runtime.workspace.writer import render
from tests.configs.test_choose import OPTIONS, judging
from tests.support.browser import open_tab, overflows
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


def test_the_decision_the_next_steps_and_the_dissent_are_in_the_first_two_screens(
    page, show, strong
):
    verdict = strong.result.verdict
    show(strong.files)
    expect(page.locator(".steps li")).to_have_count(len(verdict.detail["actions"]))
    assert letters(page.locator(".answer").inner_text()) == letters(verdict.answer)
    for screen in (DESKTOP, PHONE):
        page.set_viewport_size(screen)
        dissent = page.locator("section:has(> h2:text-is('Dissent')) > :nth-child(2)")
        assert dissent.bounding_box()["y"] + 24 < 2 * screen["height"]
        assert not overflows(page)


def test_a_recommendation_leads_to_its_exchange_and_on_to_a_document(page, show, strong):
    advice = strong.result.verdict.detail["recommendations"]
    show(strong.files)
    links = page.get_by_role("link", name="Read the exchange behind it")
    expect(links).to_have_count(sum(bool(a["backers"] or a["opponents"]) for a in advice))
    number, disputed = next(
        (n, a) for n, a in enumerate(advice, 1) if a["opponents"] and a["backers"]
    )
    page.locator(f"a[href='#why/recommendations/{number}']").click()
    expect(page.get_by_role("heading", name="The exchanges behind it")).to_be_visible()
    said = letters("".join(page.locator("main mark").all_inner_texts()))
    for side in (*disputed["backers"], *disputed["opponents"]):
        assert letters(side["said"]) in said
    page.go_back()
    expect(page.locator(f"a[href='#why/recommendations/{number}']")).to_be_in_viewport()

    cited = next(e for e in strong.result.evidence if e.kind == "document" and e.seat != "lead")
    show(strong.files, f"message/{cited.turn}")
    page.get_by_role("link", name=f"Verified in {cited.source}, {cited.place}").first.click()
    expect(page.locator("main h2")).to_contain_text(cited.source)
    assert letters(cited.quote)[:20] in highlighted(page)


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


def test_each_figure_of_the_memo_opens_its_origin(page, show, strong):
    show(strong.files)
    numbers = page.locator("main [data-figure]:visible").evaluate_all(
        "links => links.map((link) => +link.dataset.figure)"
    )
    stated = [n for n in numbers if strong.result.figures[n].origin == "source"]
    assert stated
    page.locator(f"[data-figure='{stated[0]}']").first.click()
    expect(page.locator("main")).to_contain_text(strong.result.figures[stated[0]].source)
    assert highlighted(page)
    open_tab(page, "Verdict")
    derived = next(n for n in numbers if strong.result.figures[n].estimated)
    page.locator(f".estimated[data-figure='{derived}']").first.click()
    expect(page.locator(".citing")).to_contain_text(strong.result.figures[derived].formula)
    expect(page.locator("main")).to_contain_text("It rests on an estimate.")
    open_tab(page, "Evidence")
    page.get_by_text("Where each figure of the verdict came from").click()
    guess = next(figure for figure in strong.result.figures if figure.origin == "estimate")
    expect(page.locator("main")).to_contain_text(f"Basis: {guess.basis} Check: {guess.check}")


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


def test_a_source_shows_its_notation_as_the_seats_read_it(page, show, talk):
    text = Text("| [x] | 10⁶ rows <br> of CO₂ <https://example.com> |\nNotice is ~~90~~ 30 days.")
    said = 'The notes say "Notice is ~~90~~ 30 days".'
    held = talk(saying(said), documents=[Document("notes.md", text)])
    show(held.files, "passage/talk/1/ann/0")
    expect(page.locator(".source mark")).to_have_text("Notice is ~~90~~ 30 days")
    expect(page.locator(".source")).to_have_text(text)


def test_the_synthesis_s_quotations_of_seats_carry_marks_even_without_offsets(
    page, show, strong_events
):
    def as_first_released(event):
        if not isinstance(event, ev.Message):
            return event
        return replace(
            event, quotes=tuple(replace(q, item="", start=0, end=0) for q in event.quotes)
        )

    turn = Record(strong_events).state.phases["synthesis"].turns[-1]
    typed = {quote.text for quote in turn.quotes if quote.attributed_to}
    show(render([as_first_released(e) for e in strong_events]).files, f"message/{turn.key}")
    marks = page.locator(".message > .prose li .mark")
    assert marks.count() >= len(typed) > 0
    marks.and_(page.locator(".good")).last.click()
    assert highlighted(page) in letters("".join(quote.text for quote in turn.quotes))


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


def test_a_shared_page_opens_its_passages_and_prints(page, show, strong, strong_events, tmp_path):
    shared = {"report.html": render_shared(Record(strong_events), strong.result).encode()}
    show(shared, "evidence")
    tabs = ["Verdict", "Exchanges", "Transcript", "Evidence"]
    expect(page.locator(".tabs a")).to_have_text(tabs)
    cited = next(e for e in strong.result.evidence if e.kind == "document" and e.seat != "lead")
    page.get_by_role("link", name=f"Verified in {cited.source}, {cited.place}").first.click()
    expect(page.locator(".source")).to_have_text(cited.quote)
    for name in reversed(tabs):
        open_tab(page, name)
    page.pdf(path=tmp_path / "memo.pdf")
    printed = "".join(each.extract_text() for each in PdfReader(tmp_path / "memo.pdf").pages)
    for words in (strong.result.verdict.answer, *strong.result.verdict.detail["actions"]):
        assert letters(words)[:30] in letters(printed)
    assert "Read the exchange" not in printed
