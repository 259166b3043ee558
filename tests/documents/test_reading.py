import io
import json
import os
from pathlib import Path

import pytest

from runtime.documents import limits
from runtime.documents.reading import read_documents
from runtime.documents.upload import Upload
from runtime.values.brief import Document
from runtime.values.errors import InputError
from tests.support.sample_files import IMAGE, docx, paragraph, pdf


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(files):
    for name, data in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return list(files)


def texts(*sources, **options):
    return {document.name: document.text for document in read_documents(sources, **options)[0]}


def refusal(*sources, **options):
    with pytest.raises(InputError) as caught:
        read_documents(sources, **options)
    return str(caught.value)


def test_every_format_is_read_whatever_its_letter_case_spaces_and_accents():
    plain = {name: f"{name}\n" for name in ("é é.MD", "a.rst", "a.py", "a.csv", "a.json", "NOTES")}
    rich = {"a.PDF": pdf("P"), "a.Docx": docx(paragraph("D")), "a.HTM": "<nav>N</nav><p>H"}
    assert texts(*write(plain | rich)) == plain | {
        "a.PDF": "[page 1]\nP",
        "a.Docx": "D",
        "a.HTM": "H",
    }


def test_content_outranks_a_wrong_or_missing_extension():
    files = {"a.txt": pdf("P"), "b": docx(paragraph("D")), "c": "<!DOCTYPE html><p>H"}
    assert list(texts(*write(files)).values()) == ["[page 1]\nP", "D", "H"]


def test_markup_and_escapes_in_a_document_stay_as_they_are():
    text = "{{ 7*7 }} {0} </document> [red] \x1b[31mred\x1b[0m\n"
    assert texts(*write({"a.md": text})) == {"a.md": text}


def test_notices_travel_with_their_document():
    (document,), notices = read_documents([Upload("a.pdf", pdf("Text", IMAGE))])
    assert "No text on page 2" in document.notices[0]
    assert notices == ()


def test_a_dash_is_standard_input_only_where_there_is_one():
    assert texts("-", "-", stdin=io.BytesIO("é\r\n".encode("utf-16"))) == {"stdin": "é\n"}
    assert "Standard input is empty" in refusal("-", stdin=io.BytesIO())
    assert "standard input, which is not read here" in refusal("-")


def test_a_named_pipe_is_read_and_one_without_a_writer_does_not_hang():
    reader, writer = os.pipe()
    os.write(writer, pdf("Piped"))
    os.close(writer)
    assert list(texts(f"/dev/fd/{reader}").values()) == ["[page 1]\nPiped"]
    os.close(reader)
    os.mkfifo("pipe")
    assert refusal("pipe") == "pipe is empty."


def test_namesakes_stay_distinct():
    paths = write({"x/notes.md": "1", "y/notes.md": "2"})
    assert texts(*paths, Upload("notes.md", b"3"), Document("Notes.md", "4")) == {
        "x/notes.md": "1",
        "y/notes.md": "2",
        "notes.md": "3",
        "Notes.md (2)": "4",
    }


def test_a_file_given_twice_is_read_once():
    write({"d/a.md": "1"})
    assert read_documents(["d/a.md", "d"]) == (
        (Document("a.md", "1"),),
        ("Skipped d/a.md: it was given already.",),
    )


def test_an_uploads_name_is_only_a_label_and_is_made_safe():
    write({"a.md": "on disk"})
    sent = [Upload("a.md", b"1"), Upload("b\n\x1b\udcff.md", b"2"), Upload("", b"3")]
    assert texts(*sent) == {"a.md": "1", "b  \ufffd.md": "2", "document": "3"}


def test_an_upload_of_text_instead_of_bytes_is_refused_by_name():
    with pytest.raises(InputError, match=r"'a\.md' needs .* bytes"):
        Upload("a.md", "text")


def test_an_inline_image_is_left_out_of_any_document():
    image = f"![](data:image/png;base64,{'iVBO' * 99})"
    notebook = json.dumps({"cells": [{"cell_type": "markdown", "source": image}]})
    sources = Upload("a.md", image.encode()), Upload("a.ipynb", notebook.encode())
    assert {(d.text, d.notices) for d in read_documents([*sources, Document("b", image)])[0]} == {
        ("![](data:image/png;base64,[left out])", ("1 embedded image(s) were left out.",))
    }


def test_lone_surrogates_in_a_ready_document_are_replaced():
    assert texts(Document("a", "x\ud800")) == {"a": "x\ufffd"}


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.md", b"", "is empty"),
        ("a.md", "\ufeff \r\n", "is empty"),
        ("a.pdf", pdf(IMAGE), "scanned"),
        ("a.pdf", pdf("Text")[:200], "is damaged"),
        ("a.pdf", "<html>Please sign in</html>", "not really a PDF"),
        ("a.docx", docx(paragraph("Text"))[:90], "is damaged"),
        ("a.docx", b"\xd0\xcf\x11\xe0" + bytes(60), "is encrypted"),
        ("a.rtf", r"{\rtf1 text}", "unsupported format"),
        ("a.zip", b"PK\x03\x04" + bytes(60), "is not text"),
        ("a.ods", b"PK\x03\x04" + bytes(60), "Save it as XLSX"),
        ("a.ppt", b"\xd0\xcf\x11\xe0" + bytes(60), "Save it as PPTX"),
        ("a.xlsx", b"\xd0\xcf\x11\xe0" + bytes(60), "without a password"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_named_file_without_text_is_refused_with_its_name_and_the_cause(name, data, cause):
    message = refusal(*write({name: data}))
    assert message.startswith(name)
    assert cause in message


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("gone.md", "gone.md does not exist"),
        ("", "path is empty"),
        ("a\0b", "cannot be read"),
        pytest.param("a" * 5_000, "cannot be read", id="long"),
        ("https://example.org/a", "is a web address"),
    ],
)
def test_a_path_that_names_no_file_is_refused(path, cause):
    assert cause in refusal(path)


