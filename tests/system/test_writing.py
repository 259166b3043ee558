import resource

import pytest

from runtime.system.writing import write_whole
from runtime.values.errors import MootError


def test_a_write_that_runs_out_of_room_leaves_the_old_file_and_no_other(tmp_path):
    write_whole(tmp_path, "a.md", b"old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1]))
    try:
        with pytest.raises(MootError, match=r"Cannot write .*a\.md: File too large"):
            write_whole(tmp_path, "a.md", b"x" * 2_000_000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a.md": b"old"}
