"""The live page, in Chromium, against the real `serve` and a fake model on loopback."""

import json
import zipfile

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, open_tab, overflows, watched_page
from tests.support.fake_answers import default_answer
from tests.support.fake_claude import FakeClaude
from tests.support.sample_files import pdf, words
from tests.support.serving import serving

pytestmark = pytest.mark.slow

TOKEN = "a-token-made-up-for-this-test"
QUESTION = "Should we move <b>our</b> jobs to Kafka?"
FLAGS = ("--model", "anthropic:claude-sonnet-5-6", "--allow-model", "host")
FLAGS += ("--no-review", "--no-screen")
CASES = [f"{name}: {'Orders rise ninefold for six hours. ' * 9}" for name in ("Peak", "Sale")]
RESEARCH = {"name": "research.md", "mimeType": "text/plain", "buffer": b"The queue holds ten jobs."}


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def model():
    fake = FakeClaude()
    with fake.serve() as url:
        yield fake, fake.environment(url)


@pytest.fixture
def fake(model):
    fake, _ = model
    yield fake
    fake.first_content = fake.duration = 0
    fake.answer, fake.faults = default_answer, []
    fake.requests.clear()


@pytest.fixture(scope="module")
def server(model, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("store"), *FLAGS, env=model[1]) as started:
        yield started


@pytest.fixture
def page(browser, server, fake):
    with watched_page(browser, server.url, expected=["status of 4", "ERR_FAILED"]) as opened:
        yield opened
    for each in debates(server):
        server.client.delete(f"/v1/debates/{each['id']}")


def debates(server):
    return server.client.get("/v1/debates").json()["debates"]


def watch(page, server, id):
    page.goto(f"{server.url}/#debates/{id}/verdict")


def was_told(fake, text):
    return any(text in request.prompt for request in fake.requests)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def expect_status(page, status):
    expect(page.locator(".eyebrow .badge")).to_have_text(status)


def test_a_debate_is_started_steered_reloaded_and_brought_to_its_verdict(page, server, fake):
    page.goto(server.url)
    page.get_by_role("link", name="Start the first").click()
    page.get_by_label("Question").fill(QUESTION)
    page.get_by_label("Protocol").select_option("four_position")
    press(page, "Start the debate")
    expect(page.get_by_role("alert")).to_contain_text("needs at least 1 document")
    namesake = RESEARCH | {"buffer": b"The broker costs a fortune."}
    page.get_by_label("Add documents").set_input_files([RESEARCH, namesake])
    press(page, "Add a case")
    page.get_by_label("Case 1: Name").fill("Black Friday")
    page.get_by_label("Case 1: Context").fill("Orders rise ninefold for six hours.")
    expect(page.locator(".files li")).to_have_count(2)
    page.get_by_label("Case 1: Name").press("Enter")
    page.reload()
    expect(page.locator(".estimate")).to_contain_text("About $")
    assert not debates(server)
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
    page.evaluate("addEventListener('submit', () => (window.submitted = true))")
    page.locator(".reason").first.press("Enter")
    assert not page.evaluate("window.submitted")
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
    [listed] = debates(server)
    expect(page.locator("h1")).to_have_text(QUESTION)
    expect(page.locator(".answer")).to_have_text(server.result(listed["id"])["verdict"]["answer"])
    expect(page.get_by_role("heading", name="Next steps")).to_be_visible()
    for given in ("ten jobs", "a fortune", "ninefold", "the humble table", "Settled last year."):
        assert was_told(fake, given), given


