from tests.support.cli import moot_here
from tests.support.fake_claude import FakeClaude


def test_eval_prints_json_and_leaves_runs_that_replay(tmp_path):
    (tmp_path / "quiz.csv").write_bytes(b"Q;Answer\nIs ice cold?;TRUE\nIs caf\xe9 cold?;FALSE\n")
    args = ("eval", "quiz.csv", "--protocol", "judged", "--question-column", "q", "--out", "out")
    fake = FakeClaude()
    with fake.serve() as url:
        ran = moot_here(*args, "--limit", "1", "--json", env=fake.environment(url), cwd=tmp_path)
    assert (ran.code, ran.json["scored"]) == (0, 1), ran.err
    assert "1 of 1 items" in ran.err
    assert "Notice: quiz.csv: It is not Unicode, and was read as Windows-1252." in ran.err
    assert "| one call " in (tmp_path / "out/evaluation.md").read_text()
    run = tmp_path / "out" / ran.json["items"][0]["arms"]["majority"]["run"]
    assert moot_here("replay", str(run), "--strict", cwd=tmp_path).code == 0


def test_a_bad_row_beyond_the_limit_is_refused_before_anything_is_written(tmp_path):
    (tmp_path / "quiz.csv").write_text("question,answer\nIs ice cold?,yes\nIs fire cold?,\n")
    ran = moot_here("eval", "quiz.csv", "--protocol", "judged", "--limit", "1", cwd=tmp_path)
    assert (ran.code, [path.name for path in tmp_path.iterdir()]) == (2, ["quiz.csv"])
    assert 'quiz.csv, line 3: "answer" is empty' in ran.err
