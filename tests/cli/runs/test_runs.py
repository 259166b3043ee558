import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from runtime.engine.run_index import known_runs, remember


@pytest.fixture(autouse=True)
def _own_index(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "settings"))


@pytest.fixture
def two(bench):
    """The results of an older run in `a/run` and of a newer, paused one in `b/run`."""
    first = bench.run("--json", out="a/run").json
    flags = ("--question", "Vim or Émacs?", "--gates", "pause", "--json")
    return first, bench.run(*flags, out="b/run").json


def test_runs_are_listed_newest_first_wherever_they_are_and_searched(bench, two):
    first, second = two
    rows = bench.moot("runs", "--json").json
    assert [(row["id"], row["status"]) for row in rows] == [
        (second["id"], "paused"),
        (first["id"], "complete"),
    ]
    assert rows[1]["decision"] == first["verdict"]["answer"]
    assert rows[1]["cost"] == first["usage"]["cost"] > 0
    assert rows[1]["folder"] == str(bench.folder / "a/run")
    found = bench.moot("runs", "émacs", "VIM").out
    assert "Question  Vim or Émacs?" in found
    assert first["id"] not in found
    assert bench.moot("runs", "nano").err == "No run matches.\n"


def test_last_and_a_part_of_an_id_name_a_run(bench, two):
    first, second = two
    assert bench.moot("diff", first["id"][:-2], "last", "--json").json["b"] == second["id"]
    assert bench.moot("replay", first["id"][-8:]).code == 0
    assert "fits 2 runs" in bench.moot("inspect", "20").err
    assert bench.moot("resume", "last", "--yes", "--json").json["id"] == second["id"]
    assert "The host plays no seat" in bench.moot("task", "last").err
    bench.copy(bench.folder / "a/run", "last")
    assert bench.moot("diff", "last", "last", "--json").json["a"] == first["id"]


def test_a_folder_that_is_gone_moved_or_damaged_breaks_nothing(bench, two):
    first, second = two
    shutil.move(bench.folder / "a", bench.folder / "moved")
    bench.journal("b/run").write_text("nonsense\n")
    (bench.folder / "settings/moot/runs").mkdir(parents=True, exist_ok=True)
    (bench.folder / "settings/moot/runs/torn.json").write_text("{")
    rows = bench.moot("runs", "--json").json
    assert [row["status"] for row in rows] == ["damaged", "missing"]
    assert rows[1]["question"] == "Tabs or spaces?"
    assert "is no longer in" in bench.moot("inspect", first["id"]).err
    rows = bench.moot("runs", "--in", "moved", "--json").json
    assert [row["status"] for row in rows] == ["damaged", "complete"]
    shutil.rmtree(bench.folder / "moved")
    assert [row["id"] for row in bench.moot("runs", "--prune", "--json").json] == [second["id"]]


def test_writers_at_once_lose_nothing(bench):
    bench.run()
    events = bench.events()
    folders = [bench.folder / f"copy{n % 20}" for n in range(80)]
    for folder in set(folders):
        bench.copy(bench.folder / "run", folder.name)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda folder: remember(folder, events), folders))
    assert {run.folder for run in known_runs()} == {*folders, bench.folder / "run"}


def test_an_index_that_cannot_be_written_stops_no_debate(bench, tmp_path):
    (tmp_path / "settings/moot").mkdir(parents=True)
    (tmp_path / "settings/moot/runs").write_text("")
    assert bench.run().code == 0
    assert "There is no last run" in bench.moot("inspect", "last").err
