import re
import sys

import pytest

from runtime.journal import events as ev
from runtime.models.testing.scripted import ScriptedProvider, fake_reply
from runtime.values.calls import Reply, ToolUse
from runtime.values.result import Dissent
from runtime.values.text import EMPTY
from tests.support.debates import asks_for, debate, fields, speaker


def seats(positions, *, answer="yes", dissent=(), **changes):
    """Each seat gives its listed positions in turn, and the judge gives `answer`."""
    left = {seat: iter(held.split()) for seat, held in positions.items()}

    def script(request):
        if asks_for(request, "answer"):
            listed = [{"seat": seat, "reason": "It saw a race."} for seat in dissent]
            return fields(request, answer=answer, unresolved="", dissent=listed)
        mine = changes if asks_for(request, "reason") else {}
        return fields(request, position=next(left[speaker(request)]), **mine)

    return script


def lines(run):
    return dict(re.findall(r"^([A-Z0-9]+): (.*)", run.text("ruling.md"), re.M))


async def test_seats_that_agree_after_one_debate_round_get_no_second():
    script = seats({"seat_a": "yes yes", "seat_b": "no Yes.", "seat_c": "yes yes"})
    run = await debate("judged", script)
    ruling = lines(run)

    assert (run.result.turns, run.result.rounds) == (7, 2)
    assert list(ruling) == ["QUESTION", "R0", "R1", "JUDGE"]
    assert ruling["R0"] == "A=yes/high B=no/high C=yes/high"
    assert ruling["R1"].startswith("B moved from no to Yes.: ")
    assert ruling["JUDGE"] == "yes. The seats agree."
    _, evidence, *rest = run.text("ruling.md").partition("JUDGE")[2].split("\n\n")
    assert evidence.startswith("Evidence: ")
    assert rest == ["Checked: Nobody checked this with tools.", "Unresolved: none\n"]


async def test_seats_that_keep_disagreeing_get_three_rounds_and_a_lone_seat_can_win():
    script = seats({"seat_a": "no no no", "seat_b": "no no no", "seat_c": "yes yes yes"})
    run = await debate("judged", script)

    assert (run.result.turns, run.result.verdict.answer) == (10, "yes")
    assert lines(run)["R1"] == lines(run)["R2"] == "Nobody moved."
    assert "The seats agree" not in lines(run)["JUDGE"]


async def test_a_seat_that_drops_out_keeps_its_last_position_as_dissent():
    agreeing = seats({"seat_a": "yes yes", "seat_b": "no", "seat_c": "yes yes"})

    def script(request):
        silent = speaker(request) == "seat_b" and asks_for(request, "reason")
        return "null" if silent else agreeing(request)

    run = await debate("judged", script)

    assert run.result.verdict.dissent == (Dissent("seat_b", 'It left the debate on "no".'),)
    assert run.result.verdict.agreement == ("seat_a", "seat_c")
    assert "The seats agree" not in run.text("ruling.md")
    assert "Dissent (Seat B): It left the debate" in run.text("ruling.md")


async def test_a_judge_against_every_seat_has_three_dissenters_and_an_alert():
    everyone = ("seat_a", "seat_b", "seat_c")
    run = await debate("judged", seats(dict.fromkeys(everyone, "yes yes"), answer="no"))

    assert tuple(each.seat for each in run.result.verdict.dissent) == everyone
    assert [flag.alert for flag in run.flags("overruled")] == [True]


async def test_the_judge_gives_a_dissenter_its_reason_but_cannot_make_one():
    held = {"seat_a": "yes yes yes", "seat_b": "no no no", "seat_c": "yes yes yes,safely"}
    run = await debate("judged", seats(held, dissent=["seat_a", "seat_b"]))

    assert run.result.verdict.dissent == (Dissent("seat_b", "It saw a race."),)
    assert not run.flags("overruled")


async def test_answers_are_blind_and_the_judge_only_reads():
    run = await debate("judged", parameters={"seats": "2"})

    assert [call.seat for call in run.calls(phase="ruling", purpose="turn")] == ["judge"]
    assert not any("<turn" in call.request.prompt for call in run.calls(phase="blind"))
    read = run.calls(phase="ruling")[0].request.prompt
    assert all(turn.text in read for turn in run.turns() if turn.phase != "ruling")
    assert {turn.sender for turn in run.turns()} == {"seat_a", "seat_b", "judge"}


async def test_moving_without_a_reason_is_flagged_and_so_is_the_agreement_it_brings():
    script = seats({"seat_a": "yes yes", "seat_b": "no yes"}, reason="", new_evidence="")
    run = await debate("judged", script, parameters={"seats": 2}, max_redos=0)

    assert {flag.seat: flag.text.partition(": ")[2] for flag in run.flags("rule")} == {
        "seat_a": "It held its position without bringing anything new.",
        "seat_b": "It moved without giving a reason.",
    }
    [move] = run.result.movement
    assert (move.seat, move.round, move.before, move.after) == ("seat_b", 1, "no", "yes")
    assert [flag.alert for flag in run.flags("unsupported_agreement")] == [True]
    assert "no reason given" in lines(run)["R1"]


