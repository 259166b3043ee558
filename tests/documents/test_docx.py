import pytest

from runtime.documents.errors import Unreadable
from runtime.documents.office.docx import read
from tests.support.sample_files import docx, paragraph, table


def test_tables_and_footnotes_are_kept():
    body = paragraph("Costs", '<w:r><w:footnoteReference w:id="7"/></w:r>')
    body += table(["Plan", "€"], ["A", "12"])
    note = f'<w:footnote w:id="7">{paragraph("Before tax.")}</w:footnote>'
    assert read(docx(body, footnotes=note)) == (
        "Costs[1]\n\n| Plan | € |\n| --- | --- |\n| A | 12 |\n\n## Notes\n\n1. Before tax.",
        (),
    )


def test_comments_are_kept():
    body = paragraph("Ship it", '<w:r><w:commentReference w:id="1"/></w:r>')
    comment = f'<w:comment w:id="1">{paragraph("Not yet.")}</w:comment>'
    assert "Not yet." in read(docx(body, comments=comment))[0]


def test_code_keeps_its_indentation():
    style = '<w:style w:type="paragraph" w:styleId="C"><w:name w:val="Source Code"/></w:style>'
    body = (paragraph("if x:") + paragraph("    y")).replace(
        "<w:p>", '<w:p><w:pPr><w:pStyle w:val="C"/></w:pPr>'
    )
    assert read(docx(body, styles=style))[0] == "```\nif x:\n    y\n```"


def test_what_is_left_out_is_reported():
    changes = (
        '<w:del w:id="1"><w:r><w:delText>old</w:delText></w:r></w:del>'
        '<w:ins w:id="2"><w:r><w:t>new</w:t></w:r></w:ins><m:oMath></m:oMath>'
    )
    assert read(docx(paragraph("The ", changes), header1=paragraph("Draft, not approved"))) == (
        "The new[equation]",
        (
            "1 equation(s) were not read.",
            "2 tracked change(s) were read as accepted.",
            "Page headers and footers were not read.",
        ),
    )


@pytest.mark.parametrize(("header", "reported"), [("DRAFT", True), ("Page 12 of 130", False)])
def test_a_header_is_reported_unless_it_only_numbers_the_page(header, reported):
    assert bool(read(docx(paragraph("Terms"), header1=paragraph(header)))[1]) == reported


def test_a_document_without_text_is_refused():
    with pytest.raises(Unreadable, match="is empty"):
        read(docx(paragraph(" ")))


def run(text, formatting=""):
    return f'<w:r><w:rPr>{formatting}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def field(code, result="", data=""):
    mark = '<w:r><w:fldChar w:fldCharType="{}">{}</w:fldChar></w:r>'.format
    code = f"<w:r><w:instrText>{code}</w:instrText></w:r>"
    return (
        mark("begin", f"<w:ffData>{data}</w:ffData>")
        + code
        + mark("separate", "")
        + result
        + mark("end", "")
    )


def style(name, content):
    return f'<w:style w:type="paragraph" w:styleId="{name}">{content}</w:style>'


