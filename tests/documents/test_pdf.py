import io
import sys
import zlib
from pathlib import Path

import pytest
from pypdf import PdfWriter

from runtime.documents import limits
from runtime.documents.errors import OverLimit, Unreadable
from runtime.documents.extraction import Extractor
from runtime.documents.pdf import read
from tests.support.sample_files import IMAGE, pdf, words

HERE = Path(__file__).parent
WHITE = b"1 g "


def at(x, y, text, size=10):
    return b"BT /F %g Tf %g %g Td (%b) Tj ET " % (size, x, y, text.encode("cp1252"))


def shown(*drawn, notes=b""):
    """The text of one page, and its notices."""
    text, notices = read(pdf(b"".join(drawn), page_keys=b"/Annots[%b]" % notes))
    return text.removeprefix("[page 1]\n"), *notices


def grid(*rows):
    return b"".join(
        at(40 + 100 * x, 700 - 20 * y, cell)
        for y, row in enumerate(rows)
        for x, cell in enumerate(row)
        if cell
    )


def encrypted(password):
    writer, buffer = PdfWriter(io.BytesIO(pdf("Secret"))), io.BytesIO()
    writer.encrypt(password, "owner")
    writer.write(buffer)
    return buffer.getvalue()


def test_pages_keep_their_numbers_and_those_without_text_are_reported():
    text, notices = read(pdf("Café", IMAGE, b"", words("Chart") + IMAGE, IMAGE))
    assert text == "[page 1]\nCafé\n\n[page 2]\n\n[page 3]\n\n[page 4]\nChart\n\n[page 5]"
    assert notices == (
        "No text on pages 2-3, 5: blank, scanned, damaged or only a figure.",
        "Images or figures on page 4 were not read.",
    )


def test_a_drawing_is_a_figure_but_the_rules_of_a_table_are_not():
    rules = b"".join(b"0 %d m 500 %d l S " % (y, y) for y in range(60))
    graph = b"0 0 m " + b"".join(b"%d %d l " % (x, x * x) for x in range(60)) + b"S "
    inline = b"BI /W 1 /H 1 /CS /G /BPC 8 ID x EI "
    text, notices = read(pdf(*(words("Text") + drawn for drawn in (rules, graph, inline))))
    assert text.count("Text") == 3
    assert notices == ("Images or figures on pages 2-3 were not read.",)


@pytest.mark.parametrize(
    "bars", [b"99 99 20 40 re f 140 99 20 90 re f", b"99 99 40 20 re f 99 140 90 20 re f"]
)
def test_a_chart_of_plain_bars_is_a_figure(bars):
    assert shown(words("Cost"), bars) == ("Cost", "Images or figures on page 1 were not read.")


def test_round_cornered_tints_behind_text_are_no_figure():
    tint = b".95 g 40 690 m 90 690 l 93 690 96 693 96 696 c 96 712 l 40 712 l f 0 g "
    assert shown(tint * 20, at(45, 700, "make test")) == ("make test",)


def test_shaded_cells_are_no_bars():
    cells = b"0 .7 1 rg 30 680 90 40 re f 130 680 90 20 re f 0 g "
    assert shown(cells, at(40, 685, "Pro"), at(140, 685, "220")) == ("Pro 220",)


@pytest.mark.parametrize(
    ("mark", "reported"),
    [(b"42 705 m 44 702 l 48 708 l S", True), (b"40 700 m 50 710 l S", True), (b"", False)],
    ids=["tick", "cross", "empty"],
)
def test_a_drawn_box_with_a_mark_in_it_is_reported(mark, reported):
    _, *notices = shown(at(55, 700, "Renew"), b"40 700 10 10 re S ", mark)
    assert any("Check boxes on page 1" in notice for notice in notices) == reported


def test_two_columns_of_prose_under_a_table_stay_out_of_it():
    table = grid(["Month", "Refunds", "Sales"], ["May", "400", "9"])
    prose = (
        at(x, y, "A line of the running text here") for x in (40, 300) for y in (660, 648, 636)
    )
    (text,) = shown(table, *prose)
    assert text.endswith("| May | 400 | 9 |\n" + "\nA line of the running text here" * 6)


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
    assert "page 2: blank, scanned, damaged" in notice


