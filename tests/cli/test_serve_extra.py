import sys

import pytest

from tests.support.cli import moot_here


@pytest.mark.parametrize("module", ["hypercorn", "prometheus_client", "sse_starlette", "starlette"])
def test_serve_names_the_extra_whichever_part_of_it_is_missing(module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    ran = moot_here("serve")
    assert ran.code == 2
    assert 'pip install ".[serve]"' in ran.err
