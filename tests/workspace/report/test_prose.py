import pytest

from runtime.workspace.report.prose import to_html


def test_what_models_mostly_write_is_rendered_with_headings_below_those_of_the_page():
    html = to_html(
        '## Position\n\nThe **queue** is *fine*, and `job_id` says "so" (p < 0.05).\n\n'
        "- **Cost:** low\n  - Risk & reward\n\nThen:\n\n1. First\n2. Second\n\n> Quoted words"
    )
    assert html == (
        "<h4>Position</h4>\n<p>The <strong>queue</strong> is <em>fine</em>, and "
        "<code>job_id</code> says &quot;so&quot; (p &lt; 0.05).</p>\n"
        "<ul>\n<li><strong>Cost:</strong> low\n<ul>\n<li>Risk &amp; reward</li>\n</ul>\n"
        "</li>\n</ul>\n"
        "<p>Then:</p>\n<ol>\n<li>First</li>\n<li>Second</li>\n</ol>\n"
        "<blockquote>\n<p>Quoted words</p>\n</blockquote>\n"
    )


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script>",
        "<img src=x onerror=alert(1)>",
        "![chart](https://example.test/chart.png)",
        "[here](javascript:alert(1))",
        "[here](JaVaScRiPt&#58;alert(1))",
        "[here](data:text/html,x)",
        "[here](file:///etc/hosts)",
        "[here](//example.test)",
        "<javascript:alert(1)>",
        "[note]: https://example.test",
    ],
)
def test_markup_images_and_other_schemes_stay_text(text):
    html = to_html(text)
    assert html.count("<") == 2
    assert html.startswith(f"<p>{text[:5].replace('<', '&lt;')}")


def test_only_a_link_to_the_web_can_be_followed():
    assert 'href="https://example.test/a"' in to_html("[a](https://example.test/a)")
    assert to_html("[a](round1/a.md)") == '<p><a title="round1/a.md">a</a></p>\n'


def test_a_table_is_aligned_without_a_style_attribute():
    html = to_html("| a |\n|--:|\n| 1 |")
    assert '<td class="right">1</td>' in html
    assert "style" not in html
