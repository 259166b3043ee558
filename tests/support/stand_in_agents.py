"""Scripts in the place of `claude` and `codex`, for tests of when one may start."""


def install(folder, monkeypatch, *programs):
    """Make these the only coding agents to be found. Returns a file that lists those started."""
    started = folder / "started"
    for name in programs:
        path = folder / name
        path.write_text(f"#!/bin/sh\necho {name} >> '{started}'\necho 'Only a stand-in'; exit 1\n")
        path.chmod(0o755)
    monkeypatch.setenv("MOOT_AGENT_PATH", str(folder))
    return started