def test_damage_part_way_through_a_page_is_reported():
    lines = "\n".join(f"Line {n**3}" for n in range(40))
    text, notices = read(pdf(lines, packed=lambda s: zlib.compress(s, 0).replace(b"3237", b"____")))
    assert "Line 8" in text
    assert "The file is damaged, so some of its text may be missing." in notices


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs a memory cap")
def test_a_page_that_unpacks_past_the_memory_cap_is_refused_by_that_limit(monkeypatch):
    monkeypatch.setattr(limits, "EXTRACTION_BYTES", 120_000_000)
    data = pdf(b" " * 60_000_000, packed=lambda s: zlib.compress(s, 1))
    with Extractor() as extractor, pytest.raises(OverLimit, match="120 MB of memory"):
        extractor.run("pdf", data)


@pytest.mark.parametrize(
    ("font", "codes", "text"), [(b"Wingdings", "þ¨", "[x][ ]"), (b"Symbol   ", "³5", "≥5")]
)
def test_a_font_of_signs_is_read_as_its_signs(font, codes, text):
    assert read(pdf(codes).replace(b"Helvetica", font))[0] == f"[page 1]\n{text}"


def test_spread_letters_stay_one_word():
    assert shown(b"BT /F 10 Tf 2 Tc 40 700 Td (Buon) Tj (a Vista) Tj ET") == ("Buona Vista",)


def test_form_fields_and_comments_are_read():
    notes = b"<</Subtype/Widget/T(Total)/V(42)>><</Subtype/Text/Contents(Wrong)>>"
    assert shown(words("Form"), notes=notes) == ("Form\n[field Total: 42]\n[comment: Wrong]",)


def test_check_boxes_and_fields_stand_beside_their_labels():
    notes = (
        b"<</Subtype/Widget/T(a)/AS/Off/Rect[40 698 50 708]>>"
        b"<</Subtype/Widget/T(b)/AS/Yes/Rect[90 698 100 708]>>"
        b"<</Subtype/Widget/T(f1)/V(900)/Rect[62 678 100 690]>>"
        b"<</Subtype/Widget/T(unseen)/V(1)/F 2>>"
    )
    labels = at(53, 700, "Renew"), at(103, 700, "Cancel"), at(40, 680, "Fee:")
    assert shown(*labels, notes=notes) == ("[ ] Renew [x] Cancel\nFee: [field f1: 900]",)


def test_an_attached_file_is_reported():
    _, notice = shown(words("See"), notes=b"<</Subtype/FileAttachment>>")
    assert notice == "Files attached to page 1 were not read."


def test_a_printed_page_keeps_its_raised_figures_strike_and_columns():
    assert read((HERE / "superscript.pdf").read_bytes()) == (
        "[page 1]\nThe licence costs $250³ a seat.\nThe table holds 10⁶ rows.\n"
        "The notice period is ~~90~~ 30 days.\n\n"
        "| Month | Refunds | Sales |\n| --- | --- | --- |\n| May | 400 |  |\n| June |  | 400 |",
        (),
    )


def test_a_maths_font_is_read_by_the_names_of_its_glyphs():
    text, notices = read((HERE / "maths-font.pdf").read_bytes())
    assert (text, notices) == ("[page 1]\nThe bound holds for every x∈S in the table.", ())


def test_an_ornament_does_not_cost_a_page_its_sentence():
    text, (notice,) = read((HERE / "ornament.pdf").read_bytes())
    assert "The support contract ends in March." in text
    assert "Some characters on page 1" in notice


@pytest.mark.parametrize(
    ("operators", "text"),
    [
        (b"(CO) Tj /F 7 Tf -2 Ts (2) Tj /F 10 Tf 0 Ts ( fell) Tj", "CO₂ fell"),
        (b"(10) Tj 4 Ts (6) Tj 0 Ts ( rows) Tj", "10⁶ rows"),
        (b"(2) Tj /F 7 Tf 4 Ts (k+1) Tj", "2^(k+1)"),
        (b"/F 7 Tf 4 Ts (3) Tj /F 10 Tf 0 Ts (40 seats) Tj", "³40 seats"),
        (b"(S) Tj /F 7 Tf (MALL) Tj", "SMALL"),
    ],
)
@pytest.mark.parametrize("matrix", [b"1 0 0 1", b"0 1 -1 0"], ids=["upright", "turned"])
def test_raised_and_lowered_text_is_told_from_text_on_the_line(operators, text, matrix):
    assert shown(b"BT /F 10 Tf %b 99 500 Tm %b ET" % (matrix, operators)) == (text,)


