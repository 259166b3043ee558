"""A run walks its root once, and reads each file once for its index."""

import os
import re
import shutil
import sqlite3
from collections import Counter
from pathlib import Path

import pytest
import trio

from runtime.documents import limits
from runtime.tools import Toolbox, files, library, search
from runtime.values.checked import Location

NAMES = [f"{folder}/{n}.py" for folder in ("a", "ab", "c/d") for n in range(3)]


@pytest.fixture
def root(tmp_path):
    for name in NAMES:
        (tmp_path / "r" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "r" / name).write_text(f"quota = {name!r}")
    return tmp_path / "r"


@pytest.fixture
def touched(root, monkeypatch):
    """How often each folder was listed, and each file opened."""
    counts = Counter()

    def counting(function):
        def counted(path):
            if isinstance(path, Path) and path.is_relative_to(root):
                counts[path.relative_to(root).as_posix()] += 1
            return function(path)

        return counted

    monkeypatch.setattr(os, "scandir", counting(os.scandir))
    monkeypatch.setattr(files, "open_file", counting(files.open_file))
    return counts


async def found(box, **arguments):
    text = (await box.run("search_files", {"query": "quota", **arguments}, ())).text
    return re.findall(r"^\[(\S+), line", text, re.MULTILINE), text


async def test_every_seat_and_tool_shares_one_walk_and_one_index(root, touched):
    box = Toolbox(root)

    async def seat():
        assert (await found(box, path="a"))[0] == NAMES[:3]
        assert (await found(box))[0] == NAMES[:8]
        assert (await found(box, path="c/d/1.py"))[0] == ["c/d/1.py"]
        assert (await box.run("list_files", {"path": "c"}, ())).text.split() == NAMES[6:]
        for allowance in (100, 4_000):
            assert "a/0.py" in (await box.passages("quota", ["files"], (), allowance)).text
        assert (await box.cited_paths("See a/1.py.")).text == "a/1.py"
        assert "true" in (await box.locate(Location("a/1.py", 1, 1, "quota"), (), files=True)).text

    async with trio.open_nursery() as nursery:
        for _ in range(5):
            nursery.start_soon(seat)
    assert touched == dict.fromkeys([".", "a", "ab", "c", "c/d", *NAMES], 1)


async def test_a_search_that_runs_out_of_time_answers_and_the_next_goes_on(
    root, touched, monkeypatch
):
    box, most = Toolbox(root), 4
    overdue = property(lambda _: sum(name in touched for name in NAMES) >= most)
    monkeypatch.setattr(library.Visit, "overdue", overdue)
    names, text = await found(box)
    assert names == NAMES[:4]
    assert "The files from ab/1.py on are not indexed yet" in text
    passages = await box.passages("quota", ["files"], (), 200)
    assert "not indexed yet" in passages.text
    assert passages.fault == "In its time it searched only some files."
    most = 99
    names, text = await found(box, skip=1)
    assert (names, "indexed" in text, max(touched.values())) == (NAMES[1:], False, 1)


async def test_a_folder_beyond_the_limit_of_the_walk_can_still_be_searched(root, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FOLDER_ENTRIES", 4)
    box = Toolbox(root)
    names, text = await found(box)
    assert (names, "Only the first 4 files" in text) == (NAMES[:4], True)
    names, text = await found(box, path="c/d")
    assert (names, "Only the first" in text) == (NAMES[6:], False)


async def test_a_link_made_after_the_walk_leads_nowhere_outside(root):
    box = Toolbox(root)
    await box.run("list_files", {}, ())
    (root / "a").rename(root.parent / "outside")
    (root / "a").symlink_to(root.parent / "outside")
    assert (await found(box))[0] == NAMES[3:]


async def test_a_root_that_is_gone_is_a_fault(root):
    box = Toolbox(root)
    shutil.rmtree(root)
    listed, given = await box.run("list_files", {}, ()), await box.passages("a", ["files"], (), 99)
    assert listed.fault == given.fault == "The project's folder cannot be read."


async def test_an_index_that_cannot_be_written_is_a_fault_and_is_begun_again(root, monkeypatch):
    def full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    box = Toolbox(root)
    await found(box, path="a")
    with monkeypatch.context() as patch:
        patch.setattr(search.Index, "add", full)
        assert "disk is full" in (await box.run("search_files", {"query": "quota"}, ())).fault
    assert (await found(box))[0] == NAMES[:8]
