import pytest

from runtime.engine.inputs import read_inputs
from runtime.engine.options import BriefOptions, Options
from runtime.protocols.language.loading import locate
from runtime.values.errors import InputError

QUESTION = "Переносить ли базу данных на новый сервер?"


def test_a_brief_and_a_protocol_that_are_not_unicode_are_read_with_notices(tmp_path):
    brief, protocol = tmp_path / "brief.toml", tmp_path / "mine.toml"
    brief.write_text(f'question = "{QUESTION}"', "cp1251")
    protocol.write_text(f"# Déjà vu\n{locate('judged').read_text('utf-8')}", "cp1252")
    read = read_inputs(protocol, Options(brief=BriefOptions(file=brief))).brief
    assert read.question == QUESTION
    assert [notice.partition(". ")[0] for notice in read.notices] == [
        f"{protocol}: It is not Unicode, and was read as Windows-1252",
        f"{brief}: It is not Unicode, and was read as Windows-1251",
    ]


def test_a_brief_with_damaged_characters_is_refused(tmp_path):
    (brief := tmp_path / "brief.toml").write_bytes('question = "Why?"'.encode("utf-16") + b"x")
    with pytest.raises(InputError, match="cannot be read exactly"):
        read_inputs("judged", Options(brief=BriefOptions(file=brief)))
