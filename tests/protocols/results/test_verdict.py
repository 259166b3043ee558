from runtime.models.testing.scripted import ScriptedProvider, fake_reply
from tests.protocols.language.test_loading import BASE, ruling
from tests.support.debates import asks_for, debate, fields


async def run_of(tmp_path, text, script=None, **options):
    (tmp_path / "p.toml").write_text(text)
    return await debate(tmp_path / "p.toml", script, question="Tea or coffee?", **options)


async def test_options_that_name_seats_are_hidden_from_an_audit_and_read_back(tmp_path):
    def loyal(request):
        if not asks_for(request, "answer"):
            return "Tea." if "You are pro" in request.prompt else "Coffee."
        [opening] = [block for block in request.blocks if block.body == "Tea."]
        return fields(request, answer=opening.label.split('"')[1])

    text = ruling('output.answer = { options = ["pro", "con"], help = "Is pro right?" }')
    run = await run_of(tmp_path, text, loyal, audit=True)

    [audit] = run.calls(purpose="audit")
    assert '"pro"' not in audit.request.schema
    assert "Is pro right?" not in audit.request.schema
    assert (run.result.audit.second, run.result.audit.order_sensitive) == ("pro", False)


async def test_the_phase_that_decides_is_audited_when_a_later_one_is_skipped(tmp_path):
    again = '[[phases]]\nid = "again"\nlike = "rule"\nwhen = "params.laps > 1"\n[verdict]'
    text = BASE.replace("[verdict]", again).replace('from = "rule"', 'from = ["rule", "again"]')
    run = await run_of(tmp_path, text, audit=True)

    assert run.result.audit
    assert not run.flags("unaudited")


async def test_one_vote_is_no_consensus():
    run = await debate("vote", parameters={"seats": 1})

    assert run.result.verdict.confidence is None


async def test_an_option_is_never_too_long():
    option = "keep the monolith until the team has grown past ten people"
    run = await debate("vote", parameters={"options": [option]})

    assert (run.result.verdict.answer, run.flags("rule")) == (option, [])


async def test_a_typed_quote_loses_the_marks_that_its_model_put_around_it(tmp_path):
    def script(request):
        quoted = asks_for(request, "said")
        return fields(request, said="“we all like tea”") if quoted else fake_reply(request)

    run = await run_of(tmp_path, ruling('output.said.type = "quote"'), script)

    assert run.result.verdict.detail["said"] == "we all like tea"


async def test_resuming_a_finished_run_credits_no_model_that_did_not_speak():
    first = await debate("two_sided", question="Cursors or offsets?")
    providers = {spec: ScriptedProvider() for spec in ("scripted", "other")}
    again = await debate("two_sided", lines=first.lines, providers=providers, model="other")

    assert again.result.seats == first.result.seats
    assert again.result.files == first.result.files


async def test_a_model_is_told_the_range_of_a_number(tmp_path):
    run = await run_of(tmp_path, ruling('output.score = { type = "int", min = 0, max = 1000000 }'))

    assert "At least 0. At most 1000000." in run.calls(phase="rule")[0].request.prompt


async def test_two_sides_dissent_by_what_they_last_stood_for():
    def script(request):
        if asks_for(request, "stands_for"):
            return fields(request, stands_for="Side B's option")
        if asks_for(request, "side"):
            return fields(request, side="side_b", dissent=[{"seat": "side_a", "reason": "Cost."}])
        return fake_reply(request)

    verdict = (await debate("two_sided", script, question="Cursors or offsets?")).result.verdict

    assert (verdict.dissent, verdict.agreement) == ((), ("side_a", "side_b"))
