import pytest

from benchmarks.figures import KINDS, measure, of_run, samples
from runtime.protocols.checks.figure_declarations import Declarations
from runtime.protocols.checks.figures import trace
from tests.protocols.checks.test_figures_in_a_debate import PROTOCOL, QUESTION, TOTAL, replying
from tests.support.debates import debate


@pytest.fixture(scope="module")
def score():
    text = "Moving the macOS work takes 132 hours. Hosted jobs ran 18% longer without our cache."
    return measure([next(samples())._replace(text=text)])


def test_a_true_memo_raises_no_alarm():
    for memo in samples():
        found = trace([memo.text], memo.declared, memo.material)
        assert len(found) > 20
        assert [figure for figure in found if figure.origin == "untraced"] == []


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_false_figure_is_planted_and_can_be_caught(score, kind):
    caught, planted = score.caught(kind)
    assert 0 < caught <= planted


def test_an_undeclared_figure_counts_as_an_alarm():
    memo = next(samples())._replace(text="It takes 132 hours.", declared=Declarations())
    assert [figure.text for figure in measure([memo]).alarms] == ["132 hours"]


async def test_it_reads_a_run_with_what_its_turns_declared(tmp_path):
    (tmp_path / "p.toml").write_text(PROTOCOL)
    script = replying(memo={"why": "The 140 vans take 900 hours."} | TOTAL)
    held = await debate(tmp_path / "p.toml", script, question=QUESTION)
    (tmp_path / "journal.jsonl").write_bytes(b"".join(line.rstrip() + b"\n" for line in held.lines))
    score = measure(of_run(tmp_path))
    assert (score.figures, score.alarms, score.caught("sum")) == (2, [], (1, 1))
