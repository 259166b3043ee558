import os
import re

import pytest

from runtime.tools import Toolbox, library
from runtime.tools.tool import RESULT_TOKENS
from runtime.values.brief import Document
from tests.support.sample_files import IMAGE, pdf

REPORT = Document("in/report.pdf", "[page 1]\nIntro\n\n[page 2]\nLatency doubled.\n[page 9]\nEnd")


@pytest.fixture
def root(tmp_path):
    files = {
        "outside.txt": "private",
        "r/src/app.py": "import os\n\ndef load_user_profile():\n    return 1\n",
        "r/page.html": "<script>go()</script>",
        "r/empty.py": "",
        "r/.env": "private",
        "r/.gitignore": "build/",
        "r/build/out.txt": "private",
        "r/run/journal.jsonl": "private",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    for link, target in {"out": "../outside.txt", "up": "..", "env": ".env", "o": "o"}.items():
        (tmp_path / "r" / link).symlink_to(target)
    os.mkfifo(tmp_path / "r/pipe")
    return tmp_path / "r"


@pytest.fixture
def call(root):
    async def run(tool, documents=(REPORT,), fails=False, **arguments):
        result = await Toolbox(root).run(tool, arguments, documents)
        assert result.failed == fails, result.text
        assert result.text.tokens <= RESULT_TOKENS
        return result.text

    return run


async def test_a_document_is_read_from_a_page_and_says_where_it_is(call):
    assert await call("read_document", name="REPORT.pdf", page=2) == (
        "[in/report.pdf, page 2, lines 4-7 of 7]\n"
        "4: [page 2]\n5: Latency doubled.\n6: [page 9]\n7: End"
    )


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"name": "in/reprot.pdf"}, 'Did you mean "in/report.pdf"?'),
        ({"name": "report.pdf", "page": 3}, "has pages 1 to 2"),
        ({"name": "report.pdf", "line": 8}, "has lines 1 to 7"),
        ({"name": "report.pdf", "line": -1}, "has lines 1 to 7"),
    ],
)
async def test_a_wrong_place_is_answered_with_the_right_ones(call, arguments, reason):
    assert reason in await call("read_document", fails=True, **arguments)


async def test_following_the_hints_reads_every_character_once(call):
    lines = [*(f"line {n}" for n in range(5_000)), "語 x" * 9_000, "", "y" * 50_000, "end"]
    documents, place, seen = [Document("a", "\n".join(lines))], {}, [""] * len(lines)
    while True:
        text = await call("read_document", documents, name="a", **place)
        for number, part in re.findall(r"^(\d+): (.*)$", text, re.MULTILINE):
            seen[int(number) - 1] += part
        if not (place := dict(re.findall(r"(line|column)=(\d+)", text))):
            break
    assert seen == lines


async def test_only_visible_files_are_listed_and_searched(call):
    assert await call("list_files") == "empty.py\npage.html\nsrc/app.py"
    assert await call("list_files", path="src") == "src/app.py"
    assert "Nothing matches" in await call("search_files", query="private")
    assert (await call("search_files", query="profiles")).startswith("[src/app.py, lines 1-4]")


@pytest.mark.parametrize(
    "path",
    [
        *("../outside.txt", "out", "up/outside.txt", "src/../../outside.txt", ".env", "env"),
        *("build/out.txt", "run/journal.jsonl", "o", "gone", "a\0"),
    ],
)
async def test_no_tool_reaches_outside_or_hidden_or_ignored_files(call, root, path):
    for name in (path, f"{root}/{path}"):
        assert "private" not in await call("read_file", fails=True, path=name)
        await call("list_files", fails=True, path=name)
        await call("search_files", fails=True, path=name, query="private")


async def test_each_kind_of_file_is_read_or_refused_for_what_it_is(call, root):
    (root / "a.pdf").write_bytes(pdf("Text", IMAGE))
    (root / "a.bin").write_bytes(bytes(range(256)))
    assert "1: <script>go()</script>" in await call("read_file", path="page.html")
    assert await call("read_file", path="empty.py") == "empty.py is empty."
    assert "2: Text\n3: \n4: [page 2]\n[No text on page 2" in await call("read_file", path="a.pdf")
    assert "not text" in await call("read_file", fails=True, path="a.bin")
    assert "not a regular file" in await call("read_file", fails=True, path="pipe")
    assert "is a folder" in await call("read_file", fails=True, path="src")


async def test_a_secret_can_be_neither_read_in_parts_nor_searched_for(call, root, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "hunter2hunter2")
    (root / "config.py").write_text("p = 'hunter2hunter2'")
    assert "unter2" not in await call("read_file", path="config.py", column=7)
    assert "Nothing matches" in await call("search_files", query="hunter2hunter2")


async def test_an_embedded_image_is_left_out_of_a_file(call, root):
    (root / "a.md").write_text(f"Logo: data:image/png;base64,{'iVBORw0K' * 99}\nEnd")
    read, found = await call("read_file", path="a.md"), await call("search_files", query="logo")
    assert read.endswith("[left out]\n2: End\n[1 embedded image(s) were left out.]")
    assert found.endswith("[left out]\nEnd")


async def test_a_long_listing_folds_into_folders_and_pages(call, root):
    names = [f"src/{n:03}{'x' * 100}" for n in range(300)]
    for name in names:
        (root / name).touch()
    assert "src/ (301 files)" in await call("list_files")
    first = await call("list_files", path="src")
    second = await call("list_files", path="src", skip=re.search(r"skip=(\d+)", first)[1])
    assert re.findall(r"src/\d+x+", first + second) == names


async def test_a_search_says_what_it_did_not_look_at(call, root, monkeypatch):
    (root / "a.pdf").write_bytes(pdf("Text"))
    (root / "big.txt").write_text("word " * 500_000)
    monkeypatch.setattr(library, "SEARCHED_CHARACTERS", 30)
    text = await call("search_files", query="word")
    assert "Not searched, being large or not plain text: a.pdf, big.txt." in text
    assert "The search stopped at src/app.py." in text
