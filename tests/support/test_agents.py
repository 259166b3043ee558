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
    # Every test is kept from a cloud's login and metadata service by these.
    clouds = dict.fromkeys(("AWS_EC2_METADATA_DISABLED", "NO_GCE_CHECK"), "true") | dict.fromkeys(
        ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "GOOGLE_APPLICATION_CREDENTIALS"),
        os.devnull,
    )
    assert clouds.items() <= os.environ.items()
    ours |= clouds.keys()
    assert {name for name in os.environ if not name.startswith("PYTEST_")} <= ours
    assert "Claude Code" in subprocess.check_output(["claude", "--version"], text=True)
    assert "codex" in subprocess.check_output(["codex", "--version"], text=True)
