from xml.sax.saxutils import quoteattr

import pytest

from runtime.documents import limits
from runtime.documents.errors import OverLimit, Unreadable
from runtime.documents.office.xlsx import read
from runtime.documents.reading import read_documents
from runtime.protocols.checks.quotes import place
from tests.support.office_files import HIDDEN, cell, pptx, rows, shape, xlsx


def body(data):
    """The lines under the first sheet's letters."""
    return read(data)[0].split("\n")[3:]


def styled(value, code, settings=""):
    number = code if isinstance(code, int) else 164
    styles = (
        f'<numFmts><numFmt numFmtId="164" formatCode={quoteattr(str(code))}/></numFmts>'
        f'<cellXfs><xf numFmtId="{number}"/></cellXfs>'
    )
    return xlsx(rows([value, "end"]), styles=styles, settings=settings)


@pytest.mark.parametrize(
    ("value", "code", "shown"),
    [
        (0.125, "0.0%", "12.5%"),
        (0.125, 10, "12.50%"),
        (1.005, "0.00", "1.01"),
        (0.1 + 0.2, 0, "0.3"),
        (123456789012, 0, "123456789012"),
        (-1234.5, '"$"#,##0.00_);[Red]("$"#,##0.00)', "($1,234.50)"),
        (0, '_("$"* #,##0_);_("$"* (#,##0);_("$"* "-"??_);_(@_)', "$-"),
        (1234.5, r"#,##0.00\ [$€-40C]", "1,234.50 €"),
        (1234567, '0.0,,"M"', "1.2M"),
        (42, "00000", "00042"),
        ("007", 49, "007"),
        (45000, 14, "2023-03-15"),
        (45000, "dd.mm.yyyy", "15.03.2023"),
        (45000.75, "d mmm yy h:mm AM/PM", "15 Mar 23 6:00 PM"),
        (1.5, 46, "36:00:00"),
        (1e40, "0.00", "1e+40"),
        (-3, 14, "-3.0"),
    ],
)
def test_a_value_reads_as_it_is_displayed(value, code, shown):
    assert body(styled(value, code)) == [f"| 1 | {shown} | end |"]


def test_dates_may_count_from_1904():
    assert "2027-03-16" in read(styled(45000, 14, '<workbookPr date1904="1"/>'))[0]


def test_cells_keep_their_letters_and_numbers_whatever_size_is_declared():
    sheet = (
        f'<dimension ref="A1"/><row r="2">{cell("a|b", "B2")}{cell(1, "D2")}</row>'
        '<row r="3"><c r="B3" t="b"><v>0</v></c><c r="D3" t="e"><v>#N/A</v></c></row>'
        f'<row r="1048576">{cell("far", "XFD1048576")}</row>'
    )
    assert read(xlsx(sheet, "", rows(["x"]))) == (
        "[sheet S1]\n| Row | B | D | XFD |\n| --- | --- | --- | --- |\n| 2 | a\\|b | 1 |\n"
        "| 3 | FALSE | #N/A |\n| 1048576 |  |  | far |\n\n"
        "[sheet S3]\n| Row | A |\n| --- | --- |\n| 1 | x |",
        (),
    )


def test_a_merged_value_stands_once_even_if_its_first_row_is_hidden():
    sheet = rows(["North", "covered"], ["", "", 2], ["", "", 3])
    sheet = sheet.replace("<row>", '<row hidden="1">', 1) + '<mergeCell ref="A1:B1048576"/>'
    assert body(xlsx(sheet)) == ["| 2 | North [merged A1:B1048576] | 2 |", "| 3 |  | 3 |"]


def test_what_is_hidden_is_left_out_with_a_notice():
    column = '<col min="2" max="2" hidden="1"/>' + rows(["a", "old", "c"])
    row = f'<row hidden="1">{cell("old")}</row>' + rows(["b"])
    nothing = '<col min="2" max="16384" hidden="1"/>' + rows(["d"])
    text, notices = read(xlsx(column, row, HIDDEN + rows(["old"]), nothing))
    assert "old" not in text
    assert "| Row | A | C |" in text
    assert notices == (
        'On sheet "S1", hidden rows, columns or cells were left out.',
        'On sheet "S2", hidden rows, columns or cells were left out.',
        'Sheet "S3" is hidden, and was left out.',
    )
    assert read(styled(5, ";;;@"))[1] == notices[:1]
    assert read(styled(0, "0;-0;"))[1] == ()


