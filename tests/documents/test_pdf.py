import io
import zlib

import pytest
from pypdf import PdfWriter

from runtime.documents.errors import Unreadable
from runtime.documents.pdf import read
from tests.support.sample_files import IMAGE, pdf, words


def encrypted(password):
    writer, buffer = PdfWriter(io.BytesIO(pdf("Secret"))), io.BytesIO()
    writer.encrypt(password, "owner")
    writer.write(buffer)
    return buffer.getvalue()


def test_pages_keep_their_numbers_and_those_without_text_are_reported():
    text, notices = read(pdf("Café", IMAGE, b"", words("Chart") + IMAGE, IMAGE))
    assert text == "[page 1]\nCafé\n\n[page 2]\n\n[page 3]\n\n[page 4]\nChart\n\n[page 5]"
    assert notices == (
        "No text on pages 2-3, 5: blank, scanned or only a figure.",
        "Images or figures on page 4 were not read.",
    )


def test_a_drawing_is_a_figure_but_the_rules_of_a_table_are_not():
    rules = b"".join(b"0 %d m 500 %d l S " % (y, y) for y in range(60))
    graph = b"0 0 m " + b"".join(b"%d %d l " % (x, x * x) for x in range(60)) + b"S "
    inline = b"BI /W 1 /H 1 /CS /G /BPC 8 ID x EI "
    text, notices = read(pdf(*(words("Text") + drawn for drawn in (rules, graph, inline))))
    assert text.count("Text") == 3
    assert notices == ("Images or figures on pages 2-3 were not read.",)


def test_text_in_an_undecodable_font_is_reported_and_not_passed_on():
    text, (notice,) = read(pdf("Fine", "\x01\x02\x03\x04"))
    assert text == "[page 1]\nFine\n\n[page 2]"
    assert "page 2 is in a font that cannot be decoded" in notice


def test_a_few_undecodable_characters_are_marked_and_reported():
    text, (notice,) = read(pdf("Costs \x01 5 a day"))
    assert text == "[page 1]\nCosts \ufffd 5 a day"
    assert "Some characters on page 1" in notice


def test_a_damaged_page_is_reported_and_the_others_are_kept():
    data = pdf("Fine", b"noise" * 9, packed=lambda s: s if b"noise" in s else zlib.compress(s))
    text, (notice,) = read(data)
    assert "Fine" in text
    assert "missing from page 2" in notice


def test_form_fields_and_comments_are_read():
    notes = b"/Annots[<</Subtype/Widget/T(Total)/V(42)>><</Subtype/Text/Contents(Wrong)>>]"
    assert read(pdf("Form", page_keys=notes))[0].endswith("[field Total: 42]\n[comment: Wrong]")


def test_a_file_that_opens_without_a_password_is_read():
    assert read(encrypted(""))[0] == "[page 1]\nSecret"


@pytest.mark.parametrize(
    ("data", "cause"),
    [(encrypted("word"), "is encrypted"), (pdf(IMAGE), "scanned"), (pdf(), "damaged")],
    ids=["encrypted", "scanned", "no pages"],
)
def test_a_pdf_without_readable_text_is_refused_with_the_cause(data, cause):
    with pytest.raises(Unreadable, match=cause):
        read(data)
