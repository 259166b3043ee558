"""The Python examples, and the code in the Python guide, run as written."""

import re
import runpy
from pathlib import Path

import pytest

from tests.support.fake_claude import FakeClaude

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def _claude(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fake = FakeClaude()
    with fake.serve() as url:
        for name, value in fake.environment(url).items():
            monkeypatch.setenv(name, value)
        yield


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("one_debate", r"Answer: (yes|no)\nRead: .*\.md"),
        ("asyncio_host", r"(?s)Gate: .*Gate: .*four_position is complete.*vote is complete"),
        ("own_provider", r"Answer: no"),
    ],
)
def test_an_example(name, printed, capsys):
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    assert re.search(printed, capsys.readouterr().out)


def test_the_guides_code(tmp_path):
    (tmp_path / "migration.sql").write_text("CREATE INDEX by_region ON orders (region);")
    blocks = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/guides/python.md").read_text())
    assert blocks
    for block in blocks:
        exec(block, {"__name__": "__main__"})