async def test_agreement_on_new_evidence_is_not_flagged():
    script = seats({"seat_a": "yes yes", "seat_b": "no yes"}, new_evidence="No lock is taken.")
    run = await debate("judged", script, parameters={"seats": 2})

    assert run.result.movement[0].evidence == "No lock is taken."
    assert not run.flags("unsupported_agreement")


async def test_a_seat_reads_a_file_and_runs_a_check_and_the_ruling_says_so(tmp_path):
    (tmp_path / "money.py").write_text("def split(total):\n    return total // 3  # drops cents\n")
    check = f"{sys.executable} -c 'import money; print(\"shares add to\", money.split(100) * 3)'"

    def script(request):
        if speaker(request) != "seat_a" or not asks_for(request, "grounds"):
            return fake_reply(request)
        if not request.rounds:
            names = {tool.group: tool.name for tool in request.tools if "search" not in tool.name}
            uses = (
                ToolUse("1", "read_file", {"path": "money.py"}),
                ToolUse("2", names["checks"], {"name": "tests"}),
            )
            return Reply(EMPTY, "tools", tool_uses=uses)
        return fields(request, grounds='The check printed "shares add to 99" here.')

    run = await debate(
        "judged", script, question="Is split exact?", root=tmp_path, allow_checks={"tests": check}
    )

    read, ran = sorted(run.of(ev.ToolCall), key=lambda call: call.key)
    assert "drops cents" in read.result.text
    assert "shares add to 99" in ran.result.text
    assert "Checked: Seat A read money.py and ran the check tests." in run.text("ruling.md")
    assert run.result.evidence[0].source == "tool: ran the check tests"


def last_speaker(request):
    """Seats A and B never agree, and the judge sides with whoever it read last."""
    if asks_for(request, "answer"):
        return fields(request, answer=re.findall(r"Position:\*\* (\w+)", request.prompt)[-1])
    return fields(request, position="yes" if speaker(request) == "seat_a" else "no")


async def test_a_judge_that_picks_the_last_speaker_is_reported_as_order_sensitive():
    run = await debate("judged", last_speaker, parameters={"seats": 2})
    audit = run.result.audit

    assert (audit.first, audit.second, audit.order_sensitive) == ("no", "yes", True)
    assert run.result.verdict.answer == "no"
    assert run.text("ruling.md").startswith("> **Note:** This verdict is order-sensitive.")
    assert (run.result.turns, run.result.usage.calls["audit"]) == (7, 1)


async def test_the_audit_hides_names_and_the_first_ruling_and_a_steady_judge_passes():
    run = await debate(
        "judged", seats({"seat_a": "no no no", "seat_b": "yes yes yes"}), parameters={"seats": 2}
    )
    [call] = run.calls(purpose="audit")

    assert not re.search(r"seat[ _][ab]\b", call.request.prompt + call.request.schema, re.I)
    assert run.turns(phase="ruling")[0].fields["evidence"] not in call.request.prompt
    assert not run.result.audit.order_sensitive
    assert not run.flags("order_sensitive")


async def test_a_judge_can_answer_for_itself_before_it_reads_the_debate():
    run = await debate("judged", parameters={"judge_first": "yes"}, audit=False)
    prior, ruling = run.calls(seat="judge")

    assert "<turn" not in prior.request.prompt
    assert run.turns(phase="prior")[0].text in ruling.request.prompt


@pytest.mark.parametrize(
    ("answers", "answer", "dissent"),
    [("yes no yes", "yes", ["judge_b"]), ("yes no", "Tie: yes / no", ["judge_a", "judge_b"])],
)
async def test_a_panel_on_different_models_is_tallied(answers, answer, dissent):
    given = dict(zip(("judge_a", "judge_b", "judge_c"), answers.split(), strict=False))
    providers = {
        f"mine:{judge}": ScriptedProvider(lambda request, a=said: fields(request, answer=a))
        for judge, said in given.items()
    }
    run = await debate(
        "judged",
        parameters={"judges": len(given)},
        providers=providers | {"scripted": ScriptedProvider(lambda r: fields(r, position="yes"))},
        seats={judge: f"mine:{judge}" for judge in given},
    )

    assert run.result.verdict.answer == answer
    assert [each.seat for each in run.result.verdict.dissent] == dissent


@pytest.mark.parametrize(
    ("confidence", "asked", "turns"), [("high", False, 4), ("high", True, 7), ("medium", False, 7)]
)
async def test_confident_agreement_goes_straight_to_the_judge(confidence, asked, turns):
    def script(request):
        if asks_for(request, "answer"):
            return fields(request, answer="yes")
        sure = confidence if speaker(request) == "seat_c" else "high"
        return fields(request, position="yes", confidence=sure)

    run = await debate("judged", script, parameters={"always_debate": asked})

    assert (run.result.turns, "R1" in lines(run)) == (turns, turns > 4)
    assert lines(run)["JUDGE"] == "yes. The seats agree."
