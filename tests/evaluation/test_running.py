import json
from itertools import cycle
from xml.etree import ElementTree

import pytest
import trio
from msgspec.structs import replace

from runtime.engine.manager import open_manager
from runtime.engine.options import Options
from runtime.evaluation.arms import Arms
from runtime.evaluation.dataset import DatasetItem
from runtime.evaluation.publishing import publish
from runtime.evaluation.running import Evaluation
from runtime.models.pool import Models
from runtime.models.provider import ProviderError
from runtime.models.testing.scripted import ScriptedProvider
from runtime.settings import Price, Settings
from runtime.values.calls import Profile, Reply, Usage
from runtime.values.errors import InputError
from runtime.values.text import Text
from tests.support.debates import asks_for, fields, speaker

ITEMS = [
    DatasetItem(n + 2, f"Is {n} fine?", known, "A fact.")
    for n, known in enumerate(["yes", "yes", "no"])
]
FREE, CENT_A_CALL = Price(0, 0), Price(0, 100)


def says(request, word):
    """A reply of 100 tokens that gives this answer."""
    changes = {name: word for name in ("answer", "position") if asks_for(request, name)}
    return Reply(Text(json.dumps(fields(request, **changes))), usage=Usage(0, 100))


def judge_says_yes(request):
    return says(request, "yes" if asks_for(request, "dissent") else "no")


async def evaluate(out, script=judge_says_yes, items=ITEMS, price=FREE, width=2, **changes):
    provider = ScriptedProvider(script, profile=Profile(context=100_000, max_output=100))
    options = Options.of(model="m", screen=False, review=False, max_redos=0)
    options = options.but(**{"parameters": {"seats": 2, "rounds": 1}} | changes)
    async with open_manager(Models(Settings(prices={"m": price}), {"m": provider})) as manager:
        evaluation = Evaluation(manager, Arms("judged", options, items), items, out)
        await evaluation.open()
        await evaluation.run(width)
    return publish(evaluation), provider.requests


async def test_the_arms_are_compared_item_by_item_at_an_equal_spend(tmp_path):
    scores, requests = await evaluate(tmp_path)
    tested, single, majority = scores.arms.values()
    assert (tested.right, single.right, majority.right) == (2, 1, 1)
    assert (single.tokens, majority.tokens) == (100, tested.tokens)
    assert len(requests) * 100 == 3 * (2 * tested.tokens + single.tokens + scores.order.tokens)
    gap = scores.against["single"]
    assert (gap.wrong_to_right, gap.right_to_wrong) == (2, 1)
    assert gap.difference.value == pytest.approx(1 / 3)
    assert all("A fact." in r.prompt for r in requests)
    assert all('["yes","no"]' in r.schema.replace(" ", "") for r in requests)
    assert (
        "Tokens for one item" in ElementTree.parse(tmp_path / "evaluation.svg").getroot().itertext()
    )


async def test_moves_and_order_sensitivity_are_counted(tmp_path):
    def script(request):
        if asks_for(request, "dissent"):
            return says(request, "no" if "Participant" in request.prompt else "yes")
        first = asks_for(request, "grounds") and speaker(request) == "seat_a"
        return says(request, "yes" if first else "no")

    scores, _ = await evaluate(tmp_path, script)
    assert (scores.moves.right_to_wrong, scores.moves.wrong_to_right) == (2, 1)
    assert (scores.order.audited, scores.order.sensitive) == (3, 3)


async def test_a_tied_vote_goes_to_the_earliest_seat(tmp_path):
    def script(request):
        return says(request, "no" if speaker(request) in ("seat_b", "voter_b") else "yes")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Arms, "matching", lambda *_: 2)
        scores, _ = await evaluate(tmp_path, script, ITEMS[:1])
    assert (scores.arms["majority"].ties, scores.arms["majority"].right) == (1, 1)


