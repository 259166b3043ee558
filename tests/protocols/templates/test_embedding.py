import pytest
from markdown_it import MarkdownIt

from runtime.protocols.templates.render import render_markdown
from tests.support.debates import debate

FORGE = MarkdownIt("commonmark").enable("table")
LIVE = "<img src=x onerror=y> ![](https://a.example/b.png) List<String>"
OPEN = ["```\ncode", "- ```py\ncode\n```", "1. Do:\n   ```\ncode\n   ```", "- ~~~\ncode", "~~~ a"]


@pytest.mark.parametrize("value", ["text", "text | demote(3)", "text | oneline"])
@pytest.mark.parametrize(
    "before",
    ["", "`a\n\n", "\\`", "# ", "> - ", "| a | b |\n|-|-|\n| ` | ", "- ```\n", "<div>\n"],
)
def test_tags_and_images_show_as_they_were_written(value, before):
    html = FORGE.render(render_markdown(f"{{{{ {value} }}}}", {"text": f"{before}{LIVE} `"}))
    assert "<img" not in html
    assert "![](https://a.example/b.png) List&lt;String&gt;" in html


@pytest.mark.parametrize(
    "text",
    [
        f"`{LIVE}` and ``a ` {LIVE}``",
        f"- a\n  ```\n  {LIVE}\n  ```",
        f"a\n\n    {LIVE}",
        "a < b, <5%, \\<b>, <https://a.example> and [a](https://a.example)",
    ],
)
def test_code_and_plain_text_are_left_alone(text):
    assert render_markdown("{{ text }}", {"text": text}) == text


def test_a_template_keeps_its_own_markup():
    written = render_markdown("<br>![a](a.png) `{{ x }}` {{ x }}", {"x": "<b>"})
    assert written == "<br>![a](a.png) `<b>` \\<b>"


@pytest.mark.parametrize("value", ["text", "text | demote(3)", "text | oneline"])
@pytest.mark.parametrize("text", OPEN)
def test_an_open_fence_does_not_swallow_what_follows(value, text):
    written = render_markdown(f"{{{{ {value} }}}}\n\n## Next", {"text": text})
    assert "<h2>Next</h2>" in FORGE.render(written)


async def test_no_markdown_file_of_a_debate_has_live_markup():
    run = await debate("vote", question=f"Is {LIVE} safe?")
    pages = {path: FORGE.render(run.text(path)) for path in run.files if path.endswith(".md")}
    assert "List&lt;String&gt;" in pages["decision.md"]
    assert not any("<img" in page for page in pages.values())
