import json

import pytest

from runtime.documents.notebook import read


def notebook(*cells):
    return json.dumps({"cells": cells, "metadata": {"language_info": {"name": "r"}}}).encode()


def code(*outputs, source=""):
    return {"cell_type": "code", "source": source, "outputs": outputs}


def test_a_notebook_gives_its_text_and_a_notice_of_its_plot():
    prose = {"cell_type": "markdown", "source": ["The queue doubles,\n", "every hour."]}
    plot = {"output_type": "display_data", "data": {"image/png": "iVBORw0KGgo" * 999}}
    assert read(notebook(prose, code(plot, source=["plot()"]))) == (
        "The queue doubles,\nevery hour.\n\n```r\nplot()\n```\n\nOutput:\n\n[image]",
        ("1 image(s) were not read.",),
    )


@pytest.mark.parametrize(
    ("output", "text"),
    [
        ({"text": ["10%\r", "100%\r\n", "done\n"]}, "```\n100%\ndone\n```"),
        ({"text": "```\nx"}, "````\n```\nx\n````"),
        ({"data": {"text/plain": ["42"]}}, "```\n42\n```"),
        ({"data": {"text/markdown": "*a*", "text/plain": "<Markdown>"}}, "*a*"),
        ({"data": {"text/html": "<p>Total", "text/plain": "<Styler>"}}, "Total"),
        ({"data": {"application/json": {"é": 1}}}, '```json\n{"é": 1}\n```'),
        (
            {"output_type": "error", "ename": "E", "evalue": "x", "traceback": ["\x1b[0;31mat 1"]},
            "```\nat 1\nE: x\n```",
        ),
    ],
)
def test_outputs_read_as_they_are_shown(output, text):
    assert read(notebook(code(output))) == (f"Output:\n\n{text}", ())


def test_an_output_that_only_a_browser_can_draw_is_reported():
    chart = {"data": {"application/vnd.plotly.v1+json": {}, "text/html": "<script>x</script>"}}
    assert read(notebook(code(chart)))[1] == ("1 interactive output(s) were not read.",)


def test_a_notebook_with_a_merge_conflict_is_read_as_text_and_says_so():
    text, (notice,) = read(b'{"cells": [\n<<<<<<< HEAD')
    assert text.endswith("HEAD")
    assert "plain text" in notice
