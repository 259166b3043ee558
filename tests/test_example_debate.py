"""The model-written debate that the README shows."""

import json
from pathlib import Path

import pytest

from tests.support.cli import moot_here

EXAMPLE = Path(__file__).parents[1] / "examples" / "free-threading"


@pytest.fixture(scope="module")
def replayed(tmp_path_factory):
    out = tmp_path_factory.mktemp("example") / "run"
    ran = moot_here("replay", EXAMPLE, "--out", out, "--strict")
    assert ran.code == 0, ran.out
    return out


def test_its_journal_gives_the_memo_that_is_shipped(replayed):
    assert (replayed / "decision.md").read_bytes() == (EXAMPLE / "decision.md").read_bytes()


def test_every_figure_has_an_origin_and_every_quotation_is_found(replayed):
    result = json.loads((replayed / "result.json").read_bytes())
    origins = {figure["origin"] for figure in result["figures"]}
    assert origins == {"source", "calculation", "estimate", "target"}
    assert {quotation["verified"] for quotation in result["evidence"]} == {True}


def test_the_memo_shows_what_its_sums_rest_on_however_far_back(replayed):
    memo = (replayed / "decision.md").read_text("utf-8")
    assert "888 hours × $110 an hour" in memo
    assert "× 24 months = 888 hours†" in memo
    assert "- 480 hours to launch threaded Travel-time†." in memo
