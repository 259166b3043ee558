"""Debates for the tests of the report."""

import json
import re
from functools import partial
from pathlib import Path

import trio

from runtime.models.testing.scripted import fake_reply
from tests.support.debates import debate, speaker

STRONG = Path(__file__).parents[2] / "examples" / "free-threading"
"""A `four_position` whose replies a large model wrote."""


def embedded(report):
    return json.loads(re.search(r'id="data">(.*?)</script>', report, re.S)[1])


def hold(protocol, script=None, **options):
    return trio.run(
        partial(debate, protocol, script, **{"gates": "auto", "report": True} | options)
    )


def saying(*lines):
    """Ann says these in turn, and all else is filler."""
    rest = list(lines)
    return lambda r: rest.pop(0) if rest and speaker(r) == "ann" else fake_reply(r)