async def test_an_unreadable_answer_is_wrong_shown_apart_and_never_tried_again(tmp_path):
    def script(request):
        return "Hm." if asks_for(request, "dissent") else says(request, "yes")

    scores, _ = await evaluate(tmp_path, script, ITEMS[:1])
    tested = scores.arms["tested"]
    assert (scores.status, tested.right, tested.unreadable) == ("complete", 0, 1)
    assert await evaluate(tmp_path, items=ITEMS[:1]) == (scores, [])


async def test_an_outage_is_not_a_wrong_answer(tmp_path):
    scores, _ = await evaluate(tmp_path, lambda _: ProviderError("Bad key."), ITEMS[:1])
    assert (scores.status, scores.scored) == ("paused", 0)
    assert (await evaluate(tmp_path, items=ITEMS[:1]))[0].arms["tested"].right == 1


async def test_the_budget_caps_all_runs_together_and_resuming_pays_for_nothing_twice(tmp_path):
    scores, first = await evaluate(tmp_path, price=CENT_A_CALL, width=3, budget=0.155)
    # What is left would pay for two calls, but for no whole run, so none is begun.
    assert (scores.status, scores.cause, len(first)) == ("paused", "budget", 13)
    scores, second = await evaluate(tmp_path, price=CENT_A_CALL, budget=1)
    assert scores.status == "complete"
    assert scores.charged == pytest.approx(0.01 * (len(first) + len(second)))
    assert not {r.digest for r in first} & {r.digest for r in second}
    assert "US dollars" in (tmp_path / "evaluation.svg").read_text()


async def test_items_run_at_once_and_go_on_after_an_interruption(tmp_path):
    waiting = set()

    async def hang(request):
        waiting.update(item for item in ITEMS if item.question in request.prompt)
        if len(waiting) == 2:
            scope.cancel()
        await trio.sleep_forever()

    with trio.CancelScope() as scope:
        await evaluate(tmp_path, hang, ITEMS[:2])
    assert (await evaluate(tmp_path, items=ITEMS[:2]))[0].scored == 2


async def test_a_corrected_answer_is_scored_again_and_an_edited_question_run_again(tmp_path):
    await evaluate(tmp_path, items=ITEMS[:1])
    scores, requests = await evaluate(tmp_path, items=[replace(ITEMS[0], answer="no")])
    assert (scores.arms["tested"].right, requests) == (0, [])
    assert (await evaluate(tmp_path, items=[replace(ITEMS[0], question="Other?")]))[1]
    with pytest.raises(InputError, match="differs in: protocol, parameters"):
        await evaluate(tmp_path, parameters={"seats": 3})


async def test_a_folder_of_other_files_and_an_impossible_answer_are_refused(tmp_path):
    (tmp_path / "mine.txt").touch()
    with pytest.raises(InputError, match="holds other files"):
        await evaluate(tmp_path)
    with pytest.raises(InputError, match='line 4, "no", is not among'):
        await evaluate(tmp_path, parameters={"options": "yes,maybe"})


@pytest.mark.parametrize(
    ("question", "known", "votes", "right"),
    [
        ("After Monday? (A) Sunday (B) Tuesday", "(B)", ["A", "(B) Tuesday", "B"], 1),
        ("Close the brackets: < [ (", ") ] >", [") ] >", ">", ">"], 0),
        ("What does it cost?", "1500000", ["1.5", "$1.5 million", "1,500,000"], 1),
    ],
)
async def test_a_vote_is_counted_and_graded_by_one_rule(tmp_path, question, known, votes, right):
    ballots, items = cycle(votes), [DatasetItem(2, question, known)]
    provider = ScriptedProvider(lambda request: says(request, next(ballots)))
    options = Options.of(model="m", screen=False, review=False, parameters={"seats": 3})
    async with open_manager(Models(Settings(prices={"m": FREE}), {"m": provider})) as manager:
        evaluation = Evaluation(manager, Arms("vote", options, items), items, tmp_path)
        await evaluation.open()
        await evaluation.run(1)
    tested = next(iter(publish(evaluation).arms.values()))
    assert (tested.right, tested.ties) == (right, 0)
