import pytest

from runtime.documents.docx import read
from runtime.documents.errors import Unreadable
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
        "The new",
        (
            "1 equation(s) were not read.",
            "2 tracked change(s) were read as accepted.",
            "Page headers and footers were not read.",
        ),
    )


def test_a_document_without_text_is_refused():
    with pytest.raises(Unreadable, match="is empty"):
        read(docx(paragraph(" ")))
