import pytest

from tests.support.runs import open_bench


@pytest.fixture
def bench(tmp_path):
    with open_bench(tmp_path) as opened:
        yield opened


@pytest.fixture(scope="session")
def _finished_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    with open_bench(folder) as opened:
        ran = opened.run("--yes")
    assert ran.code == 0, ran.err
    return folder / "run"


@pytest.fixture
def done(bench, _finished_folder):
    """A bench whose folder `run` holds a finished debate."""
    bench.copy(_finished_folder)
    return bench
