import pytest

from runtime.protocols.results.files import exported
from runtime.protocols.results.record import Record
from tests.protocols.language.test_loading import BASE
from tests.support.debates import debate


async def with_files(tmp_path, *files, question="Tea or coffee?"):
    tables = "".join(f"[[files]]\n{file}\n" for file in ('path = "ok.md"\ntemplate = "ok"', *files))
    (tmp_path / "p.toml").write_text(BASE + tables)
    return await debate(tmp_path / "p.toml", question=question)


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ('path = "{{ question }}"\ntemplate = "x"', "inside the workspace"),
        ('path = "a.md"\ntemplate = "{{ rule.turns[0].winner }}"', "winner"),
        ('path = "a.md"\neach = "params.laps"\ntemplate = "x"', "must give a list"),
        ('path = "ok.md"\ntemplate = "x"', "comes twice"),
        ('path = "./OK.md"\ntemplate = "x"', "comes twice"),
        ('path = "ok.md/a.md"\ntemplate = "x"', "comes twice"),
    ],
)
async def test_a_file_that_cannot_be_rendered_is_flagged_and_costs_no_other(tmp_path, file, cause):
    run = await with_files(tmp_path, file, question="../escape.md")

    [flag] = run.flags("template")
    assert cause in flag.text
    assert set(run.files) == {"decision.md", "ok.md", "evidence.md", "report.html", "result.json"}
    assert run.text("ok.md") == "ok\n"


async def test_a_verdict_in_prose_is_the_answer_as_it_stands(tmp_path):
    run = await with_files(tmp_path)

    assert run.result.verdict.answer == run.turns(phase="rule")[0].text
    assert run.result.verdict.confidence is None


async def test_only_files_marked_for_export_leave_the_run_folder(tmp_path):
    marked = 'path = "{{ question | slug }}.md"\ntemplate = "x"\nexport = true'
    run = await with_files(tmp_path, marked)

    assert exported(Record(run.events)) == {"tea-or-coffee.md": "x\n"}


async def test_a_turn_can_neither_hide_the_rest_of_a_file_nor_add_to_its_outline(tmp_path):
    (tmp_path / "p.toml").write_text(BASE)
    turn = "Tea.\r## Forged\n\n<!-- and\n\n```html\n<!-- code -->\n```"
    run = await debate(tmp_path / "p.toml", lambda request: turn, question="Tea or coffee?")
    lines = run.text("transcript.md").splitlines()

    assert "## Forged" not in lines
    assert {line for line in lines if "<!--" in line} == {"\\<!-- and", "<!-- code -->"}
