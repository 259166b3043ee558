"""report.html, opened from disk. Every test also fails on a console error or an outside request."""

import pytest
from playwright.sync_api import expect

from runtime.journal import events as ev
from runtime.models.provider import ProviderError
from runtime.models.testing.scripted import fake_reply
from runtime.protocols.language.loading import bundled
from runtime.protocols.results.memo import memo_of
from runtime.protocols.results.record import Record
from runtime.values.brief import Document
from runtime.values.calls import Reply, ToolUse
from runtime.values.text import Text
from runtime.workspace.writer import render
from tests.support.browser import open_tab, overflows
from tests.support.debates import asks_for, fields, speaker
from tests.support.reports import hold, saying

pytestmark = pytest.mark.slow

TABS = ("Exchanges", "Transcript", "Evidence", "Sequence", "Calls", "Verdict")

UNFOLD_ALL = """async () => {
    for (let shut; (shut = document.querySelectorAll("details:not([open])")).length; ) {
        const opened = [...shut].map((each) => new Promise((done) => (each.ontoggle = done)));
        for (const each of shut) each.open = true;
        await Promise.all(opened);
    }
}"""


@pytest.mark.parametrize("protocol", bundled())
def test_every_bundled_protocol_opens_and_fits_a_phone(page, show, protocol):
    held = hold(protocol, review=True)
    page.set_viewport_size({"width": 360, "height": 740})
    show(held.files)
    expect(page.locator("h1")).to_have_text(held.result.question)
    decision = memo_of(Record(held.events)).answer
    expect(page.locator(".answer")).to_contain_text(decision.replace("**", ""))
    expect(page.locator(".decision .dissent dd")).to_have_count(len(held.result.verdict.dissent))
    for name in TABS:
        open_tab(page, name)
        expect(page.locator("main")).not_to_be_empty()
        assert not overflows(page), name


def test_a_cell_of_the_grid_opens_a_challenge_beside_its_defense(page, show):
    held = hold("four_position")
    show(held.files, "exchanges")
    expect(page.locator(".grid td a")).to_have_count(12)
    page.get_by_role("link", name="Hybrid to Purist").press("Enter")
    [challenge] = held.turns(phase="challenge", sender="hybrid", recipient="purist")
    [defense] = held.turns(phase="defense", sender="purist", recipient="hybrid")
    expect(page.locator(".pair .prose")).to_have_text([challenge.text, defense.text])


def test_without_direct_messages_the_grid_shows_who_quoted_whom(page, show, talk):
    def script(request):
        quoted = {"answer": 'No: "the queue is quite full" is wrong.'}
        if speaker(request) == "ann":
            return {"answer": "yes"} if request.schema else "I say the queue is quite full."
        return quoted if request.schema else "We shall see."

    show(talk(script).files, "exchanges")
    expect(page.get_by_role("heading", name="Who quoted whom")).to_be_visible()
    expect(page.locator(".grid td a")).to_have_accessible_name("Bob to Ann")
    expect(page.locator(".pair .prose")).to_contain_text(["I say the queue", "is wrong"])


def test_a_link_to_a_message_shows_exactly_the_request_that_wrote_it(page, show):
    held = hold("four_position")
    call = held.calls(phase="defense", seat="purist")[-1]
    show(held.files, f"message/{held.turns(phase='defense', sender='purist')[-1].key}")
    blocks = page.locator(".blocks > details > summary")
    expect(blocks).to_have_count(1 + len(call.request.blocks))
    named = blocks.locator("b").all_inner_texts()
    challenges = [name for name in named if name.startswith("Challenges")]
    assert "Challenges by Hybrid to Purist" in challenges
    assert all("Purist" in name for name in challenges)
    blocks.last.click()
    expect(page.locator(".blocks .folded")).to_have_text(call.request.blocks[-1].body)


def test_the_slider_replays_each_message_from_the_keyboard(page, show):
    held = hold("advocates")
    messages = held.of(ev.Message | ev.GateOpened | ev.GateAnswered)
    show(held.files, "sequence")
    slider = page.get_by_role("slider")
    slider.press("End")
    expect(page.locator("output")).to_contain_text(f"{len(messages)} of {len(messages)}")
    slider.press("ArrowLeft")
    expect(page.locator(".detail .verbatim")).to_have_text(messages[-2].text)
    page.wait_for_url(f"**#sequence/{messages[-2].key}")
    page.get_by_role("button", name="Play").click()
    expect(page.locator(".detail")).to_contain_text("What its author could see")


def test_search_and_filters_narrow_the_transcript(page, show, talk):
    show(talk(saying("The **walrus** & the carpenter.")).files, "transcript")
    cards = page.locator(".message")
    expect(cards).to_have_count(4)
    page.get_by_label("Seat").select_option("bob")
    expect(cards).to_have_count(2)
    page.get_by_label("Phase").select_option("talk")
    expect(cards).to_have_count(1)
    page.get_by_role("searchbox").fill("Walrus & the")
    expect(cards).to_have_count(0)
    page.get_by_label("Seat").select_option("ann")
    expect(cards).to_contain_text(["carpenter"])


