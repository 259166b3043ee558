"""Time and memory of reading documents, and of each limit's refusal.

Run `python -m benchmarks.documents` in a checkout on Linux. Each row is one fresh process. Time
leaves out start-up. Memory is the peak resident size; a child's is never under its parent's at the
moment that it was started.
"""

import argparse
import json
import random
import re
import resource
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from email.message import EmailMessage
from pathlib import Path

from runtime.documents.briefs import read_brief
from runtime.documents.pieces import split
from runtime.documents.reading import read_documents
from runtime.values.errors import InputError
from tests.support.office_files import pptx, rows, shape, xlsx
from tests.support.sample_files import docx, paragraph, pdf

SIZES = {"200 KB": 200_000, "2 MB": 2_000_000, "20 MB": 19_500_000}
"""The last stays under the limit on text once page marks and blank lines are added."""
REFUSAL_SECONDS, REFUSAL_MB = 2, 500


def prose(size: int) -> list[str]:
    """Seeded paragraphs of about 600 bytes, in lines of ten words."""
    chance = random.Random(0)
    words = ["".join(chance.choices("etaoinshrdlu", k=2 + n % 7)) for n in range(7_000)]
    return [
        "\n".join(" ".join(chance.choices(words, k=10)) for _ in range(10))
        for _ in range(size // 602)
    ]


def as_pdf(paragraphs: list[str]) -> bytes:
    return pdf(*("\n".join(paragraphs[at : at + 6]) for at in range(0, len(paragraphs), 6)))


def as_xlsx(paragraphs: list[str]) -> bytes:
    """A line in each cell. The table's marks add a twentieth, so as much is left out."""
    return xlsx(rows(*(text.split("\n") for text in paragraphs[len(paragraphs) // 20 :])))


def as_pptx(paragraphs: list[str]) -> bytes:
    return pptx(*(shape(*paragraphs[at : at + 6]) for at in range(0, len(paragraphs), 6)))


def as_mail(body: str, **attachments: bytes) -> bytes:
    message = EmailMessage()
    message.set_content(body)
    for suffix, data in attachments.items():
        message.add_attachment(data, "application", "octet-stream", filename=f"a.{suffix}")
    return bytes(message)


def as_notebook(paragraphs: list[str]) -> bytes:
    cells = [{"cell_type": "markdown", "source": text} for text in paragraphs]
    return json.dumps({"cells": cells}).encode()


FORMATS: dict[str, Callable[[list[str]], bytes]] = {
    "md": lambda paragraphs: "\n\n".join(paragraphs).encode(),
    "html": lambda paragraphs: "".join(f"<p>{text}</p>" for text in paragraphs).encode(),
    "docx": lambda paragraphs: docx("".join(map(paragraph, paragraphs))),
    "pdf": as_pdf,
    "xlsx": as_xlsx,
    "pptx": as_pptx,
    "eml": lambda paragraphs: as_mail("\n\n".join(paragraphs)),
    "ipynb": as_notebook,
}


def refusals(folder: Path) -> Iterator[tuple[str, Path, bool]]:
    """Each input past a limit, and whether its size is known before it is parsed."""

    def file(name: str, data: bytes) -> Path:
        (folder / name).write_bytes(data)
        return folder / name

    yield "Brief over 1 MB", file("big.toml", b"# comment\n" * 500_000), True
    yield "Brief nested 100,000 deep", file("deep.toml", b"a = " + b"[" * 100_000), True
    yield "Brief with a key of 400,000 parts", file("key.toml", b"a." * 400_000 + b"a = 1"), True
    yield "File of 101 MB", file("big.txt", b"word\n" * 20_200_000), True
    yield "Text of 99 MB", file("big.txt", "🙂".encode() + b"word\n" * 19_800_000), True
    yield "Text of 21 MB in UTF-16", file("big.txt", ("word\n" * 4_200_000).encode("utf-16")), True
    (folder / "many").mkdir()
    for number in range(1_001):
        file(f"many/{number}.md", b"note")
    yield "1,001 documents", folder / "many", True
    yield "DOCX that unpacks to 3 GB", file("bomb.docx", docx("", padding_mb=3_000)), True
    yield "DOCX of 10 million elements", file("tree.docx", docx("<w:p/>" * 10_000_000)), False
    yield "XLSX that unpacks to 3 GB", file("bomb.xlsx", xlsx(padding_mb=3_000)), True
    yield (
        "XLSX row of 20 million cells",
        file("row.xlsx", xlsx(f"<row>{'<c/>' * 20_000_000}</row>")),
        False,
    )
    shared = f"<si><t>{'x' * 30_000}</t></si>"
    sheet = '<row><c t="s"><v>0</v></c></row>' * 1_000_000
    yield (
        "XLSX that repeats 30 GB of text",
        file("text.xlsx", xlsx(sheet, sharedStrings=shared)),
        False,
    )
    sheet = rows([1] * 16_384) + '<row><c r="XFD1"><v>1</v></c></row>' * 100_000
    yield "XLSX with 1.6 billion empty cells", file("gaps.xlsx", xlsx(sheet)), False
    yield "PPTX that unpacks to 3 GB", file("bomb.pptx", pptx(padding_mb=3_000)), True
    yield "PPTX of 10 million elements", file("tree.pptx", pptx("<sp/>" * 10_000_000)), False
    yield (
        "PPTX with 90 MB of text",
        file("text.pptx", pptx(*[shape("word " * 200_000)] * 90)),
        False,
    )
    mail = as_mail("Hello", docx=docx("", padding_mb=3_000))
    yield "Attachment that unpacks to 3 GB", file("bomb.eml", mail), False
    mail = b"Subject: Long\n\n" + (b"word " * 15 + b"\n") * 1_300_000
    yield "Mail of 99 MB", file("big.eml", mail), False
    yield (
        "Notebook with 30 MB of text",
        file("big.ipynb", as_notebook(["word " * 200] * 30_000)),
        False,
    )
    packer = zlib.compressobj(1)
    stream = b"".join(packer.compress(b" " * 10**6) for _ in range(1_000)) + packer.flush()
    yield "PDF page that unpacks to 1 GB", file("bomb.pdf", pdf(stream, packed=bytes)), False
    cell = b"<table><tr><td rowspan=999999>" + b"x" * 100_000 + b"<tr>" * 100_000
    yield "HTML table that expands to 10 GB", file("span.html", cell), False
    shapes = b"0 0 9 9 re f " * 100_000
    yield "PDF of 50 million shapes", file("slow.pdf", pdf(*[shapes] * 500)), False


def probe(task: str, path: Path) -> None:
    documents = read_documents([path])[0] if task != "read" else ()
    refusal, start = "", time.perf_counter()
    try:
        if task == "split":
            split(documents[0].text, 2_000)
        elif path.suffix == ".toml":
            read_brief(path)
        else:
            read_documents([path])
    except InputError as error:
        refusal = str(error)
    seconds = time.perf_counter() - start
    # ru_maxrss would include the process that started this one.
    own = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    child = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(json.dumps([seconds, own * 1024 / 1e6, child * 1024 / 1e6, refusal]))


def measure(task: str, path: Path) -> tuple[float, float, float, str]:
    command = [sys.executable, "-m", "benchmarks.documents", "--probe", task, str(path)]
    seconds, own, child, refusal = json.loads(subprocess.check_output(command))
    return seconds, own, child, refusal


def growth(folder: Path) -> bool:
    print("| Task | Text | Seconds | MB | Child's MB |\n|---|---|--:|--:|--:|")
    passed = True
    for task, kind in [*(("read", kind) for kind in FORMATS), ("split", "md")]:
        for label, size in SIZES.items():
            path = folder / f"sample.{kind}"
            path.write_bytes(FORMATS[kind](prose(size)))
            seconds, own, child, refusal = measure(task, path)
            print(f"| {task} {kind} | {label} | {seconds:.3f} | {own:.0f} | {child:.0f} |{refusal}")
            passed &= not refusal
    return passed


def limits(folder: Path, quick: bool) -> bool:
    print("| Input | Limit named | Seconds | MB | Child's MB | |\n|---|---|--:|--:|--:|---|")
    passed = True
    for label, path, known in refusals(folder):
        if quick and path.name == "slow.pdf":
            continue
        seconds, own, child, refusal = measure("read", path)
        named = re.search(r"limit (?:of |for )([^.]*)", refusal)
        met = bool(named) and own + child < REFUSAL_MB and (seconds < REFUSAL_SECONDS or not known)
        figures = f"{seconds:.2f} | {own:.0f} | {child:.0f} | {'met' if met else 'MISSED'}"
        print(f"| {label} | {named[1] if named else refusal or 'not refused'} | {figures} |")
        passed &= met
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["growth", "limits"])
    parser.add_argument("--quick", action="store_true", help="do not wait out the time limit")
    parser.add_argument("--probe", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.probe:
        probe(options.probe[0], Path(options.probe[1]))
        return 0
    with tempfile.TemporaryDirectory() as scratch:
        grew = options.only == "limits" or growth(Path(scratch))
        print()
        refused = options.only == "growth" or limits(Path(scratch), options.quick)
    return 0 if grew and refused else 1


if __name__ == "__main__":
    sys.exit(main())
