"""`accept` on stored runs, through the real command and real git."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from msgspec.structs import replace
from ruamel.yaml import YAML

from runtime.journal.reading import read_journal
from runtime.protocols.results.record import Record
from runtime.workspace.repository import accept as accepting
from runtime.workspace.repository.export import export
from tests.support.changes import Repository
from tests.support.cli import CHECKOUT, moot_here

STORED = CHECKOUT / "tests/fixtures/format-1"
MEMORY = ".coord/memory.yml"


@pytest.fixture
def project(tmp_path):
    repository = Repository(tmp_path / "my repo")
    repository.commit({"app.py": "one\n"})
    repository.git("config", "user.name", "Test")
    repository.git("config", "user.email", "test@example.com")
    repository.git("config", "commit.gpgsign", "no")
    return repository


@pytest.fixture
def run(tmp_path):
    return lambda name: shutil.copytree(STORED / name, tmp_path / name)


def about(question):
    def asking(event):
        brief = getattr(event, "brief", None)
        return replace(event, brief=replace(brief, question=question)) if brief else event

    return Record([asking(event) for event in read_journal(STORED / "two_sided").events])


def last_commit(project):
    return project.git("show", "--name-only", "--format=", "HEAD").split()


def test_any_run_becomes_one_record_in_one_commit_and_staged_work_stays(project, run):
    (project.path / "app.py").write_text("staged\n")
    project.git("add", "app.py")
    folder = run("advocates")

    assert moot_here("accept", folder, "--commit", cwd=project.path).code == 0

    (path,) = last_commit(project)
    record, text = Record(read_journal(folder).events), (project.path / path).read_text()
    assert path.startswith(f"docs/decisions/{record.started[:10]}-")
    assert "## Decision" in text
    assert record.id in text
    assert project.git("status", "--porcelain") == "M  app.py\n"
    again = moot_here("accept", folder, "--commit", cwd=project.path)
    assert again.out == f"{path} already has this decision.\n"
    assert project.git("rev-list", "--count", "HEAD") == "2\n"


def test_an_edited_record_is_left_as_it_is(project, run):
    words = ("accept", run("two_sided"), "--repo", project.path, "--into", "adr")
    moot_here(*words)
    (path,) = (project.path / "adr").iterdir()
    path.write_text("Superseded.")

    assert moot_here(*words).code == 0
    assert path.read_text() == "Superseded."
    assert not (project.path / MEMORY).exists()


def test_a_protocols_own_list_is_committed(project, run):
    folder = run("two_sided")
    assert "--repo" in moot_here("accept", folder, "--commit").err
    assert moot_here("accept", folder, "--commit", "--repo", project.path).code == 0
    assert last_commit(project) == [MEMORY]


@pytest.mark.parametrize("flags", [("--into", "../out"), ("--into", ".git"), ("--commit",)])
def test_a_wrong_place_is_refused_before_anything_is_written(run, tmp_path, flags):
    (plain := tmp_path / "plain").mkdir()
    assert moot_here("accept", run("vote"), *flags, cwd=plain).code == 2
    assert not (tmp_path / "out").exists()
    assert not list(plain.iterdir())


def test_three_at_once_add_three_entries_and_keep_the_files_mode(tmp_path, monkeypatch):
    (memory := tmp_path / MEMORY).parent.mkdir()
    memory.touch(mode=0o600)
    all_have_read, write = threading.Barrier(3), accepting.write_whole

    def write_late(*args, **named):
        with suppress(threading.BrokenBarrierError):
            all_have_read.wait(0.3)
        write(*args, **named)

    monkeypatch.setattr(accepting, "write_whole", write_late)
    with ThreadPoolExecutor(3) as pool:
        records = [about(question) for question in "abc"]
        list(pool.map(lambda r: accepting.accept(r, tmp_path, None, commit=False), records))

    entries = YAML(typ="safe").load(memory)["decisions"]
    assert sorted(entry["topic"] for entry in entries) == ["a", "b", "c"]
    assert memory.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("question", ["no", "On", "1:30"])
def test_an_entry_is_text_in_yaml_1_1_too(tmp_path, question):
    accepting.accept(about(question), tmp_path, None, commit=False)
    held = YAML(typ="safe", pure=True).load("%YAML 1.1\n---\n" + (tmp_path / MEMORY).read_text())
    assert held["decisions"][0]["topic"] == question


@pytest.mark.parametrize("comment", ["# Déjà vu\n".encode("cp1252"), "# é".encode() + b" \xe9\n"])
def test_a_list_that_is_not_unicode_keeps_its_bytes(tmp_path, comment):
    (tmp_path / MEMORY).parent.mkdir()
    (tmp_path / MEMORY).write_bytes(comment + b"decisions: []\n")
    accepting.accept(about("Ship 🚀?"), tmp_path, None, commit=False)
    saved = (tmp_path / MEMORY).read_bytes()
    assert saved.startswith(comment)
    assert YAML(typ="safe").load(saved.decode("latin-1"))["decisions"][0]["topic"] == "Ship 🚀?"


def test_a_list_that_is_a_link_stays_one_and_its_file_gets_the_entry(project):
    (project.path / ".coord").mkdir()
    (project.path / MEMORY).symlink_to("../team.yml")
    project.commit({"team.yml": "decisions: []\n"})
    accepting.accept(about("a"), project.path, None, commit=True)
    assert (project.path / MEMORY).is_symlink()
    assert YAML(typ="safe").load(project.path / "team.yml")["decisions"][0]["topic"] == "a"
    assert last_commit(project) == ["team.yml"]


def test_debates_that_end_at_once_are_all_committed(project):
    with ThreadPoolExecutor(2) as pool:
        records = [about("a"), Record(read_journal(STORED / "two_sided").events)]
        records[0].id = "another"
        list(pool.map(lambda record: export(record, project.path, None, commit=True), records))
    assert project.git("status", "--porcelain") == ""
    assert project.git("log", "--format=%s").count("verdict") == 2
