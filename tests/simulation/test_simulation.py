import hashlib
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from runtime.protocols.language.loading import bundled, load
from tests.simulation import __main__ as command
from tests.simulation import outside
from tests.simulation.scenario import VARIANTS
from tests.simulation.world import World, simulate
from tests.support.fake_claude import FAULTS


@pytest.mark.parametrize("seed", range(12))
def test_a_debate_keeps_every_invariant_through_its_faults(seed):
    simulate(seed)


@pytest.mark.slow
def test_hundreds_of_seeds_pass_and_meet_every_kind_of_fault():
    # The SDK takes few seeds and has many faults, so it gets a share of its own.
    seeds = [*range(12, 500), *(s for s in range(500, 2500) if World(s).scenario.through_sdk)]
    tally = sum((simulate(seed).tally for seed in seeds), Counter())
    expected = {
        *VARIANTS,
        *(f"sdk {fault}" for fault in FAULTS),
        *(f"{actor} crash" for actor in ("debater", "lead", "synthesizer")),
        *(f"paused {cause}" for cause in ("gate", "budget", "provider", "stopped")),
        *(f"gate {part}" for part in ("note", "edits", "deselect", "redo", "documents")),
        *(f"{purpose} call" for purpose in ("redo", "review", "audit", "screen", "digest")),
        *(f"flag {kind}" for kind in ("rule", "dropped", "missing", "fallback", "restarted")),
        *("cancelled user", "cancelled interrupted", "failed turn", "failed crash", "degraded"),
        *("full disk", "failed sync", "cut", "without", "tool loop", "mailbox 1"),
    }
    assert not expected - set(tally)


def test_every_bundled_protocol_and_mode_is_simulated():
    simulated = {(protocol, mode) for _, protocol, mode, _ in VARIANTS.values()}
    for name, path in bundled().items():
        assert {(name, mode) for mode in load(path).modes or [None]} <= simulated


def journals(seeds):
    lines = (line for seed in seeds for line in World(seed).run().disk.lines)
    return hashlib.sha256(b"".join(lines)).hexdigest()


@pytest.mark.slow
def test_a_seed_gives_the_same_journal_in_another_process_and_after_other_seeds():
    through_sdk = next(seed for seed in range(1000) if World(seed).scenario.through_sdk)
    seeds = [through_sdk, *range(100, 112)]
    journals(reversed(seeds))
    code = f"from tests.simulation.test_simulation import journals; print(journals({seeds}))"
    elsewhere = subprocess.check_output(
        [sys.executable, "-c", code],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PYTHONHASHSEED": "7"},
        text=True,
    )
    assert elsewhere.strip() == journals(seeds)


def test_the_command_prints_a_failing_seed_and_how_to_run_it_again(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["simulation", "--seeds", "2", "--start", "41"])
    assert command.main() == 0
    monkeypatch.setattr(outside.Disk, "load", lambda _: 1 / 0)
    assert command.main() == 1
    printed = capsys.readouterr().out
    assert "Seed 42 failed. ZeroDivisionError" in printed
    assert "python -m tests.simulation --seeds 1 --start 42" in printed
