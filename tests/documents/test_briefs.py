import pytest

from runtime.documents.briefs import BriefFile, parse_case, read_brief
from runtime.values.brief import Case
from runtime.values.errors import InputError

BRIEF = '''question = "Should the café move?"
documents = ["notes/a b.md", "../up.pdf"]
constraints = ["Under 5 € — “firm”"]

[[cases]]
name = "Outage"
context = """
Down.
On Friday."""
specifics = "Two hours"
'''


@pytest.fixture
def brief(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "brief.toml").write_bytes(text.encode(encoding))
        return read_brief(tmp_path / "brief.toml")

    return read


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_brief_reads_the_same_however_it_was_saved(brief, tmp_path, encoding, ending):
    assert brief(BRIEF.replace("\n", ending), encoding) == BriefFile(
        "Should the café move?",
        (tmp_path / "notes/a b.md", tmp_path / "../up.pdf"),
        (Case("Outage", "Down.\nOn Friday.", "Two hours"),),
        ("Under 5 € — “firm”",),
    )


def test_one_value_is_a_list_of_one_and_the_question_may_be_left_out(brief, tmp_path):
    assert brief('documents = "a.md"\nconstraints = "Cheap"\ncases = "Peak: a sale"') == BriefFile(
        "", (tmp_path / "a.md",), (Case("Peak", "a sale"),), ("Cheap",)
    )


def test_backslashes_and_the_home_folder_work_in_paths(brief, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    found = brief(r"documents = ['notes\a.md', '~/b.md', '~draft.md']").documents
    assert list(map(str, found)) == [
        f"{tmp_path}/notes/a.md",
        "/home/me/b.md",
        f"{tmp_path}/~draft.md",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("question = “Why?”", "line is: question = “Why?”\nTOML does not take a typographic quote"),
        ('question = "Why?”', "typographic quote"),
        ('question = "Why?”\ndocuments = "a.md"', "typographic quote"),
        (r'documents = ["C:\new\table.md"]', "Windows path, use single quotes"),
        (r'documents = ["notes\table.md"]', "Windows path, use single quotes"),
        (r'documents = ["C:\Users\me.md"]', "Windows path, use single quotes"),
        ('question\u00a0= "Why?"', "has a no-break"),
        ('```toml\nquestion = "Why?"\n```', "``` is a Markdown code fence"),
        ('questoin = "Why?"', 'unknown key "questoin". Did you mean "question"?'),
        ('[[cases]]\nname = "A"\ncontxt = "x"', 'cases[0]: unknown key "contxt". Did you mean'),
        ("question = 3", "question: expected text in quotes, not 3"),
        ("question = Why?", "The line is: question = Why?"),
        ('cases = ["A: x", "a: y"]', 'cases[1]: Two cases are named "a"'),
        ('[[cases]]\nname = " "', "empty name"),
        ('documents = [""]', "documents[0]: the path is empty"),
        pytest.param("#" * 1_000_001, "limit of 1 MB", id="large"),
        pytest.param("a = " + "[" * 5_000 + "]" * 5_000, "limit of 32 levels", id="very deep"),
        pytest.param("a = " + "[" * 33 + "]" * 33, "limit of 32 levels", id="deep"),
        pytest.param("a." * 100_000 + "a = 1", "limit of 32 levels", id="long key"),
        pytest.param("a = {" + '"a" . ' * 100_000 + "a = 1}", "limit of 32 levels", id="inline"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_its_fix(brief, text, message):
    with pytest.raises(InputError) as refusal:
        brief(text)
    assert "brief.toml" in str(refusal.value)
    assert message in str(refusal.value)


def test_escapes_and_odd_characters_inside_text_are_no_mistake(brief):
    text = '# “note”\nquestion = "Plan B:\\nWait\u00a0``` {{ 7*7 }} “x”"'
    assert brief(text).question == "Plan B:\nWait\u00a0``` {{ 7*7 }} “x”"


def test_a_missing_brief_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.toml does not exist"):
        read_brief(tmp_path / "gone.toml")


@pytest.mark.parametrize(
    ("text", "case"),
    [
        (" Outage :  down: for an hour ", Case("Outage", "down: for an hour")),
        ("Peak:sale", Case("Peak", "sale")),
        ("10:30 rush: full", Case("10:30 rush", "full")),
        ("障害：停止する", Case("障害", "停止する")),
        ("Bad\udcff: x", Case("Bad\ufffd", "x")),
    ],
)
def test_a_case_is_a_name_and_a_text(text, case):
    assert parse_case(text) == case


@pytest.mark.parametrize("text", ["no colon", ": text", "Name: ", "see https://example.org"])
def test_a_case_without_both_parts_shows_the_form(text):
    with pytest.raises(InputError, match="NAME: TEXT"):
        parse_case(text)
