import json
import re

import pytest
from markdown_it import MarkdownIt

from runtime.models.testing.scripted import fake_reply
from runtime.protocols.prompts.outputs import markdown
from runtime.protocols.templates.render import render_markdown, render_turn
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


@pytest.mark.parametrize("fill", [render_markdown, render_turn])
@pytest.mark.parametrize("place", ["**Why:** {{ text }}", "*{{ text }}*", "- {{ text }} (a note)"])
def test_a_fence_stays_closed_beside_the_templates_own_words(fill, place):
    for text in (*OPEN, "```\ncode\n```", "See:\n  ```\ncode\n  ```"):
        assert "<h2>Next</h2>" in FORGE.render(fill(f"{place}\n\n## Next", {"text": text})), text


@pytest.mark.parametrize("text", [*OPEN, "```\ncode\n```"])
def test_a_field_does_not_swallow_the_next_without_a_template(text):
    assert "<strong>Next:</strong>" in FORGE.render(markdown({"first": text, "next": "b"}, {}))


def test_code_that_stands_left_of_its_list_item_is_still_its_code():
    text = "- ```py\nif a:\n    b\n```\n\n1. Then:\n   ```\n# c\n   ```\n\nProse."
    written = render_markdown("{{ text | demote(3) }}", {"text": text})
    blocks = [token.content for token in FORGE.parse(written) if token.type == "fence"]
    assert blocks == ["if a:\n    b\n", "# c\n"]


def test_a_turn_keeps_its_tags_for_the_seats_that_read_it():
    assert render_turn("<b> {{ text }}", {"text": LIVE}) == f"<b> {LIVE}"


async def test_no_field_of_a_reply_swallows_another_in_any_file():
    def fenced(value):
        if isinstance(value, dict):
            return {key: fenced(each) for key, each in value.items()}
        prose = isinstance(value, str) and value.count(" ") > 2
        return f"{value} {LIVE}\n\n{OPEN[1]}" if prose else value

    def script(request):
        reply = fake_reply(request)
        return json.dumps(fenced(json.loads(reply))) if request.json_schema else fenced(reply)

    run = await debate("council", script)
    pages = "".join(FORGE.render(run.text(path)) for path in run.files if path.endswith(".md"))
    assert set(re.findall(r"(?s)<pre><code.*?>(.*?)</code>", pages)) == {"code\n"}
    assert "<img" not in pages


async def test_no_markdown_file_of_a_debate_has_live_markup():
    run = await debate("vote", question=f"Is {LIVE} safe?")
    pages = {path: FORGE.render(run.text(path)) for path in run.files if path.endswith(".md")}
    assert "List&lt;String&gt;" in pages["decision.md"]
    assert not any("<img" in page for page in pages.values())
