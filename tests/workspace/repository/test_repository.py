"""`--repo`, `--commit`, `accept` and the cap check, through the real command and real git."""

import subprocess

import pytest
from ruamel.yaml import YAML

from tests.support.cli import moot_here
from tests.support.fake_claude import FakeClaude

RECORD = ".coord/debate_cursors-or-offsets.md"
MEMORY = """\
# Kept by the team.
owner: "platform"
decisions:
  - topic: Tabs or spaces  # settled at last
    decision: spaces
glossary: [a, b]
"""


def git(repo, *args):
    return subprocess.run(
        ["git", *args], cwd=repo, check=True, capture_output=True, text=True
    ).stdout


@pytest.fixture
def repo(tmp_path):
    repo = tmp_path / "my repo"
    (repo / ".coord").mkdir(parents=True)
    (repo / "app.py").write_text("one\n")
    git(repo, "init", "-q")
    for key, value in (
        ("user.name", "Test"),
        ("user.email", "t@example.com"),
        ("commit.gpgsign", "no"),
    ):
        git(repo, "config", key, value)
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "Begin")
    return repo


@pytest.fixture
def fake():
    return FakeClaude()


@pytest.fixture
def debate(fake, tmp_path):
    with fake.serve() as url:

        def run(*args, out="run"):
            asked = ("--question", "Cursors or offsets?", "--out", tmp_path / out, "--json")
            cheap = ("--yes", "--no-review", "--no-screen", "--max-redos", "0")
            return moot_here("two_sided", *asked, *cheap, *args, env=fake.environment(url))

        yield run


def test_commit_makes_one_commit_a_turn_and_one_for_the_verdict_and_leaves_staged_work(
    debate, repo, tmp_path
):
    (repo / "app.py").write_text("staged\n")
    git(repo, "add", "app.py")
    (repo / "app.py").write_text("unstaged\n")

    ran = debate("--repo", repo, "--commit")

    assert ran.code == 0, ran.err
    subjects = [
        s.partition(":")[0] for s in git(repo, "log", "--reverse", "--format=%s").splitlines()
    ]
    assert subjects == [
        "Begin",
        *(f"Debate, round {n}, Side {side}" for n in (1, 2) for side in "AB"),
        "Debate, verdict",
    ]
    sides = [git(repo, "show", f"HEAD~{n}:{RECORD}").count("### Side") for n in range(5)]
    assert sides == [4, 4, 3, 2, 1]
    touched = git(repo, "diff", "--name-only", "HEAD~5", "HEAD").split()
    assert [path.split("/")[0] for path in touched] == [".ai"] * 4 + [".coord"]
    assert git(repo, "status", "--short") == "MM app.py\n"
    assert git(repo, "show", ":app.py") == "staged\n"
    assert (repo / RECORD).read_bytes() == (tmp_path / "run" / RECORD).read_bytes()

    again = moot_here("resume", tmp_path / "run", "--repo", repo, "--commit")
    assert (again.code, git(repo, "rev-list", "--count", "HEAD")) == (0, "6\n")


def test_an_earlier_record_is_never_overwritten(debate, fake, repo):
    (repo / RECORD).write_text("mine")

    ran = debate("--repo", repo)

    assert (ran.code, fake.requests, (repo / RECORD).read_text()) == (2, [], "mine")


def test_an_export_touches_no_file_that_is_not_its_own(debate, repo, tmp_path):
    debate()
    task = next((tmp_path / "run" / ".ai").iterdir())
    (repo / ".ai").mkdir()
    (repo / ".ai" / task.name).write_text("mine")

    ran = moot_here("resume", tmp_path / "run", "--repo", repo)

    assert ran.code == 1
    assert (repo / ".ai" / task.name).read_text() == "mine"
    assert not (repo / RECORD).exists()


def test_commit_outside_git_is_refused_before_any_call(debate, fake, tmp_path):
    ran = debate("--repo", tmp_path, "--commit")

    assert (ran.code, fake.requests) == (2, [])
    assert "Cannot commit there" in ran.err


