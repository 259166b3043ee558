"""Cache marks, judged by what a server that keeps Claude's documented rules bills for them."""

from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

import pytest

from runtime.values.gates import Answer
from tests.support.debates import asks_for
from tests.support.fake_rules import prefixes
from tests.support.full_length import (
    BARE,
    LEAD_MODEL,
    SEAT_MODEL,
    every_mode,
    full_reply,
    on_claude,
    simulated,
)

pytestmark = pytest.mark.slow

WORDS = 3000
DEBATES = [
    *((name, mode, {}) for name, mode in every_mode()),
    ("judged", None, {"anonymous": True, "shuffle": True, "judges": 3, "judge_first": True}),
    ("two_sided", None, {"rounds": 1}),
    ("two_sided", None, {"rounds": 3}),
]


class Billed(NamedTuple):
    key: str
    model: str
    read: list
    written: list
    """Both hold one entry for each block: what identifies the prompt up to its end."""


def bills(held, fake):
    keys = {call.request.prompt: call.key for call in held.calls()}
    for sent in fake.requests:
        read = sent.usage["cache_read_input_tokens"]
        cached = read + sent.usage["cache_creation_input_tokens"]
        form = repr((sent.body.get("output_config"), sent.body.get("tools")))
        ends = [(prefix.tokens, (form, prefix.digest)) for prefix in prefixes(sent.body)]
        yield Billed(
            keys[sent.prompt],
            sent.model,
            [entry for tokens, entry in ends if tokens <= read],
            [entry for tokens, entry in ends if read < tokens <= cached],
        )


def never_read(held, fake):
    calls = list(bills(held, fake))
    read = {entry for call in calls for entry in call.read}
    return [call.key for call in calls if not read.issuperset(call.written)]


@pytest.mark.parametrize(("protocol", "mode", "parameters"), DEBATES)
def test_all_that_is_written_to_the_cache_is_read_by_a_later_call(protocol, mode, parameters):
    assert never_read(*simulated(protocol, WORDS, mode, **parameters)) == []


@pytest.mark.parametrize(("protocol", "mode", "parameters"), DEBATES)
def test_siblings_read_what_the_first_wrote(protocol, mode, parameters):
    held, fake = simulated(protocol, WORDS, mode, **parameters)
    documents = len(held.events[0].setup.brief.documents)
    turns, steps = {call.key for call in held.calls(purpose="turn")}, defaultdict(list)
    for call in bills(held, fake):
        if call.key in turns:
            steps[*call.key.split("/")[:2], call.model].append(call)
    for first, *siblings in steps.values():
        for sibling in siblings:
            assert len(sibling.read) > documents, sibling.key
            assert not {*sibling.written} & {*first.written}, sibling.key


def test_a_seat_alone_on_its_model_reads_its_last_round_and_writes_nothing_in_its_last():
    held, fake = simulated("two_sided", WORDS, rounds=3)
    rounds = [call for call in bills(held, fake) if call.key.endswith("/side_b")]
    assert len({call.model for call in bills(held, fake) if "/side_" in call.key}) == 2
    for before, after in pairwise(rounds):
        assert after.read == before.read + before.written != []
    assert rounds[-1].written == []


async def test_a_turn_that_the_user_asks_for_again_writes_nothing(autojump_clock):
    answers = [Answer(redo=True)]

    async def on_gate(gate):
        return answers.pop() if answers and gate.id.startswith("mandates") else Answer()

    held, fake = await on_claude("four_position", WORDS, gates="ask", on_gate=on_gate, **BARE)
    assert held.calls(key="mandates/2/lead")
    assert never_read(held, fake) == []


def test_every_turn_on_the_lead_s_model_reads_the_documents_that_the_first_wrote():
    held, fake = simulated("four_position", WORDS)
    turns = {call.key for call in held.calls(purpose="turn")}
    first, *later = (c for c in bills(held, fake) if c.model == LEAD_MODEL and c.key in turns)
    assert len(later) == 6
    for call in later:
        assert call.read[: len(first.written)] == first.written != [], call.key


async def test_a_stated_schema_is_enforced_once_a_reply_has_missed_it(autojump_clock):
    def reply(request):
        missed = asks_for(request, "threads") and request.unenforced
        return "Here are some threads." if missed else full_reply(request)

    held, fake = await on_claude("four_position", WORDS, reply=reply, **BARE)
    assert held.result.status == "complete"
    first, second = (r for r in fake.requests if "threads" in (r.schema or {}).get("required", ()))
    assert "format" not in first.body["output_config"]
    assert second.body["output_config"]["format"]["schema"] == first.schema
    assert second.usage["cache_creation_input_tokens"] == 0


async def test_reviews_read_the_papers_that_the_first_wrote(autojump_clock):
    held, fake = await on_claude("four_position", WORDS, review=True)
    first, *later = (call for call in bills(held, fake) if call.key.endswith("/review"))
    assert len(later) == 27
    assert all((call.read, call.written) == (first.written, []) for call in later)
    assert first.written


def test_the_cache_takes_most_of_the_input_bill_off_four_position():
    _, fake = simulated("four_position", 13_300, bare=True)
    assert fake.billed_share() <= 0.35
    assert fake.billed_share(SEAT_MODEL) <= 0.25
