import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runtime.documents import html
from runtime.documents.errors import OverLimit, Unreadable

GRID = "| a | b |\n| --- | --- |\n"


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("<script>if (a<b) x('</p>')</script><style>p{}</style><p>Kept", "Kept"),
        ("<nav><nav>A</nav>B</nav><div role=navigation><div>C</div>D</div>Kept", "Kept"),
        (
            "<h2>Plan</h2><p>One\n  <b>two</b>, three<br>four<p>Five",
            "## Plan\n\nOne two, three\nfour\n\nFive",
        ),
        (
            "10<sup>6</sup> H<sub>2</sub>O <del>not</del> &lt;a&gt; &euro;",
            "10^(6) H_(2)O ~~not~~ <a> €",
        ),
        ("<math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>", "frac( 1 2)"),
        ("<ol start=3><li>a<ul><li>b</ul><li>c</ol>d", "3. a\n   - b\n4. c\n\nd"),
        ("<pre><code>if x:\n    <b>y</b></code></pre>", "```\nif x:\n    y\n```"),
        (
            "<a href='https://example.org'>far</a> <a href=#x>near</a>",
            "far <https://example.org> near",
        ),
        ("<table><tr><th>a<th>b<tr><td>1|2<td><p>x<p>y</table>", GRID + "| 1\\|2 | x <br> y |"),
        ("<table><tr><td rowspan=2>a<td>b<tr><td>c</table>", GRID + "| a | c |"),
        ("<table><tr><td>a<td rowspan=2>b<tr><td>c<tr><td>d<td>e", GRID + "| c | b |\n| d | e |"),
        ("<table><tr><td>a<td>b<tr><td colspan=2>c</table>", GRID + "| c |  |"),
        ("<table><tr><td><p>Only<p>a frame</table>", "Only\n\na frame"),
        pytest.param("<div>" * 5_000 + "deep", "deep", id="deep"),
    ],
)
def test_a_page_keeps_its_meaning_and_loses_its_machinery(source, text):
    assert html.to_markdown(source) == (text, ())


def test_images_are_counted_and_their_data_is_left_out():
    text, notices = html.to_markdown("<img src='data:image/png;base64,AAAA' alt=Sales><img alt=''>")
    assert text == "[image: Sales]"
    assert notices == ("1 image(s) or embedded object(s) were not read.",)


def test_text_lost_to_an_unclosed_element_is_reported():
    assert "<nav> is never closed" in html.to_markdown("Kept<nav>Lost")[1][0]


def test_a_declared_encoding_counts_only_when_the_page_is_not_utf8():
    page = "<meta charset=koi8-r>Да"
    assert html.read(page.encode("koi8-r")) == html.read(page.encode()) == ("Да", ())


@pytest.mark.parametrize("charset", ["iso-8859-1", "nonsense", "hex", "utf-16"])
def test_a_wrong_declaration_falls_back_to_windows_1252(charset):
    assert html.read(f"<meta charset={charset}>“café”".encode("cp1252")) == ("“café”", ())


def test_a_page_that_only_scripts_would_fill_is_refused():
    with pytest.raises(Unreadable, match="no text outside its scripts"):
        html.read(b"<div id=app></div><script>render()</script>")


def test_merged_cells_cannot_multiply_past_the_limit():
    with pytest.raises(OverLimit):
        html.to_markdown("<table><tr><td rowspan=9999>" + "x" * 100_000 + "<tr>" * 300)


TAGS = ["table", "tr", "td rowspan=2", "td colspan=2", "ol", "li", "pre", "a", "sup", "h1", "p"]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from([f"<{end}{tag}>" for tag in TAGS for end in ("", "/")])))
def test_no_tangle_of_tags_loses_a_word(tags):
    text, _ = html.to_markdown("".join(f"{tag}w{n}w" for n, tag in enumerate(tags)))
    assert all(f"w{n}w" in text for n in range(len(tags)))
