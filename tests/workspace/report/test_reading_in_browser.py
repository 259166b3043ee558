"""What the report keeps, finds, prints and says about its own run."""

import pytest
from playwright.sync_api import expect

from runtime.journal import events as ev
from runtime.models.provider import ProviderError
from runtime.models.registry import PROVIDERS, Kind
from runtime.models.testing.scripted import ScriptedProvider, fake_reply
from runtime.settings import Price, Settings
from runtime.values.calls import Reply, Usage
from runtime.values.gates import Answer
from runtime.values.text import Text
from tests.support.browser import open_tab
from tests.support.cli import moot_here
from tests.support.reports import hold, saying

pytestmark = pytest.mark.slow


def viewed(page, folder):
    out = folder.parent / f"{folder.name}.html"
    assert moot_here("view", folder, "--no-open", "--out", out).code == 0
    page.goto(out.as_uri())


def saved(held, folder):
    folder.mkdir()
    (folder / "journal.jsonl").write_bytes(b"".join(x.rstrip() + b"\n" for x in held.lines))
    return folder


def test_back_returns_to_the_search_the_filters_and_the_place(page, show, strong):
    show(strong.files, "transcript")
    page.get_by_role("searchbox").fill("the")
    page.get_by_label("Seat").select_option("purist")
    assert page.url.endswith("#transcript?search=the&seat=purist")
    link = page.locator(".permalink").last
    link.click()
    expect(page.get_by_text("Previous turn")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("the")
    expect(page.get_by_label("Seat")).to_have_value("purist")
    expect(link).to_be_in_viewport()


def test_search_finds_a_gate_s_answer_and_what_a_keyboard_cannot_type(page, show, talk):
    show(talk(saying("It’s 375–575 hours.")).files, "transcript")
    for typed in ("375-575", "it's", "It’s"):
        page.get_by_role("searchbox").fill(typed)
        expect(page.locator(".message")).to_contain_text(["375–575"])
        expect(page.locator(".message")).to_have_count(1)

    async def answer(gate):
        return Answer(note="The walrus agrees." if gate.id == "mandates" else "")

    show(hold("four_position", gates="ask", on_gate=answer).files, "transcript?search=walrus")
    expect(page.locator(".message.gate")).to_contain_text(["The walrus agrees."])


def test_cost_is_shown_by_purpose(page, show):
    held = hold("four_position", review=True)
    show(held.files, "calls")
    row = page.locator(".figures tr").filter(has_text="Moderation")
    expect(row.locator("td").first).to_have_text(str(len(held.calls(purpose="review"))))


def test_what_is_unsettled_is_shown_apart_from_the_cost(page, show):
    faults = [ProviderError("Cut.", retryable=True, retry_after=0, usage=None)]

    def cut_once(request):
        return faults.pop() if faults else Reply(Text(fake_reply(request)), usage=Usage())

    held = hold("vote", cut_once, settings=Settings(prices={"scripted": Price(0, 10)}))
    assert held.result.usage.unsettled > 0.1
    amount = f"${held.result.usage.unsettled:.2f}"
    show(held.files)
    expect(page.get_by_text(f"$0 and up to {amount} unsettled")).to_be_visible()
    show(held.files, "calls")
    expect(page.get_by_text(f"Up to {amount} more is unsettled")).to_be_visible()
    expect(page.locator(".figures tr").last.locator("td").last).to_have_text("$0")


def test_a_damaged_journal_is_not_called_unfinished(page, tmp_path):
    held = hold("vote")
    held.lines[12] = b"\0\0\0"
    viewed(page, saved(held, tmp_path / "run"))
    expect(page.locator(".question")).to_contain_text("Line 13 of the journal is damaged")
    expect(page.locator(".question")).not_to_contain_text("still running")


def test_a_fork_names_its_parent_and_a_fact_that_its_verdict_never_saw(page, tmp_path, monkeypatch):
    row = Kind(
        form="fake",
        create=lambda *_: ScriptedProvider(),
        missing=lambda *_: "",
        needs_model=False,
        plain=lambda _: True,
        price=Price(0, 0),
    )
    monkeypatch.setitem(PROVIDERS, "fake", row)
    protocol = tmp_path / "late.toml"
    protocol.write_text(
        'summary = "A verdict, then a summary."\nseats.ann = {}\nseats.bob = {}\n'
        'verdict.from = "ruling"\nphases = [\n'
        '{ id = "talk", speakers = "debaters", prompt = "Talk." },\n'
        '{ id = "ruling", speakers = "synthesizer", sees = ["talk"], prompt = "Rule.", '
        "output.answer = {} },\n"
        '{ id = "wrap_up", speakers = "lead", sees = ["ruling"], prompt = "Sum up." }]'
    )
    run, fork = tmp_path / "run", tmp_path / "fork"
    assert (
        moot_here(
            protocol, "--question", "Shall we?", "--model", "fake", "--yes", "--out", run
        ).code
        == 0
    )
    fact = ("--constraint", "The bot now works.")
    assert moot_here("fork", run, "--at", "wrap_up", *fact, "--yes", "--out", fork).code == 0
    viewed(page, fork)
    told = ["A fork of", "cut at “Wrap up”", "reuses 3 turns", "The bot now works."]
    for words in told:
        expect(page.locator(".lineage")).to_contain_text(words)
    expect(page.locator(".question .notice.warn")).to_contain_text("never saw")
    expect(page.locator(".checks")).to_contain_text("1 model call")

    assert moot_here("ask", run, "Why so?", "--out", tmp_path / "asked").code == 0
    viewed(page, run)
    expect(page.locator("section:has(> h2:text-is('Asked since'))")).to_contain_text("Why so?")
    viewed(page, tmp_path / "asked")
    expect(page.locator(".lineage")).to_contain_text("A question about")
    expect(page.locator(".verdict h2")).to_contain_text("found: ")
    expect(page.locator(".document")).not_to_contain_text("Tally")
    expect(page.locator(".document")).not_to_contain_text("Behind the decision")


def test_the_theme_outlasts_a_reload_and_enter_keeps_advancing(page, show, strong):
    first = next(e for e in strong.result.evidence).turn
    page.emulate_media(color_scheme="light")
    show(strong.files, f"message/{first}")
    page.get_by_role("button", name="Switch between light and dark").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(22, 23, 26)")
    page.get_by_role("link", name="Next turn").focus()
    for _ in range(2):
        following = page.get_by_role("link", name="Next turn").get_attribute("href")
        page.keyboard.press("Enter")
        expect(page.locator(".permalink")).to_have_attribute("href", following)


def test_paper_gets_every_exchange_and_an_unfaded_sequence(page, show):
    held = hold("four_position")
    show(held.files, "exchanges")
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(page.locator(".pair:visible")).to_have_count(len(held.turns(phase="challenge")))
    page.emulate_media(media="screen")
    open_tab(page, "Sequence")
    page.emulate_media(media="print")
    expect(page.locator(".line .label").last).to_have_css("opacity", "1")


def test_in_a_host_run_each_turn_falls_within_its_seat_s_life(page, show, strong, strong_events):
    assert any(isinstance(event, ev.CallParked) for event in strong_events)
    show(strong.files, "sequence")
    unborn = page.evaluate(
        """() => [...document.querySelectorAll(".line.turn")].filter((line) => {
            const y = line.getBoundingClientRect().top + 10;
            const seat = line.style.getPropertyValue("--seat");
            return ![...document.querySelectorAll(".life")].some((life) => {
                const { top, bottom } = life.getBoundingClientRect();
                return life.style.getPropertyValue("--seat") === seat && top <= y && y <= bottom;
            });
        }).map((line) => line.title)"""
    )
    assert unborn == []
    # The example was forked once. Its dozens of pauses for replies are not shown.
    expect(page.get_by_text("Run resumed")).to_have_count(1)