def test_the_token_is_asked_for_kept_across_a_reload_and_never_put_in_an_address(
    browser, model, tmp_path
):
    with (
        serving(tmp_path, *FLAGS, env=model[1] | {"MOOT_TOKEN": TOKEN}) as server,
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


def test_a_debate_is_cancelled_resumed_and_given_more_budget(page, server, fake):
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
    expect(page.get_by_role("status")).to_contain_text("give it a higher budget")
    assert "--" not in page.locator(".debate").inner_text()
    page.get_by_label("New budget").fill("5")
    press(page, "Resume")
    expect_status(page, "complete")


def test_a_refusal_is_shown_beside_the_form_and_loses_nothing(page, server, fake):
    page.goto(f"{server.url}/#debates/nonesuch/verdict")
    expect(page.get_by_role("alert")).to_contain_text("debate")

    id = server.start(protocol="four_position", question=QUESTION, cases=[{"name": "Peak"}])
    page.goto(f"{server.url}/#debates/{id}/verdict")
    press(page, "Continue")
    expect(page.get_by_role("alert")).to_contain_text("Add 1 document first")
    page.get_by_label("Add documents").set_input_files(RESEARCH | {"buffer": b"%PDF-1.7"})
    expect(page.locator(".files")).to_contain_text("research.md")
    press(page, "Continue")
    expect(page.get_by_role("alert")).to_contain_text("research.md")
    press(page, "Remove")
    scanned = RESEARCH | {"name": "research.pdf", "buffer": pdf(words("The queue holds ten jobs."))}
    page.get_by_label("Add documents").set_input_files(scanned)
    expect(page.locator(".files")).to_contain_text("research.pdf")
    press(page, "Continue")
    page.locator(".item textarea").first.fill(" ")
    page.get_by_label("Note").fill("Keep this note.")
    press(page, "Continue")
    expect(page.get_by_role("alert")).to_contain_text("is empty")
    expect(page.get_by_label("Note")).to_have_value("Keep this note.")
    page.on("dialog", lambda dialog: dialog.accept())
    press(page, "Decline")
    expect_status(page, "declined")
    assert was_told(fake, "The queue holds ten jobs.")

    assert server.client.get(f"/page/debates/{id}?after=-1").is_client_error


def test_a_gate_shows_the_leads_questions_and_loses_no_text_unannounced(page, server, fake):
    def asking(body):
        reply = default_answer(body)
        if '"mandates"' not in reply:
            return reply
        return json.dumps(json.loads(reply) | {"questions": ["Who is on call?", "How much?"]})

    fake.answer, fake.duration, fake.pieces = asking, 3, 30
    documents = [{"name": "research.md", "text": "The queue holds ten jobs."}]
    id = server.start(protocol="four_position", question=QUESTION, documents=documents, cases=CASES)
    watch(page, server, id)
    draft = page.locator(".draft .verbatim")
    expect(draft).to_contain_text("Mandate: ")
    assert not set(draft.inner_text()) & set('{}"')
    fake.duration = 0
    expect(page.locator(".asking li")).to_have_text(["Who is on call?", "How much?"])

    page.get_by_label("Text of Purist").fill("Defend the humble table.")
    page.get_by_label("Note").fill("1. Nobody.")
    warnings = []
    page.once("dialog", lambda dialog: (warnings.append(dialog.message), dialog.dismiss()))
    press(page, "Have it written again")
    assert "Purist" in warnings[0]
    expect(page.get_by_label("Text of Purist")).to_have_value("Defend the humble table.")

    other = page.context.new_page()
    watch(other, server, id)
    press(other, "Continue")
    expect(page.locator(".unsent")).to_contain_text("already answered")
    expect(page.locator(".unsent")).to_be_in_viewport()
    page.reload()
    expect(page.locator(".unsent .verbatim")).to_have_text(
        ["Defend the humble table.", "1. Nobody."]
    )
    expect(other.locator(".unsent")).to_have_count(0)


def test_a_start_whose_reply_is_lost_is_paid_for_once(page, server):
    def lose_reply(route):
        route.fetch()
        route.abort()

    page.goto(f"{server.url}/#new")
    page.get_by_label("Question").fill(QUESTION)
    page.get_by_label("Protocol").select_option("advocates")
    page.get_by_text("More options").click()
    page.get_by_label("Opening words").fill("100")
    expect(page.locator(".estimate")).to_contain_text(
        "opening_words (100) must be at least opening_min_words (300)"
    )
    page.get_by_label("Protocol").select_option("choose")
    page.get_by_role("textbox", name="Options").fill("Kafka, managed\nPostgres\n")
    assert "--" not in page.locator("form").inner_text()
    page.route("**/v1/debates", lose_reply, times=1)
    press(page, "Start the debate")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.reload()
    press(page, "Start the debate")
    expect(page.locator("h1")).to_have_text(QUESTION)
    [only] = debates(server)
    titles = [seat["title"] for seat in server.rested(only["id"])["seats"]]
    assert titles[:2] == ["Champion for Kafka, managed", "Champion for Postgres"]

    page.get_by_role("link", name="New debate").click()
    page.get_by_label("Question").fill("Another?")
    page.route("**/v1/debates", lose_reply, times=1)
    press(page, "Start the debate")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.get_by_label("Question").fill("Another, reworded?")
    press(page, "Start the debate")
    expect(page.get_by_role("alert")).to_contain_text("that run did start")
    assert len(debates(server)) == 2


def test_a_retry_shows_its_cause_and_seven_tabs_all_work(page, server, fake):
    fake.faults = lambda body: "529"
    watch(page, server, server.start(protocol="vote", question=QUESTION))
    expect(page.locator(".draft").first).to_contain_text("failed. Trying again after")
    expect(page.locator(".draft").first).to_contain_text("overloaded (529")

    fake.faults, fake.first_content, fake.duration = [], 600, 600
    for _ in range(6):
        tab = page.context.new_page()
        watch(tab, server, server.start(protocol="vote", question=QUESTION))
        expect_status(tab, "running")
    press(page, "Cancel")
    expect_status(page, "cancelled")


def test_the_list_says_what_each_debate_waits_for_and_deletes(page, server, fake):
    server.rested(server.start(protocol="four_position", question="Gate?"))
    server.rested(server.start(protocol="vote", question="Budget?", budget=0.000001))
    server.rested(server.start(protocol="vote", question="Host?", model="host"))
    fake.faults = lambda body: "401"
    server.rested(server.start(protocol="vote", question="Key?"))
    page.goto(server.url)
    for question, label, reason in [
        ("Gate?", "needs your answer", "research document"),
        ("Budget?", "budget spent", "cannot pay for. Nothing was spent."),
        ("Host?", "waiting for host workers", "workers to reply"),
        ("Key?", "model failed", "did not accept the key"),
    ]:
        line = page.locator(".listed", has_text=question)
        expect(line.locator(".badge")).to_have_text(label)
        expect(line).to_contain_text(reason)
    assert "--" not in page.locator(".stage").inner_text()

    page.on("dialog", lambda dialog: dialog.accept())
    line.get_by_role("button", name="Delete").click()
    expect(line).to_have_count(0)
    assert len(debates(server)) == 3
    page.get_by_role("link", name="Host?").click()
    expect(page.get_by_role("status")).to_contain_text("Waiting for host workers")


def test_a_finished_debate_is_questioned_and_revisited(page, server, fake):
    id = server.start(protocol="vote", question=QUESTION)
    watch(page, server, id)
    page.get_by_text("Ask a question").click()
    page.get_by_label("Your question").fill("Why 80 hours?")
    page.get_by_label("Who answers").select_option("voter_b")
    press(page, "Ask")
    expect(page.locator("h1")).to_have_text("Why 80 hours?")
    page.get_by_text("Ask another question").click()
    page.get_by_label("Your question").fill("And who pays?")
    press(page, "Ask")
    expect(page.locator("h1")).to_have_text("And who pays?")
    expect_status(page, "complete")

    page.get_by_role("link", name="Back to the earlier debate").click()
    page.get_by_text("Follow-ups (2)").click()
    expect(page.get_by_role("link", name="Why 80 hours?")).to_be_visible()
    page.get_by_text("Revisit it").click()
    press(page, "Reconvene the seats")
    expect(page.get_by_role("alert")).to_contain_text("Write a note, or add a document")
    page.get_by_label("What is new").fill("The price has doubled.")
    page.get_by_label("Add documents").set_input_files(RESEARCH)
    expect(page.locator(".files")).to_contain_text("research.md")
    press(page, "Reconvene the seats")
    page.wait_for_url(lambda url: id not in url)
    child = server.rested(page.url.split("/")[-2])
    assert (child["parent"]["id"], child["parent"]["kind"]) == (id, "revisit")
    expect(page.locator(".answer").first).to_have_text(child["verdict"]["answer"])
    assert was_told(fake, "The price has doubled.")
    assert was_told(fake, "The queue holds ten jobs.")