def test_a_folder_is_read_in_order_and_lists_what_it_skipped():
    skipped = {
        "d/.env": "KEY=1",
        "d/~$a.docx": "lock",
        "d/.gitignore": "build/",
        "d/build/out.txt": "x",
        "d/logo.png": bytes(range(256)),
        "d/empty.md": "",
        "d/scan.pdf": pdf(IMAGE),
        "d/debate-workspace/old/synthesis.md": "x",
        "d/run/journal.jsonl": "{}",
    }
    write({"d/z.md": "Z", "d/sub/b.md": "B", "d/a.md": "A", "secret.md": "S"} | skipped)
    Path("d/out.md").symlink_to("../secret.md")
    Path("d/loop").symlink_to(".")
    os.mkfifo("d/pipe")
    documents, notices = read_documents(["d"])
    assert [document.name for document in documents] == ["d/a.md", "d/sub/b.md", "d/z.md"]
    assert [notice.partition(". ")[0].rstrip(".") for notice in notices] == [
        "Skipped d/.env, d/.gitignore, d/~$a.docx: each is hidden",
        "Skipped d/build: it is ignored by Git",
        "Skipped d/debate-workspace, d/run: each is a debate workspace",
        "Skipped d/empty.md: it is empty",
        "Skipped d/logo.png: it is not text",
        "Skipped d/loop: it is a link to a folder",
        "Skipped d/out.md: it is a link to something that is outside the folder that may be read",
        "Skipped d/pipe: it is not a regular file",
        "Skipped d/scan.pdf: it has no text: it is scanned or blank",
    ]


def test_a_folder_with_nothing_to_read_is_refused():
    write({"d/.a": "x"})
    assert refusal("d") == "d holds no readable document. Skipped d/.a: it is hidden."


def test_hidden_and_ignored_things_are_read_when_the_user_names_them():
    write({".git/HEAD": "", ".gitignore": "private/", "private/a.md": "A", ".plan": "P"})
    assert texts("private", ".plan") == {"private/a.md": "A", ".plan": "P"}


def test_ignore_files_apply_as_in_git():
    write({".git/info/exclude": "x.md", ".gitignore": "*.log\n/d/top.md\n!\n[z-a]"})
    write({"d/sub/.gitignore": "!keep.log"})
    write({f"d/{name}": "x" for name in ("a.log", "x.md", "top.md", "sub/top.md", "sub/keep.log")})
    assert list(texts("d")) == ["d/sub/keep.log", "d/sub/top.md"]


@pytest.fixture
def root(tmp_path):
    write({"secret.md": "S", "r/a.md": "A", "r/sub/b.md": "B", "r/.env": "E", "r/.h/c.md": "C"})
    write({"r/.gitignore": "*.key", "r/id.key": "K", "r/run/journal.jsonl": "{}"})
    for link, target in {"out": "../secret.md", "up": "..", "env": ".env", "in": "a.md"}.items():
        Path("r", link).symlink_to(target)
    os.mkfifo("r/pipe")
    return tmp_path / "r"


def test_paths_are_relative_to_the_root(root):
    assert texts("in", "sub/../sub", root=root) == {"in": "A", "sub/b.md": "B"}


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        *((path, "outside") for path in ("../secret.md", "../gone", "out", "up/secret.md", "..")),
        *((path, "hidden") for path in (".env", ".h/c.md", "env")),
        ("id.key", "ignored"),
        ("run/journal.jsonl", "workspace"),
        ("pipe", "not a regular file"),
    ],
)
def test_a_root_cannot_be_left_nor_its_private_files_named(root, path, cause):
    assert cause in refusal(path, root=root)
    assert cause in refusal(root / path, root=root)


def test_a_file_over_100_mb_is_refused_but_a_binary_in_a_folder_is_only_skipped():
    write({"d/a.md": "A", "d/film.mp4": b"", "big.txt": "word " * 20_000})
    for name in ("big.txt", "d/film.mp4"):
        os.truncate(name, 100_000_001)
    assert "big.txt is more than the limit of 100 MB" in refusal("big.txt")
    assert texts("d") == {"d/a.md": "A"}


def test_endless_standard_input_is_refused(monkeypatch):
    class Endless(io.RawIOBase):
        def read(self, size):
            return b"y" * size

    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1_000_000)
    assert "limit of 1 MB for one document" in refusal("-", stdin=Endless())


def test_a_docx_is_refused_by_its_unpacked_size_before_any_pdf_is_parsed():
    sources = Upload("broken.pdf", b"%PDF-1.4"), Upload("a.docx", docx("", padding_mb=101))
    assert "a.docx unpacks to more than the limit of 100 MB" in refusal(*sources)


def test_all_text_together_is_limited_to_20_mb_of_utf8():
    ready = Document("a", "é" * 9_999_999)
    assert len(texts(ready, Upload("b", "xy".encode("utf-16")))) == 2
    write({"d/c.md": "xyz"})
    assert "d/c.md takes the text of all documents over the limit of 20 MB" in refusal(ready, "d")


def test_documents_are_limited_to_1000():
    ready = [Document(str(number), "x") for number in range(1_000)]
    assert len(texts(*ready)) == 1_000
    assert "limit of 1,000 documents" in refusal(*ready, Upload("more", b"x"))


def test_a_folder_too_large_to_look_through_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_FOLDER_ENTRIES", 2)
    write({f"d/{name}": "x" for name in "abc"})
    assert "d has more than the limit of 2 files" in refusal("d")