def test_accept_adds_one_entry_and_keeps_what_is_there(debate, repo, tmp_path):
    memory = repo / ".coord/memory.yml"
    memory.write_text(MEMORY)
    ran = debate("--repo", repo)
    assert memory.read_text() == MEMORY
    assert " -m runtime accept " in ran.last_line

    assert [moot_here("accept", tmp_path / "run").code for _ in range(2)] == [0, 0]

    assert set(MEMORY.splitlines()) < set(memory.read_text().splitlines())
    _, entry = YAML(typ="safe").load(memory)["decisions"]
    assert list(entry) == ["topic", "date", "decision", "rationale", "confidence", "transcript"]
    assert (entry["topic"], entry["transcript"]) == ("Cursors or offsets?", RECORD)
    assert entry["decision"] == ran.json["verdict"]["answer"]


@pytest.mark.parametrize(
    ("held", "code"),
    [
        (None, 0),
        ("", 0),
        ("# only a comment", 0),
        ("decisions:\n", 0),
        ("decisions: 3\n", 2),
        ("a: [\n", 2),
    ],
)
def test_accept_takes_any_sound_file_and_leaves_a_faulty_one(debate, repo, tmp_path, held, code):
    memory = repo / ".coord/memory.yml"
    if held is not None:
        memory.write_text(held)
    debate("--set", "rounds=1")

    assert moot_here("accept", tmp_path / "run", "--repo", repo).code == code
    assert memory.read_text().startswith(held or "")
    if code == 0:
        assert len(YAML(typ="safe").load(memory)["decisions"]) == 1


def test_a_run_folder_cannot_send_accept_to_a_repository_that_lacks_its_record(
    debate, repo, tmp_path
):
    debate("--set", "rounds=1")
    (tmp_path / "run/.exported").write_text(str(repo))

    moot_here("accept", tmp_path / "run")

    assert not (repo / ".coord/memory.yml").exists()
    assert (tmp_path / "run/.coord/memory.yml").exists()


def test_more_than_three_rounds_needs_the_plans_opt_in(debate, fake, repo):
    refused = debate("--repo", repo, "--set", "rounds=4")
    assert (refused.code, fake.requests) == (2, [])
    assert "debate_rounds: 4" in refused.err

    (repo / ".coord/plan.yml").write_text("tasks:\n  - name: paging\n    debate_rounds: 4\n")
    ran = debate("--repo", repo, "--set", "rounds=4")

    assert (ran.code, ran.json["turns"]) == (0, 9)
    assert "ok   rounds: 4 of 4" in moot_here("check", repo / RECORD).out


def transcript(turn=100, rounds=1, synthesis=50):
    body = "".join(f"## Round {n}\n\n### Side A — x\n\n{'word ' * turn}\n\n" for n in range(rounds))
    return f"# Debate\n\n{body}## Synthesis\n\n### Decision\n\n{'word ' * (synthesis - 1)}\n"


@pytest.mark.parametrize(
    ("text", "over"),
    [
        (transcript(turn=400, rounds=3, synthesis=250), ""),
        (transcript(turn=401), "words in a turn: 401 of 400"),
        (transcript(rounds=4), "rounds: 4 of 3"),
        (transcript(synthesis=251), "words of synthesis: 251 of 250"),
        ("x" * 9000 + "\n" + transcript(), "Split the decision"),
    ],
)
def test_caps_are_advice_unless_the_plan_names_the_file_or_strict_is_given(repo, text, over):
    (repo / RECORD).write_text(text)

    advice, strict = (
        moot_here("check", repo / RECORD),
        moot_here("check", repo / RECORD, "--strict"),
    )
    (repo / ".coord/plan.yml").write_text(f"outputs: [{RECORD}]\n")
    planned = moot_here("check", repo / RECORD)

    assert (advice.code, strict.code, planned.code) == (0, bool(over), bool(over))
    assert over in advice.out
    assert advice.out.count("OVER") == bool(over)


def test_accept_reads_nothing_through_a_link_out_of_the_repository(debate, repo, tmp_path):
    (tmp_path / "private.yml").write_text("token: private\n")
    (repo / ".coord/memory.yml").symlink_to(tmp_path / "private.yml")
    debate("--set", "rounds=1")

    assert moot_here("accept", tmp_path / "run", "--repo", repo).code == 2
    assert (repo / ".coord/memory.yml").is_symlink()
    assert (tmp_path / "private.yml").read_text() == "token: private\n"
