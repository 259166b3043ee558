import pytest

from tests.support.debates import debate, fields, speaker


def voting(*answers):
    return lambda request: fields(request, answer=answers["abcde".index(speaker(request)[-1])])


async def test_five_blind_answers_are_tallied_by_code():
    run = await debate("vote", voting("1,000", "-5", "1000.0", "5", "1000"))
    verdict = run.result.verdict

    assert (run.result.turns, len(run.calls())) == (5, 5)
    assert not any("<turn" in call.request.prompt for call in run.calls())
    assert (verdict.answer, verdict.confidence) == ("1,000", "medium")
    assert [each.seat for each in verdict.dissent] == ["voter_b", "voter_d"]
    assert "| 1,000 | 3 |\n| -5 | 1 |\n| 5 | 1 |" in run.text("tally.md")


async def test_a_tie_is_reported_as_a_tie():
    run = await debate("vote", voting("Option A", "Option D"), parameters={"seats": 2})

    assert run.result.verdict.answer == "Tie: Option A / Option D"
    assert run.result.verdict.detail["tie"] is True


@pytest.mark.parametrize("reply", ["I would not recommend yes.", '{"answer": "maybe"}', "null"])
async def test_an_unreadable_ballot_is_never_a_vote(reply):
    def script(request):
        return reply if speaker(request) == "voter_a" else fields(request, answer="no")

    run = await debate("vote", script, parameters={"seats": 3, "options": "yes,no"})

    assert run.result.status == "degraded"
    assert run.result.verdict.detail["tally"] == [{"answer": "no", "seats": ["voter_b", "voter_c"]}]
    assert run.text("tally.md").startswith("> **Note:** The debate went on without voter_a")


@pytest.mark.parametrize("rest", [{}, {"would_change_if": None}])
async def test_an_optional_field_may_be_left_out(rest):
    ballot = {"justification": "It follows from the figures.", "answer": "no"} | rest
    run = await debate("vote", lambda request: ballot, parameters={"seats": 1})

    assert (run.result.verdict.answer, run.result.verdict.would_change_if) == ("no", None)
    assert len(run.calls()) == 1


async def test_a_choice_counts_once_however_it_is_written():
    run = await debate("vote", voting("Option A", "A", "(A) Postgres", "D", "D"))

    assert run.result.verdict.answer == "Option A"
    assert run.result.verdict.agreement == ("voter_a", "voter_b", "voter_c")
    assert not run.flags("unsure_tally")


async def test_a_tally_that_turns_on_wording_is_flagged():
    run = await debate("vote", voting("Postgres", "use Postgres", "Postgres 16", "MySQL", "MySQL"))

    assert run.text("tally.md").startswith('> **Note:** The tally is unsure: "Postgres" and')


@pytest.mark.parametrize("placeholder", ["<your answer>", "[Answer here]", "{{answer}}"])
async def test_a_placeholder_is_asked_again(placeholder):
    answers = iter([placeholder, "<div>"])
    run = await debate("vote", lambda r: fields(r, answer=next(answers)), parameters={"seats": 1})

    assert (run.result.verdict.answer, len(run.calls())) == ("<div>", 2)


async def test_an_option_may_be_given_by_its_letter_and_its_words():
    run = await debate(
        "vote", voting("(B) Tuesday", "B"), parameters={"seats": 2, "options": "(A),(B)"}
    )

    assert run.result.verdict.answer == "(B)"
    assert run.result.verdict.agreement == ("voter_a", "voter_b")
