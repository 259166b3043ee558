"""Estimates and the default budget, against debates of a realistic size on a fake Claude."""

import pytest

from runtime.engine.estimate import estimate
from runtime.models.pool import Models
from runtime.settings import Settings
from runtime.text.words import count_words
from tests.support.debates import debate, fields
from tests.support.full_length import every_mode, simulated

FIFTY_PAGES = 25_000


def estimated(held):
    return estimate(held.events[0].setup, Models(Settings()))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("protocol", "mode", "words"),
    [
        *((name, mode, 3000) for name, mode in every_mode()),
        ("four_position", None, FIFTY_PAGES),
        ("vote", None, FIFTY_PAGES),
        ("advocates", None, 750),
    ],
)
def test_the_ranges_hold_what_the_debate_takes(protocol, mode, words):
    held, _ = simulated(protocol, words, mode)
    calls, expected = held.calls(), estimated(held)
    assert expected.calls[0] <= len(calls) <= expected.calls[1]
    assert expected.tokens[0] <= sum(call.usage.total for call in calls) <= expected.tokens[1]
    assert expected.cost[0] <= sum(call.cost for call in calls) <= expected.cost[1]


@pytest.mark.slow
def test_four_position_on_fifty_pages_fits_the_default_budget():
    held, _ = simulated("four_position", FIFTY_PAGES, None, review=True)
    setup = held.events[0].setup
    assert sum(count_words(each.text) for each in setup.brief.documents) > 0.99 * FIFTY_PAGES
    assert min(count_words(turn.text) for turn in held.turns(phase="paper")) > 1900
    assert held.calls(purpose="review")
    assert held.result.status == "complete"
    # The top of the range allows for thinking and redos, which the fake server has none of.
    assert estimated(held).cost[1] < setup.budget == 10


async def test_the_low_end_allows_for_an_early_stop():
    def agreeing(request):
        agrees = "position" in request.json_schema["properties"]
        return fields(request, position="yes") if agrees else fields(request)

    held = await debate("judged", agreeing)
    assert not held.turns(phase="debate", round=2)
    assert estimated(held).calls[0] == len(held.calls())


async def test_a_model_without_a_price_gives_no_cost():
    expected = estimated(await debate("vote"))
    assert expected.cost is None
    assert str(expected).endswith("tokens, at an unknown price")