STYLES = (
    style("Gone", "<w:rPr><w:vanish/></w:rPr>")
    + style("Note", '<w:basedOn w:val="Gone"/>')
    + style("Old", "<w:rPr><w:strike/></w:rPr>")
)
CHOICES = '<w:result w:val="1"/><w:listEntry w:val="No"/><w:listEntry w:val="Yes"/>'
BOX = f"<w:txbxContent>{paragraph('Boxed')}</w:txbxContent>"
TWICE = (
    '<w:r><c:AlternateContent xmlns:c="http://schemas.openxmlformats.org/markup-compatibility/2006">'
    f"<c:Choice><w:drawing>{BOX}</w:drawing></c:Choice><c:Fallback><w:pict>{BOX}</w:pict>"
    "</c:Fallback></c:AlternateContent></w:r>"
)


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (run("See ") + f'<w:fldSimple w:instr="REF c4">{run("4.2")}</w:fldSimple>', "See 4.2"),
        (field("DOCPROPERTY Fee", run("900")), "900"),
        (field("FORMDROPDOWN", data=f"<w:ddList>{CHOICES}</w:ddList>"), "Yes"),
        (field("FORMCHECKBOX", data="<w:checkBox><w:checked/></w:checkBox>"), "[x]"),
        (f"<w:sdt><w:sdtContent>{run('Acme')}</w:sdtContent></w:sdt>", "Acme"),
        (run("90", "<w:dstrike/>") + run("30 days"), "~~90~~30 days"),
        (run("90", '<w:rStyle w:val="Old"/>'), "~~90~~"),
        (run("90", '<w:rStyle w:val="Old"/><w:strike w:val="0"/>'), "90"),
        (run("10") + run("6", '<w:vertAlign w:val="superscript"/>'), "10⁶"),
        (run("10") + run("6", '<w:position w:val="6"/>'), "10⁶"),
        (run("5 ") + run("m", '<w:rFonts w:ascii="Symbol"/>') + run("g"), "5 μg"),
        ('<w:r><w:sym w:font="Wingdings" w:char="F0FC"/></w:r>', "✓"),
        ('<w:r><w:sym w:font="Wingdings" w:char="F0FE"/></w:r>', "[x]"),
        (run("1") + '<w:r><w:br w:type="page"/><w:t>2</w:t><w:cr/><w:t>3</w:t></w:r>', "1\n2 3"),
        (run("Text") + TWICE, "Text\n\nBoxed"),
        (f"<w:r><w:drawing><w:anyShape>{BOX}</w:anyShape></w:drawing></w:r>", "Boxed"),
    ],
)
def test_a_paragraph_reads_as_word_shows_it(content, text):
    assert read(docx(f"<w:p>{content}</w:p>", styles=STYLES)) == (text, ())


@pytest.mark.parametrize(
    "hidden",
    [
        run("not ", "<w:vanish/>"),
        run("not ", '<w:rStyle w:val="Note"/>'),
        '<w:pPr><w:pStyle w:val="Note"/></w:pPr>' + run("not "),
    ],
)
def test_hidden_text_is_left_out_and_reported(hidden):
    body = "<w:p>" + hidden + run("allowed", '<w:vanish w:val="0"/>') + "</w:p>"
    assert read(docx(body, styles=STYLES)) == ("allowed", ("1 hidden passage(s) were left out.",))


def test_merged_and_skipped_cells_keep_their_columns():
    def cell(text, properties=""):
        return f"<w:tc><w:tcPr>{properties}</w:tcPr>{paragraph(text)}</w:tc>"

    rows = [
        cell("a", '<w:vMerge w:val="restart"/>') + cell("b"),
        cell("", "<w:vMerge/>") + cell("c"),
        '<w:trPr><w:gridBefore w:val="1"/></w:trPr>' + cell("d"),
    ]
    body = "<w:tbl>" + "".join(f"<w:tr>{row}</w:tr>" for row in rows) + "</w:tbl>"
    assert read(docx(body))[0] == "| a | b |\n| --- | --- |\n| a | c |\n|  | d |"


def test_clauses_have_the_numbers_that_word_shows():
    levels = "".join(
        f'<w:lvl w:ilvl="{at}"><w:start w:val="{start}"/><w:numFmt w:val="{kind}"/>'
        f'<w:lvlText w:val="{text}"/></w:lvl>'
        for at, (start, kind, text) in enumerate(
            [
                (4, "decimal", "%1."),
                (1, "decimal", "%1.%2"),
                (1, "lowerRoman", "(%3)"),
                (1, "none", ""),
            ]
        )
    )
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride>'
    numbering = f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>' + "".join(
        f'<w:num w:numId="{name}"><w:abstractNumId w:val="0"/>{override}</w:num>'
        for name, override in [(1, ""), (2, restart)]
    )

    def listed(name, depth):
        return f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{name}"/></w:numPr>'

    styled = '<w:pStyle w:val="Clause"/>'
    clauses = [listed(1, 0), styled, "", styled, listed(1, 2), listed(1, 0), styled, listed(2, 0)]
    clauses.append(listed(1, 3))  # A level that shows no number.
    body = "".join(f"<w:p><w:pPr>{clause}</w:pPr>{run('x')}</w:p>" for clause in clauses)
    styles = style("Clause", f"<w:pPr>{listed(1, 1)}</w:pPr>")
    text, notices = read(docx(body, numbering=numbering, styles=styles))
    assert text.replace("\n\n", ", ") == "4. x, 4.1 x, x, 4.2 x, (i) x, 5. x, 5.1 x, 1. x, x"
    assert not notices
