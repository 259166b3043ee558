import json
import re

import pytest

from tests.support.cli import moot_here

QUESTION = "Is this safe?\n::error::no\na ::b ##[error]no"


@pytest.mark.parametrize(
    ("command", "flags"), [("task", ["--seat", "lead"]), ("inspect", ["--full"])]
)
def test_a_runner_gets_no_command_and_json_stays_exact(command, flags, tmp_path):
    moot_here("vote", "--question", QUESTION, "--model", "host", "--yes", "--out", tmp_path / "run")
    text, lines = (
        moot_here(command, tmp_path / "run", *flags, *more).out for more in ([], ["--json"])
    )

    assert "error::no" in text
    assert not re.search(r"(?m)^\s*::|##\[", text + lines)
    assert "a ::b ##[error]no" in str([json.loads(line) for line in lines.splitlines()])
