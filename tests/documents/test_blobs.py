import base64
import random
import textwrap

import pytest

from runtime.documents.blobs import without_blobs

BYTES = random.Random(0).randbytes(3_001)
BLOB = base64.b64encode(BYTES).decode()
LINES = textwrap.wrap(BLOB, 76)
ONE_BLOCK = ("1 block(s) of encoded data were left out.",)


@pytest.mark.parametrize(
    ("start", "data"), [("png;base64", BLOB), ("svg+xml", "%3Csvg%20" * 40)], ids=["png", "svg"]
)
def test_an_inline_image_leaves_a_mark(start, data):
    assert without_blobs(f"See ![load](data:image/{start},{data}) here.") == (
        f"See ![load](data:image/{start},[left out]) here.",
        ("1 embedded image(s) were left out.",),
    )


def test_a_long_run_is_left_out_of_its_line():
    assert without_blobs(f'{{"png": "{BLOB}\\n"}}') == ('{"png": "[left out]\\n"}', ONE_BLOCK)


@pytest.mark.parametrize("margin", ["", "  ", "> ", "+", "-"])
def test_a_wrapped_block_keeps_its_lines_and_their_margins(margin):
    before = ["Before", *LINES, "Thanks"]
    text, notices = without_blobs("\n".join(margin + line for line in before))
    lines = text.split("\n")
    assert [line.removeprefix(margin) for line in lines if line.strip(" >+-")] == [
        "Before",
        "[left out]",
        "Thanks",
    ]
    assert len(lines) == len(before)
    assert all(line.startswith(margin) for line in lines)
    assert notices == ONE_BLOCK


def test_a_blob_far_into_a_long_text_is_found_whole():
    start = "Some words. " * 16_600
    assert without_blobs(f"{start}{BLOB}.") == (f"{start}[left out].", ONE_BLOCK)


@pytest.mark.parametrize(
    "text",
    [
        "GATTACAgattaca" * 100,
        "3141592653" * 100,
        "-" * 900,
        "日本語の文章には空白がありません" * 100,
        "src/Main2/JavaCode/OrderService/" * 30,
        "\n".join(textwrap.wrap(BYTES.hex(), 64)),
        "\n".join(f"sha512-{BLOB[at : at + 86]}==" for at in range(0, 2_000, 86)),
        "\n".join(f"{BLOB[at : at + 64]}," for at in range(0, 2_000, 64)),
        'src = f"data:image/png;base64,{picture}"',
        "\n".join(["-----BEGIN " + "PRIVATE KEY-----", *LINES]),
    ],
    ids=lambda text: ascii(text[:12]),
)
def test_ordinary_text_stays_and_so_does_a_key_for_the_check_of_secrets(text):
    assert without_blobs(text) == (text, ())
