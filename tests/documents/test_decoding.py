import codecs

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runtime.documents.decoding import check_not_binary, decode_or_guess, least_size
from runtime.documents.errors import Unreadable

TEXT = "Déjà vu — the café’s “menu” costs 5 €.\n\nZürich, 20 °C, ½ price…\n"
RUSSIAN = "Мы должны решить, переносить ли базу данных на новый сервер до конца этого года.\n" * 4
JAPANESE = "データベースを新しいサーバーに移行するかどうかを、今年中に決める必要があります。\n" * 4
TURKISH = "Taşıma işlemi başarısız oldu, çünkü ağ bağlantısı koptu.\n"
CZECH = (
    '<?xml version="1.0" encoding="windows-1250"?>\n'
    "<note>Těžší rozhodnutí: převod dat začne v pátek.</note>\n"
)
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize("encoding", UNICODE)
def test_every_form_of_unicode_and_line_ending_gives_the_same_text(encoding, ending):
    assert decode_or_guess(TEXT.replace("\n", ending).encode(encoding)) == (TEXT, ())


@pytest.mark.parametrize(
    "text",
    [
        *(TEXT, "Größe und Übermaß", "ação, coração e pão", "¿Qué año? ¡Sí!", "l’été à Noël", "é"),
        *("Il a été élu à Genève.", "Déjà vu", "5 µs × 3", "BMI;Größe\n", "MZ été"),
        '<meta charset="iso-8859-1">“café”',
    ],
)
def test_a_short_western_line_is_read_as_windows_1252(text):
    assert decode_or_guess(text.encode("cp1252")) == (
        text,
        ("It is not Unicode, and was read as Windows-1252. To be sure, save it as UTF-8.",),
    )


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (TURKISH, "Windows-1254"),
        (CZECH, "Windows-1250"),
        (RUSSIAN, "Windows-1251"),
        (RUSSIAN, "koi8-r"),
        (JAPANESE, "cp932"),
    ],
    ids=lambda value: value[:12],
)
def test_another_encoding_is_read_and_named(text, encoding):
    decoded, (notice,) = decode_or_guess(text.encode(encoding))
    assert decoded == text
    assert f"read as {encoding}." in notice


@pytest.mark.parametrize(
    ("last", "encoding"),
    [("café", "utf-8"), ("café", "cp1252"), (RUSSIAN, "cp1251"), (JAPANESE, "shift_jis")],
    ids=lambda value: value[:9],
)
def test_the_first_accent_may_come_after_700_kb(last, encoding):
    text = "plain start\n" * 60_000 + last
    assert decode_or_guess(text.encode(encoding))[0][-400:] == text[-400:]


@pytest.mark.parametrize("text", ["BMW für", "a+AOk-b ~{x~}", "\x1b[31mred\x1b[0m", "\ufffd", ""])
def test_utf8_that_resembles_something_else_is_read_as_it_is(text):
    assert decode_or_guess(text.encode()) == (text, ())


def test_a_header_names_the_encoding_unless_the_bytes_are_unicode():
    assert decode_or_guess("Да".encode("cp1251"), "windows-1251")[0] == "Да"
    assert decode_or_guess("“é”".encode("cp1252"), "iso-8859-1")[0] == "“é”"
    assert decode_or_guess("Да".encode(), "windows-1251") == ("Да", ())
    assert decode_or_guess(TEXT.encode("cp1252"), "no such thing")[0] == TEXT


def test_utf8_with_a_stray_byte_is_reported_as_not_unicode():
    _, notices = decode_or_guess(TEXT.encode() + "naïve".encode("cp1252"))
    assert "not Unicode" in notices[0]


def test_utf16_that_was_cut_short_keeps_its_text_and_says_so():
    text, doubts = decode_or_guess(TEXT.encode("utf-16") + b"x")
    assert text == TEXT + "\ufffd"
    assert "damaged" in doubts[0]


def test_a_stray_zero_byte_is_removed_and_reported():
    text, doubts = decode_or_guess(b"name\0,city\nAnn,Paris\n")
    assert text == "name,city\nAnn,Paris\n"
    assert "zero byte" in doubts[0]


def test_zeros_that_happen_to_line_up_like_utf16_are_reported():
    _, doubts = decode_or_guess("José0001\0,12.5\n".encode() * 40)
    assert "zero byte" in doubts[0]


@pytest.mark.parametrize("data", [b"\x89PNG\r\n\x1a\n" + bytes(40), bytes(range(256)), bytes(99)])
def test_binary_data_is_not_text(data):
    with pytest.raises(Unreadable, match="not text"):
        check_not_binary(data)


@settings(derandomize=True, deadline=None)
@given(st.sampled_from([b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE]), st.binary(max_size=40))
def test_any_bytes_give_wellformed_text_or_a_reason(bom, data):
    try:
        text, _ = decode_or_guess(bom + data)
    except Unreadable:
        return
    assert not {0, ord("\r")} & set(text.encode())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
@pytest.mark.parametrize("text", [TEXT, RUSSIAN, JAPANESE, "a\r\n" * 50])
def test_the_size_floor_never_refuses_text_that_would_fit(text, encoding):
    data = text.encode(encoding)
    assert least_size(data) <= len(decode_or_guess(data)[0].encode())