def test_each_quotation_carries_its_mark_and_a_longer_one_borrows_none(page, show, talk):
    notes = Document("notes.md", Text("We found that the queue holds ten jobs a second."))
    said = 'It says "the queue **holds** ten jobs" and "the queue holds ten jobs for ever" too.'
    show(talk(saying(said), documents=[notes]).files, "message/talk/1/ann")
    marks = page.locator(".message > .prose .mark")
    expect(marks).to_have_count(2)
    expect(marks.first).to_have_accessible_name("Verified in notes.md, line 1")
    expect(marks.last).to_have_accessible_name("Not found in what its author could see")
    assert marks.last.evaluate("mark => mark.previousSibling.data").endswith('for ever"')
    open_tab(page, "Evidence")
    expect(page.locator("h3")).to_have_text(["Not found (1)", "Verified in your material (1)"])


def test_an_order_sensitive_verdict_and_a_move_without_evidence_are_called_out(page, show):
    rulings, positions = iter(["yes", "no"]), iter(["yes", "no", "no"])

    def script(request):
        if asks_for(request, "position"):
            quiet = {"new_evidence": ""} if asks_for(request, "new_evidence") else {}
            return fields(request, position=next(positions, "no"), **quiet)
        ruling = asks_for(request, "dissent")
        return fields(request, answer=next(rulings)) if ruling else fake_reply(request)

    held = hold("judged", script)
    assert held.result.audit.order_sensitive
    show(held.files)
    expect(page.locator(".question")).to_contain_text("order-sensitive")
    expect(page.get_by_text("moved with no new evidence")).to_have_count(1)
    page.get_by_role("link", name="The verdict changed").click()
    expect(page.locator("main dd")).to_have_text(["yes", "no"])


def test_retries_and_redos_are_on_the_timeline_and_the_standing_draft_is_the_one_shown(
    page, show, talk
):
    outage = ProviderError("Overloaded.", retryable=True, retry_after=0.01)
    held = talk(saying(outage, "It is perhaps so.", "It is so."))
    show(held.files, "calls")
    expect(page.locator(".bar.failed")).to_have_count(1)
    expect(page.locator(".bar.redo")).to_have_count(1)
    expect(page.locator(".figures tbody tr:last-child td:nth-child(2)")).to_have_text(["5"] * 3)
    show(held.files, "message/talk/1/ann")
    expect(page.locator(".blocks")).to_contain_text("your draft, sent back")
    show(talk(saying("It is perhaps so.", "", "")).files, "message/talk/1/ann")
    expect(page.locator(".message")).to_contain_text("Broke a rule")
    expect(page.locator(".blocks")).not_to_contain_text("your draft, sent back")


def test_a_tool_result_is_among_what_an_author_could_see(page, show, talk, tmp_path):
    (tmp_path / "load.txt").write_text("Nine jobs a second.")
    use = ToolUse("1", "read_file", {"path": "load.txt"})
    held = talk(saying(Reply(Text(""), "tools", tool_uses=(use,)), "It is so."), root=tmp_path)
    show(held.files, "message/talk/1/ann")
    expect(page.locator(".blocks summary").last).to_contain_text("Nine jobs a second.")
    open_tab(page, "Calls")
    page.get_by_text("Tool: read_file").click()
    expect(page.locator(".timeline")).to_contain_text("load.txt")


def test_markup_in_a_question_a_document_or_a_reply_stays_text_and_loads_nothing(page, show, talk):
    parts = [
        "</script><script>document.title = 'ran'</script>",
        "<img src=pixel.png onerror=\"document.title = 'ran'\">",
        "[link](javascript:void(0))",
        "![chart](https://example.test/chart.png)",
    ]
    text = " ".join(parts)
    held = talk(
        lambda request: {"answer": text} if request.schema else text,
        question=text,
        documents=[Document("<b>.md", Text(text))],
    )
    show(held.files)
    for name in TABS:
        open_tab(page, name)
        page.evaluate(UNFOLD_ALL)
        expect(page.locator("img, .debate script, a[href]:not([href^='#'])")).to_have_count(0)
    for part in parts:
        expect(page.locator("h1")).to_contain_text(part)
        expect(page.locator(".answer")).to_contain_text(part)
    assert page.title() != "ran"


def test_a_run_that_did_not_finish_says_so(page, show, talk):
    broken = Reply(Text("No."), stop="malformed")
    whole = hold("four_position").events
    cut = next(event.seq for event in whole if isinstance(event, ev.CallReserved))
    for files, notice in [
        (talk(lambda request: broken).files, "incomplete (failed)"),
        (hold("four_position", gates="pause").files, "incomplete (paused)"),
        (render(whole[:1]).files, "its process had died"),
        (render(whole[:cut]).files, "its process had died"),
    ]:
        show(files)
        expect(page.locator(".question")).to_contain_text(notice)
        for name in TABS:
            open_tab(page, name)
        expect(page.locator(".answer")).to_contain_text("No verdict")


def test_a_dropped_seat_is_named_above_the_verdict(page, show):
    show(hold("vote", lambda r: "" if speaker(r) == "voter_b" else fake_reply(r)).files)
    expect(page.locator(".question .notice")).to_contain_text("went on without voter_b")
    expect(page.locator("main")).not_to_contain_text("went on without")


def test_the_theme_can_be_switched_and_paper_gets_every_turn_in_light_colours(page, show):
    held = hold("four_position")
    page.emulate_media(color_scheme="light")
    show(held.files, "transcript")
    page.get_by_role("button", name="Switch between light and dark").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(22, 23, 26)")
    page.emulate_media(media="print")
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    page.pdf()
    expect(page.locator(".message:not(.gate)")).to_have_count(len(held.turns()))
