from email.message import EmailMessage

import pytest

from runtime.documents import limits
from runtime.documents.errors import OverLimit, Unreadable
from runtime.documents.formats import identify
from runtime.documents.mail import read
from tests.support.sample_files import docx, paragraph

OFFER = "We can’t go below €4,500 a month for the first year of the agreement"
QUOTED = b"We can=E2=80=99t go below =E2=82=AC4,500 a month for the first year of the ag=\nreement"
MAIL = (
    b'Subject: Offer\nFrom: sales@example.com\nContent-Type: text/plain; charset="utf-8"\n'
    b"Content-Transfer-Encoding: quoted-printable\nMIME-Version: 1.0\n\n%b\n" % QUOTED
)
EXPORT = (
    b"Message-ID: <1@example.com>\nSubject: Exported page\nMIME-Version: 1.0\n"
    b'Content-Type: multipart/related; boundary="b1"\n\n--b1\n'
    b"Content-Type: text/html; charset=UTF-8\nContent-Transfer-Encoding: quoted-printable\n\n"
    b'<html><body><p class=3D"a">%b</p></body></html>\n'
    b"--b1\nContent-Type: text/css\n\np { margin: 0 }\n--b1--\n" % QUOTED
).replace(b"\n", b"\r\n")


def letter(body="Body", **attachments):
    message = EmailMessage()
    message.set_content(body)
    for name, data in attachments.items():
        message.add_attachment(data, "application", "octet-stream", filename=name.replace("_", "."))
    return message


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_quoted_printable_mail_gives_its_words(encoding):
    text = f"From: sales@example.com\nSubject: Offer\n\n{OFFER}"
    assert read(MAIL.decode().encode(encoding)) == (text, ())


@pytest.mark.parametrize("ending", [b"\r\n", b"\r", b"\r\r\n", b" \t\n"])
def test_a_soft_line_break_is_joined_however_lines_end(ending):
    assert read(MAIL.replace(b"\n", ending))[0].rstrip().endswith(OFFER)


@pytest.mark.parametrize("name", ["page.doc", "page.MHT", "page.mhtml", ""])
def test_a_wiki_export_or_saved_page_gives_its_words(name):
    assert identify(name, EXPORT) == "mail"
    assert read(EXPORT) == (f"Subject: Exported page\n\n{OFFER}", ())


def test_a_saved_page_is_read_with_its_style_sheets():
    page = EmailMessage()
    links = '<link rel="stylesheet" href="cid:a@b"><link media="print" href="p.css">'
    page.set_content(f"{links}<p>We will <i>not</i> renew<b> ever</b>", subtype="html")
    for address, css in {
        "cid:a@b": "i { text-decoration: line-through } b { display: none }",
        "https://example.com/p.css": "p { display: none }",
    }.items():
        page.add_related(css, subtype="css", headers=[f"Content-Location: {address}"])
    hidden = "1 passage(s) that are hidden or in navigation were left out."
    assert read(bytes(page)) == ("We will ~~not~~ renew", (hidden,))


def test_a_patch_by_mail_and_notes_about_mail_stay_text():
    assert identify("", b"From 1f2e Mon Sep 17 00:00:00 2001\n" + MAIL) == "text"
    assert identify("notes.txt", MAIL) == "text"


def test_headers_are_decoded_and_otherwise_kept_as_written():
    head = "To: a@example.com (Légal); b@\nCc: =?iso-8859-1?q?Fran=E7ais?= <c@example.com>\n"
    head += "Date: Friday\nSubject: =?utf-8?b?4oKs?=\n 5\nReceived: by relay\n\n"
    assert read(head.encode())[0] == (
        "To: a@example.com (Légal); b@\nCc: Français <c@example.com>\nDate: Friday\nSubject: € 5"
    )


@pytest.mark.parametrize(("page", "text"), [("<p>Pay <s>90</s> 30", "Pay ~~90~~ 30"), ("", "Body")])
def test_the_richest_version_with_text_is_read(page, text):
    message = letter()
    message.add_alternative(page, subtype="html")
    assert read(bytes(message)) == (text, ())


def test_a_body_is_read_in_the_encoding_that_its_header_names():
    text, (notice,) = read(b"Content-Type: text/plain; charset=koi8-r\n\n" + "Да".encode("koi8-r"))
    assert text == "Да"
    assert "koi8-r" in notice


def test_a_word_broken_by_flowed_text_is_joined():
    data = b"Content-Type: text/plain; format=flowed; delsp=yes\n\n4,5 \n00 a  \nmonth\n-- \nSales"
    assert read(data)[0] == "4,500 a month\n-- \nSales"


def test_forwarded_messages_and_attachments_are_read_or_named():
    inner = letter("Inner", terms_docx=docx(paragraph("Terms")))
    inner["Subject"] = "First"
    outer = letter(a_csv=b"x,1", b_zip=bytes(99), c_docx=b"PK\x03\x04 cut")
    outer.add_attachment(inner)
    text, notices = read(bytes(outer))
    assert text.split("\n\n") == [
        *("Body", "## Attachment: a.csv", "x,1", "## Forwarded message", "Subject: First"),
        *("Inner", "## Attachment: terms.docx", "Terms"),
    ]
    assert notices == (
        'The attachment "b.zip" was not read: it is not text.',
        'The attachment "c.docx" was not read: it is damaged.',
    )


def test_attachments_are_under_the_limits(monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 500_000)
    with pytest.raises(OverLimit, match="unpacks to"):
        read(bytes(letter(a_docx=docx("", padding_mb=1))))
    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", 100)
    with pytest.raises(OverLimit, match="text of all documents"):
        read(bytes(letter(a_txt=b"x" * 40, b_txt=b"y" * 40)))


def test_a_message_that_is_cut_short_says_so():
    assert "cut short" in read(EXPORT[:-60])[1][-1]


def test_an_encrypted_message_is_refused():
    with pytest.raises(Unreadable, match="is encrypted"):
        read(b"Content-Type: application/pkcs7-mime; name=smime.p7m\n\nMIAG")
