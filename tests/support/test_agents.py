import os
import socket
import subprocess
from pathlib import Path

import pytest

from tests.support.agents import confined


@pytest.mark.slow
@confined
def test_a_confined_test_has_the_programs_and_nothing_of_the_machine():
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    assert list(Path.home().iterdir()) == []
    ours = {"HOME", "PATH", "LANG", "TEST_CONFINED", "XDG_CONFIG_HOME", "MOOT_AGENT_PATH"}
    assert {name for name in os.environ if not name.startswith("PYTEST_")} <= ours
    assert "Claude Code" in subprocess.check_output(["claude", "--version"], text=True)
    assert "codex" in subprocess.check_output(["codex", "--version"], text=True)
