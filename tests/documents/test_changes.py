import subprocess

import pytest

from runtime.documents.git import Git
from runtime.engine.inputs import read_inputs
from runtime.engine.options import Options
from runtime.values.change import Change
from runtime.values.errors import InputError
from tests.support.changes import CALLER, Repository, with_a_change


@pytest.fixture
def repo(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return with_a_change(tmp_path / "repo")


def brief(root, diff="", remote=False, **options):
    return read_inputs("review", Options.of(diff=diff, root=root, **options), remote=remote).brief


def listed(read):
    return {file.path: file.skipped or file.status for file in read.change.files}


def diff_of(read):
    return "\n".join(each.text for each in read.documents if each.name.startswith("diff/"))


def test_the_default_is_the_branch_with_all_uncommitted_work_and_git_is_left_as_it_was(repo):
    repo.git("switch", "main")
    repo.commit({"later.py": "x = 1\n"})
    repo.git("switch", "work")
    repo.write({"staged.py": "x = 1\n", ".gitignore": "*.log\n"})
    repo.git("add", "--all")
    repo.write({"report.py": "x = 1\n", "new.py": "x = 1\n", "a.log": "x", ".env": "PASS=hunter2"})
    repo.write({"debate-workspace/run/comment.md": "x", "out/journal.jsonl": "{}"})
    before = repo.git("status", "--porcelain")
    read = brief(repo.path)

    assert listed(read) == {
        **dict.fromkeys(("stats.py", "report.py"), "modified"),
        **dict.fromkeys((".gitignore", "staged.py", "new.py"), "added"),
        ".env": "untracked and hidden",
    }
    assert "hunter2" not in diff_of(read)
    assert "Simplify the mean" in read.documents[0].text
    assert repo.git("status", "--porcelain") == before
    assert list(listed(brief(repo.path, "staged"))) == [".gitignore", "staged.py"]


@pytest.mark.parametrize(
    ("wanted", "paths"),
    [
        ("main...work", ["stats.py"]),
        ("main..work", ["later.py", "stats.py"]),
        ("work^!", ["stats.py"]),
        ("work~1^!", [".ci/env", "report.py", "stats.py"]),
        ("HEAD", ["report.py"]),
    ],
)
def test_a_range_means_what_it_does_to_git(repo, wanted, paths):
    repo.git("switch", "main")
    repo.commit({"later.py": "x = 1\n"})
    repo.write({"report.py": "x = 1\n"})

    assert list(listed(brief(repo.path / ".ci", wanted))) == paths


@pytest.mark.parametrize(
    ("wanted", "cause"),
    [
        ("nowhere..work", 'has no revision "nowhere"'),
        ("main...nowhere", 'has no revision "nowhere"'),
        ("work..work", "The diff is empty"),
        ("staged", "The diff is empty"),
        ("--output=written", "has no revision"),
        ("--output=written..work", "has no revision"),
        ("main..--output=written", "has no revision"),
        ("-h", "has no revision"),
        ("^main", "has no revision"),
        ("a\0b", "has no revision"),
    ],
)
def test_a_bad_range_is_refused_with_its_cause_and_is_never_an_option(repo, wanted, cause):
    with pytest.raises(InputError, match=cause) as refused:
        brief(repo.path, wanted)

    assert refused.value.field == "diff"
    assert not list(repo.path.glob("written*"))


def test_a_folder_that_is_no_repository_is_refused(tmp_path):
    with pytest.raises(InputError, match="is not in a git repository"):
        brief(tmp_path)


def test_a_shallow_clone_is_not_taken_for_a_first_commit(repo, tmp_path):
    repo.git("clone", "--depth=1", repo.path.as_uri(), tmp_path / "shallow")
    with pytest.raises(InputError, match="shallow"):
        brief(tmp_path / "shallow", "HEAD^!")


def test_a_repository_without_a_commit_is_all_new(tmp_path):
    (repo := Repository(tmp_path / "repo")).write({"a.py": "x = 1\n"})
    assert listed(brief(repo.path)) == {"a.py": "added"}


ODD = {
    "report.py": None,
    "re named é.py": CALLER,
    ".ci/env": None,
    "logo é.png": b"\x89PNG\0\0",
    "web/package-lock.json": "{}\n",
    "dos file.txt": "one\r\ntwo\r\n",
    'quo"te/café.py': "a = 1\x0c\n-- b\nno_newline = 3",
    "latin.txt": b"caf\xe9\n",
    "empty file": "",
}


@pytest.mark.parametrize("as_patch", [False, True])
def test_every_kind_of_file_is_shown_or_listed_as_skipped(repo, tmp_path, as_patch):
    repo.commit(ODD)
    repo.git("format-patch", "-1", "--no-binary", f"--output={tmp_path}/x.patch")
    repo.git("config", "diff.noprefix", "true")
    repo.git("config", "color.ui", "always")
    read = brief(None, documents=[tmp_path / "x.patch"]) if as_patch else brief(repo.path, "HEAD^!")

    assert listed(read) == {
        "re named é.py": "renamed from report.py",
        ".ci/env": "deleted",
        "logo é.png": "binary",
        "web/package-lock.json": "generated",
        **dict.fromkeys(("dos file.txt", 'quo"te/café.py', "latin.txt", "empty file"), "added"),
    }
    for rows in ("1 + one\n    2 + two\n", "1 - MODE=strict", "2 + -- b\n    3 + no_newline = 3"):
        assert rows in diff_of(read)


def test_a_change_of_only_skipped_files_is_refused(repo):
    repo.commit({"uv.lock": "x\n"})
    with pytest.raises(InputError, match="Only binary and generated files"):
        brief(repo.path, "HEAD^!")


@pytest.mark.parametrize("head", ["main", "work"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_patch_with_a_root_gets_both_sides_from_the_repository(repo, tmp_path, head, ending):
    (patch := tmp_path / "fix.diff").write_text(repo.git("diff", "main"), newline=ending)
    (intent := tmp_path / "why.md").write_text("It should be simpler.")
    expected = brief(repo.path, "main..work").change
    repo.git("switch", head)
    read = brief(repo.path, documents=[patch, intent])

    assert (read.change.base, read.change.revision) == (expected.base, expected.revision)
    assert "context/why.md" in [each.name for each in read.documents]


def test_a_patch_that_is_cut_short_or_does_not_apply_is_refused(repo, tmp_path):
    whole, patch = repo.git("diff", "main"), tmp_path / "fix.diff"
    patch.write_text(whole.rpartition("-        return 0")[0])
    with pytest.raises(InputError, match="is not a whole patch"):
        brief(None, documents=[patch])
    patch.write_text(whole.replace("def mean", "def other"))
    with pytest.raises(InputError, match="does not apply to HEAD"):
        brief(repo.path, documents=[patch])


def test_a_plain_unified_diff_is_read(tmp_path):
    (tmp_path / "a.old").write_text("one\n")
    (tmp_path / "a").write_text("two\n")
    done = subprocess.run(["diff", "-u", "a.old", "a"], cwd=tmp_path, capture_output=True)
    (tmp_path / "fix").write_bytes(done.stdout)

    assert listed(brief(None, documents=[tmp_path / "fix"])) == {"a": "modified"}


def test_parts_grow_rather_than_pass_the_limit_of_seats(repo):
    repo.commit({"big.py": "".join(f"value_{n} = {n}\n" for n in range(3000))})
    read = brief(repo.path, "HEAD^!", parameters={"part_tokens": 500})

    assert 1 < len(read.change.files[0].parts) <= 8
    assert diff_of(read).count(" + value_") == 3000


def test_a_request_reads_no_more_than_the_servers_root(repo, monkeypatch):
    monkeypatch.chdir(repo.path)
    with pytest.raises(InputError, match="reads no repository"):
        brief(None, "main..work", remote=True)
    with pytest.raises(InputError, match="not the top of its repository"):
        brief(repo.path / ".ci", "main..work", remote=True)


def test_a_journal_cannot_widen_the_root_or_pass_git_an_option(repo):
    change = brief(repo.path, "main..work").change
    with pytest.raises(InputError, match="Seats would read all of"):
        Git(repo.path / ".ci").checkout(change)
    with pytest.raises(InputError, match="no id of git's"):
        Git(repo.path).checkout(Change("x", (), change.base, "--empty"))


def test_a_tracked_link_leads_nowhere(repo, tmp_path):
    (tmp_path / "private").write_text("mine")
    (repo.path / "link").symlink_to(tmp_path / "private")
    repo.commit({".moot-base": "in the way"})
    folder = Git(repo.path).checkout(brief(repo.path, "HEAD^!").change)

    assert (folder / "link").read_text() == str(tmp_path / "private")
    assert (folder / ".moot-base/stats.py").exists()


def test_another_protocol_takes_no_range():
    with pytest.raises(InputError, match="does not read a change"):
        read_inputs("vote", Options.of(question="Is it?", diff="main..work"))
