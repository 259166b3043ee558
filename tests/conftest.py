import os

import pytest


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path_factory):
    """No test sees the developer's keys, endpoints or settings."""
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "OPENAI_", "MOOT_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.getbasetemp() / "no-settings"))
