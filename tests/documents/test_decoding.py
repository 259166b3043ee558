import codecs

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runtime.documents.decoding import decode, decode_or_guess, least_size
from runtime.documents.errors import Unreadable

TEXT = "Déjà vu — the café’s “menu” costs 5 €.\n\nZürich, 20 °C, ½ price…\n"
RUSSIAN = "Мы должны решить, переносить ли базу данных на новый сервер до конца этого года.\n" * 4
JAPANESE = "データベースを新しいサーバーに移行するかどうかを、今年中に決める必要があります。\n" * 4


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_every_common_encoding_and_line_ending_gives_the_same_text(encoding, ending):
    assert decode_or_guess(TEXT.replace("\n", ending).encode(encoding)) == (TEXT, ())


@pytest.mark.parametrize(
    "text", ["Größe und Übermaß", "ação, coração e pão", "¿Qué año? ¡Sí!", "l’été à Noël", "é"]
)
def test_western_languages_in_windows_1252_are_not_guessed_at(text):
    assert decode(text.encode("cp1252")) == text


@pytest.mark.parametrize(("text", "encoding"), [(RUSSIAN, "cp1251"), (JAPANESE, "shift_jis")])
def test_another_encoding_is_guessed_and_the_guess_is_reported(text, encoding):
    text = "plain start\n" * 10_000 + text
    decoded, (doubt,) = decode_or_guess(text.encode(encoding))
    assert decoded == text
    assert "guessed" in doubt


def test_a_file_that_must_be_exact_is_refused_rather_than_guessed():
    with pytest.raises(Unreadable, match="Save it as UTF-8"):
        decode(RUSSIAN.encode("cp1251"))


def test_one_stray_byte_does_not_garble_the_rest_of_a_utf8_file():
    text, doubts = decode_or_guess(TEXT.encode() + "naïve".encode("cp1252"))
    assert text == TEXT + "naïve"
    assert doubts


def test_utf16_that_was_cut_short_keeps_its_text_and_says_so():
    text, doubts = decode_or_guess(TEXT.encode("utf-16") + b"x")
    assert text == TEXT + "\ufffd"
    assert "damaged" in doubts[0]


def test_a_stray_zero_byte_is_removed_and_reported():
    text, doubts = decode_or_guess(b"name\0,city\nAnn,Paris\n")
    assert text == "name,city\nAnn,Paris\n"
    assert "zero byte" in doubts[0]


@pytest.mark.parametrize("data", [b"\x89PNG\r\n\x1a\n" + bytes(40), bytes(range(256)), bytes(99)])
def test_binary_data_is_not_text(data):
    with pytest.raises(Unreadable, match="not text"):
        decode_or_guess(data)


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
    assert least_size(data) <= len(decode(data).encode())
