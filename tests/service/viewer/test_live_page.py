"""The live page, in Chromium, against the real `serve` and a fake model on loopback."""

import zipfile

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, open_tab, overflows, watched_page
from tests.support.fake_claude import FakeClaude
from tests.support.serving import serving

pytestmark = pytest.mark.slow

TOKEN = "a-token-made-up-for-this-test"
QUESTION = "Should we move <b>our</b> jobs to Kafka?"
RESEARCH = {"name": "research.md", "mimeType": "text/plain", "buffer": b"The queue holds ten jobs."}


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def fake():
    return FakeClaude()


@pytest.fixture
def serve(fake, tmp_path):
    with fake.serve() as url:
        flags = ("--model", "anthropic:claude-sonnet-5-6", "--no-review", "--no-screen")
        yield lambda *more, **env: serving(tmp_path, *flags, *more, env=fake.environment(url) | env)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def expect_status(page, status):
    expect(page.locator(".eyebrow .badge")).to_have_text(status)


def test_a_debate_is_started_steered_reloaded_and_brought_to_its_verdict(browser, serve, fake):
    with serve() as server, watched_page(browser, server.url) as page:
        page.goto(server.url)
        page.get_by_role("link", name="Start the first").click()
        page.get_by_label("Question").fill(QUESTION)
        page.get_by_label("Protocol").select_option("four_position")
        page.get_by_label("Add documents").set_input_files(RESEARCH)
        press(page, "Add a case")
        page.get_by_label("Case 1: Name").fill("Black Friday")
        page.get_by_label("Case 1: Context").fill("Orders rise ninefold for six hours.")
        expect(page.locator(".files")).to_contain_text("research.md")
        page.reload()
        expect(page.locator(".estimate")).to_contain_text("About $")
        press(page, "Start the debate")

        expect(page.get_by_label("Text of Black Friday")).to_be_visible()
        press(page, "Continue")
        page.get_by_label("Text of Purist").fill("Defend the humble table.")
        page.reload()
        expect(page.get_by_label("Text of Purist")).to_have_value("Defend the humble table.")
        press(page, "Continue")

        # The last gate has checkboxes too, and stays until its answer is taken.
        expect(page.get_by_label("Text of Purist")).to_have_count(0)
        page.get_by_role("checkbox").first.uncheck()
        page.locator(".reason").first.fill("Settled last year.")
        page.set_viewport_size({"width": 360, "height": 740})
        assert not overflows(page)
        fake.duration, fake.pieces = 3, 12
        press(page, "Continue")
        expect(page.locator(".draft .verbatim").first).to_contain_text(" ")
        page.reload()
        expect_status(page, "running")
        fake.duration = 0
        open_tab(page, "Transcript")
        page.get_by_label("Phase").select_option("defense")
        expect_status(page, "complete")
        expect(page.locator(".message")).to_have_count(12)

        open_tab(page, "Verdict")
        [listed] = server.client.get("/v1/debates").json()["debates"]
        expect(page.locator("h1")).to_have_text(QUESTION)
        expect(page.locator(".answer")).to_have_text(
            server.result(listed["id"])["verdict"]["answer"]
        )
        for given in ("holds ten jobs", "ninefold", "the humble table", "Settled last year."):
            assert any(given in request.prompt for request in fake.requests), given


def test_the_token_is_asked_for_kept_across_a_reload_and_never_put_in_an_address(browser, serve):
    with (
        serve(MOOT_TOKEN=TOKEN) as server,
        watched_page(browser, server.url, expected=["401"]) as page,
    ):
        addresses = []
        page.on("request", lambda request: addresses.append(request.url))
        id = server.start(protocol="vote", question=QUESTION)
        assert page.goto(f"{server.url}/#debates/{id}/verdict").status == 401
        page.get_by_label("Token").fill("another")
        press(page, "Continue")
        expect(page.get_by_role("alert")).to_contain_text("did not accept")
        page.get_by_label("Token").fill(TOKEN)
        press(page, "Continue")
        expect_status(page, "complete")
        page.reload()
        with page.expect_download() as download:
            press(page, "Download the workspace")
        names = zipfile.ZipFile(download.value.path()).namelist()
        assert any(name.endswith("report.html") for name in names)
        assert not any(TOKEN in address for address in (*addresses, page.url))


def test_a_debate_is_cancelled_resumed_and_given_more_budget(browser, serve, fake):
    with serve() as server, watched_page(browser, server.url) as page:
        fake.first_content = fake.duration = 600
        server.start(protocol="vote", question=QUESTION)
        page.goto(server.url)
        page.get_by_role("link", name=QUESTION).click()
        expect(page.locator(".draft").first).to_be_visible()
        press(page, "Cancel")
        expect_status(page, "cancelled")
        fake.first_content = fake.duration = 0
        press(page, "Resume")
        expect_status(page, "complete")

        id = server.start(protocol="vote", question=QUESTION, budget=0.000001)
        page.goto(f"{server.url}/#debates/{id}/verdict")
        page.get_by_label("New budget").fill("5")
        press(page, "Resume")
        expect_status(page, "complete")


def test_a_refusal_is_shown_beside_the_form_and_loses_nothing(browser, serve):
    with serve() as server, watched_page(browser, server.url, expected=["status of 4"]) as page:
        page.goto(f"{server.url}/#debates/nonesuch/verdict")
        expect(page.get_by_role("alert")).to_contain_text("debate")

        id = server.start(protocol="four_position", question=QUESTION, cases=[{"name": "Peak"}])
        page.goto(f"{server.url}/#debates/{id}/verdict")
        page.get_by_label("Add documents").set_input_files(RESEARCH | {"buffer": b"%PDF-1.7"})
        expect(page.get_by_role("alert")).to_contain_text("not UTF-8 text")
        page.get_by_label("Add documents").set_input_files(RESEARCH)
        expect(page.locator(".files")).to_contain_text("research.md")
        press(page, "Continue")
        page.locator(".item textarea").first.fill(" ")
        page.get_by_label("Note").fill("Keep this note.")
        press(page, "Continue")
        expect(page.get_by_role("alert")).to_contain_text("is empty")
        expect(page.get_by_label("Note")).to_have_value("Keep this note.")
        page.on("dialog", lambda dialog: dialog.accept())
        press(page, "Decline")
        expect_status(page, "declined")

        assert server.client.get(f"/page/debates/{id}?after=-1").is_client_error