@pytest.mark.parametrize(
    ("saved", "settings", "shown"),
    [
        ("<v>7</v>", "", "7"),
        ("<v>0</v>", "", "0"),
        ("<v/>", "", "[not calculated: =B1*2]"),
        ("<v>0</v>", '<calcPr fullCalcOnLoad="1"/>', "[not calculated: =B1*2]"),
    ],
)
def test_a_formula_gives_its_saved_result_or_says_that_it_has_none(saved, settings, shown):
    data = xlsx(f"<row><c><f>B1*2</f>{saved}</c></row>", settings=settings)
    assert body(data) == [f"| 1 | {shown} |"]
    assert ("no saved result" in "".join(read(data)[1])) == ("not calculated" in shown)


def test_struck_and_raised_text_and_ticks_show():
    styles = (
        '<fonts><font><strike val="0"/></font><font><strike/></font>'
        '<font><name val="Wingdings"/></font></fonts>'
        '<cellXfs><xf/><xf fontId="1"/><xf fontId="2"/></cellXfs>'
    )
    strings = (
        '<si><r><t>10</t></r><r><rPr><vertAlign val="superscript"/></rPr><t>6</t></r></si>'
        "<si><r><t>90</t></r><r><rPr/><t> 30_x000D_days</t></r><rPh><t>sound</t></rPh></si>"
        "<si><t>ü</t></si>"
    )
    cells = "".join(f'<c t="s" s="{n}"><v>{n}</v></c>' for n in range(3))
    data = xlsx(f'<row>{cells}<c s="1"><v>5</v></c></row>', styles=styles, sharedStrings=strings)
    assert body(data) == ["| 1 | 10⁶ | ~~90~~ 30 <br> days | ✓ | ~~5~~ |"]


def test_comments_and_text_boxes_are_read_and_the_rest_is_named():
    text, notices = read(
        xlsx(
            rows([1, 2]) + '<cfRule dxfId="0"/>',
            styles="<dxfs><dxf><font><strike/></font></dxf></dxfs>",
            comments='<comment ref="A1"><text><t>A guess</t></text></comment>'
            '<comment ref="B1"><text><t>A copy for old versions</t></text></comment>',
            threadedComment='<threadedComment ref="B1"><text>Why?</text></threadedComment>',
            drawing=shape("Draft") + "<pic/><graphicFrame/>",
        )
    )
    assert text.split("\n\n")[1:] == [
        "[text box: Draft]",
        "[comment on A1: A guess]",
        "[comment on B1: Why?]",
    ]
    assert [notice.split()[3] for notice in notices] == ["charts", "conditional", "images"]


@pytest.mark.parametrize(
    "sheet", [rows(["x" * 600] * 2), rows(*([""] * n + [1] for n in range(30)))]
)
def test_text_and_empty_cells_count_towards_the_limit(monkeypatch, sheet):
    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", 1_000)
    with pytest.raises(OverLimit):
        read(xlsx(sheet))


@pytest.mark.parametrize(
    ("data", "cause"),
    [(xlsx(HIDDEN + rows([1])), 'no values.*"S1" is hidden'), (pptx(), "not really a workbook")],
    ids=["hidden", "slides"],
)
def test_a_workbook_without_values_is_refused(data, cause):
    with pytest.raises(Unreadable, match=cause):
        read(data)


def test_a_quotation_is_placed_by_sheet_and_row_or_by_slide(tmp_path):
    (tmp_path / "a.xlsm").write_bytes(xlsx(rows(["Rent"]), rows([], ["Cost", "Hosting"])))
    (tmp_path / "b.pptx").write_bytes(pptx(HIDDEN, shape("Cost", "Hosting")))
    texts = [document.text for document in read_documents([tmp_path])[0]]
    assert [place(text, text.index("Hosting")) for text in texts] == ["sheet S2, row 2", "slide 2"]
