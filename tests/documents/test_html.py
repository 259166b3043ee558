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
            "10⁶ H₂O ~~not~~ <a> €",
        ),
        ("<math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>", "frac(1, 2)"),
        ("<math><msqrt><mi>y</mi></msqrt><annotation>tex</annotation></math>", "sqrt(y)"),
        ("<title/><script src='a.js'/><p>Kept \ud800", "Kept \ufffd"),
        ("<label>1</label><b style='display:inline-block'>2</b>3", "1 2 3"),
        ("<ol style='list-style:none'><li>4.2 Fees</ol>", "4.2 Fees"),
        ("<ol style='list-style:none;counter-reset:a'><li>Fees</ol>", "1. Fees"),
        ("<noscript><p>Shown without scripts</p></noscript>", "Shown without scripts"),
        ("<ol start=3><li>a<ul><li>b</ul><li>c</ol>d", "3. a\n  - b\n4. c\n\nd"),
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
        pytest.param("<div>" * 500 + "deep", "deep", id="deep"),
        ("<title>Plan</title><p>C:\\new *a* a_b<p>1. one", "Plan\n\nC:\\new *a* a_b\n\n1. one"),
        ("<p>Wrapped\nline <b>bold</b><abbr title=x>ly</abbr>", "Wrapped line boldly"),
        ("<p>a&#1;b\x0cc<table><td>x&#2;<td>y</table>", "a b c\n\n| x | y |\n| --- | --- |"),
        ("<div style='white-space:pre-wrap'>1\n2</div>", "1\n2"),
        ("<b style='display:block'>1</b><b style='display:block'>2</b>", "1\n\n2"),
        ("<p style='display:flex'><b>1</b><b>2</b>", "1 2"),
        ("<del><p>One <b>two</b><p>three</del>", "~~One two~~\n\n~~three~~"),
        ("<s>9</s><s>0</s>30 <code><s>x</s></code>", "~~90~~30 `~~x~~`"),
        (
            "<table><tr><td>a<td>b<tr style='text-decoration:line-through'><td>c<td>d",
            GRID + "| ~~c~~ | ~~d~~ |",
        ),
        ("<s><table><tr><td>a<td>b</table></s>", "| ~~a~~ | ~~b~~ |\n| --- | --- |"),
        ("<table><tfoot><tr><td>c<td>d<tbody><tr><td>a<td>b</table>", GRID + "| c | d |"),
        ("<table><thead><tr><td rowspan=2>a<td>b<tbody><tr><td>c<td>d</table>", GRID + "| c | d |"),
        ("<table><tr><td>a<td>b<tr><td style='vertical-align:super'>c<td>d", GRID + "| c | d |"),
        ("<table><td><table><td>a<td>b</table></table>", GRID.strip()),
        ("<style>@media print{p{display:none}} body{display:none}</style><p>Kept", "Kept"),
        ("<style>p{display:none} @media (min-width:9em){p{display:block}}</style><p>Kept", "Kept"),
        ("A<ul hidden><li><a href=/>Home</a> | <button>Close</button></ul>", "A"),
        (
            "<font face='Wingdings, serif'>\uf0fe</font> 5 <i style='font-family:Symbol'>m</i>g",
            "[x] 5 μg",
        ),
        ("10<i style='position:relative;top:-.5em'>6</i>", "10⁶"),
        ("Fee <input value=900><input type=hidden value=x><textarea>net</textarea>", "Fee 900 net"),
        ("<select><option>No<option selected>Yes</select>", "Yes"),
        ("<input type=radio>No <input type=radio checked value=1>Yes", "[ ] No [x] Yes"),
        ("<ul><li data-checked=true><p>a<li aria-checked=false>b</ul>", "- [x] a\n\n- [ ] b"),
        ("<ol type=I><li>a<li value=9>b<li>c</ol>", "I. a\nIX. b\nX. c"),
        ("<ol reversed style='list-style:lower-alpha'><li>x<li>y</ol>", "b. x\na. y"),
    ],
)
def test_a_page_keeps_its_meaning_and_loses_its_machinery(source, text):
    assert html.to_markdown(source) == (text, ())


def test_images_are_counted_and_their_data_is_left_out():
    text, notices = html.to_markdown("<img src='data:image/png;base64,AAAA' alt=Sales><img alt=''>")
    assert text == "[image: Sales]"
    assert notices == ("1 image(s) or embedded object(s) were not read.",)


def test_a_style_sheet_strikes_raises_and_ticks():
    page = """<style>.c2{text-decoration:line-through}.c3{vertical-align:super}</style>
    <p>The price is <span style="text-decoration:line-through">80</span> 70 euros.
    <p>We will <span class="c2">not </span>renew.<p>It holds 10<span class="c3">6</span> rows.
    <ul><li><div class="checkbox checkbox-on"></div> <span>Backups tested</span>
    <li><div class="checkbox checkbox-off"></div> <span>Failover tested</span></ul>"""
    assert html.to_markdown(page) == (
        "The price is ~~80~~ 70 euros.\n\nWe will ~~not~~ renew.\n\nIt holds 10⁶ rows.\n\n"
        "- [x] Backups tested\n- [ ] Failover tested",
        (),
    )


def test_a_style_sheet_outside_the_page_is_never_loaded(tmp_path):
    sheet = tmp_path / "hide.css"
    sheet.write_text("p{display:none}")
    page = f"<link rel=stylesheet href='{sheet}'><style>@import '{sheet}';</style><p>Kept"
    assert html.to_markdown(page) == ("Kept", ())


@pytest.mark.parametrize(
    ("source", "text", "count"),
    [
        ("We will <span style='display:none'>not </span>renew.", "We will renew.", 1),
        ("<table><tr><td>a<td>b<tr><td style='visibility:hidden'>c<td>d", GRID + "|  | d |", 1),
        ("<table><tr><td>a<td hidden>x<td>b<tr><td>c<td>d", GRID + "| c | d |", 1),
        ("<style>#a{display:inline} b{display:none}</style><b id=a>Kept</b><b>not</b>", "Kept", 1),
        ("A<i hidden>x</i><i style='font-size:0px'>y</i><dialog>z</dialog>", "A", 3),
    ],
)
def test_hidden_text_is_left_out_and_reported_however_short(source, text, count):
    notice = f"{count} passage(s) that are hidden or in navigation were left out."
    assert html.to_markdown(source) == (text, (notice,))


@pytest.mark.parametrize("depth", [1_100, 2_100])
def test_text_nested_too_deeply_is_refused_rather_than_cut(depth):
    with pytest.raises(OverLimit, match="levels"):
        html.to_markdown("Kept" + "<div>" * depth + "Lost")


def test_text_lost_to_an_unclosed_element_is_reported():
    assert "navigation" in html.to_markdown("Kept<nav><p>" + "Lost words. " * 50)[1][0]


def test_a_declared_encoding_counts_only_when_the_page_is_not_utf8():
    page = "<meta charset=koi8-r>Да"
    assert html.read(page.encode("koi8-r"))[0] == html.read(page.encode())[0] == "Да"


@pytest.mark.parametrize("charset", ["iso-8859-1", "nonsense", "hex", "utf-16"])
def test_a_wrong_declaration_falls_back_to_windows_1252(charset):
    assert html.read(f"<meta charset={charset}>“café”".encode("cp1252"))[0] == "“café”"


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