@pytest.mark.parametrize(
    ("line", "note", "text"),
    [
        (b"40 703 m 51 703 l S", b"", "~~90~~30 days"),
        (b"40 702 46 .5 re f 40 704 46 .5 re f", b"", "~~9030 days~~"),
        (b"", b"<</Subtype/StrikeOut/QuadPoints[40 709 51 709 40 698 51 698]>>", "~~90~~30 days"),
        (b"40 699 m 86 699 l S", b"", "9030 days"),
        (b"0 703 m 400 703 l S", b"", "9030 days"),
    ],
    ids=["line", "double", "annotation", "underline", "grid line"],
)
def test_struck_text_is_marked(line, note, text):
    assert shown(at(40, 700, "9030 days"), line, notes=note) == (text,)


@pytest.mark.parametrize(
    "drawn",
    [
        b"3 Tr " + at(40, 600, "not"),
        WHITE + at(40, 600, "not"),
        at(700, 600, "not"),
        at(40, 600, "not") + b"38 597 30 12 re f",
        b"0 0 1 1 re W n " + at(40, 600, "not") + b"0 0 1 1 re f",
    ],
    ids=["unpainted", "white", "off the page", "blacked out", "clipped"],
)
def test_hidden_text_is_left_out_and_reported(drawn):
    assert shown(words("Renew"), drawn) == ("Renew", "Hidden text on page 1 was left out.")


@pytest.mark.parametrize(
    "drawn",
    [
        b"0 0 99 99 re f " + WHITE,
        b"0 0 1 rg 0 0 99 99 re f .37 0 0 rg ",
        IMAGE + WHITE,
        IMAGE + b"3 Tr ",
    ],
    ids=["white on black", "red on blue", "white on a picture", "a scan's OCR"],
)
def test_text_that_shows_is_not_taken_for_hidden(drawn):
    text, *notices = shown(drawn, at(5, 20, "I - l"))
    assert text == "I - l"
    assert not any("Hidden" in notice for notice in notices)


def test_debits_and_credits_keep_their_columns_without_headings():
    (text,) = shown(grid(["Rent", "400", ""], ["Sale", "", "90"], ["Tax", "7", ""]))
    assert text == "| Rent | 400 |  |\n| --- | --- | --- |\n| Sale |  | 90 |\n| Tax | 7 |  |"


def test_a_figure_alone_in_the_last_row_keeps_its_column():
    (text,) = shown(grid(["Item", "Debit", "Credit"], ["Rent", "400", ""], ["", "", "90"]))
    assert text.endswith("| Rent | 400 |  |\n|  |  | 90 |")


def test_a_wrapped_cell_stays_in_its_row_and_a_figure_under_its_heading():
    row = at(40, 680, "Support and"), at(40, 668, "training"), at(190, 680, "90")
    (text,) = shown(grid(["Item", "Cost"]), *row)
    assert text == "| Item | Cost |\n| --- | --- |\n| Support and training | 90 |"


def test_figures_parted_only_by_letter_spacing_are_not_joined():
    (text,) = shown(grid(["In", "Out"]), b"95 Tc " + at(40, 680, "47"))
    assert text.endswith("| 4 | 7 |")


def test_tagged_cells_are_told_apart_however_close():
    text, _ = read((HERE / "tight-table.pdf").read_bytes())
    assert text.endswith("High |\n| --- | --- | --- |\n| 2021 |  | 3100 |\n| 2022 | 2200 |  |")


def test_untagged_figures_half_an_em_apart_are_in_two_cells():
    cells = [(40, 688, "2021"), (96, 688, "3100"), (40, 676, "2022"), (68, 676, "2200")]
    (text,) = shown(*(at(*cell) for cell in cells), at(96, 676, "3300"))
    assert text == "| 2021 |  | 3100 |\n| --- | --- | --- |\n| 2022 | 2200 | 3300 |"


def test_justified_prose_is_no_table():
    lines = ["The committee considered", "extraordinary rules and", "telecommunications at large"]
    drawn = (at(40, 700 - 12 * n, line) for n, line in enumerate(lines))
    assert shown(b"14 Tw ", *drawn) == ("\n".join(lines),)


def test_a_sign_drawn_after_its_line_is_put_back():
    drawn = at(40, 700, "Fee"), at(70, 700, "900"), at(40, 688, "a year"), at(60, 700, "€")
    assert shown(*drawn) == ("Fee € 900\na year",)


def test_two_columns_of_prose_and_a_list_are_no_tables():
    lines = [f"Line {n} of the text" for n in range(8)]
    columns = (at(40 + n // 4 * 250, 700 - n % 4 * 12, line) for n, line in enumerate(lines))
    assert shown(*columns) == ("\n".join(lines),)
    assert shown(grid(["1.", "Buy"], ["2.", "Build"])) == ("1. Buy\n2. Build",)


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
