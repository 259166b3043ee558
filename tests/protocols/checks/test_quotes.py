import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runtime.protocols.checks.quotes import Sources, find_quotes
from runtime.values.text import LONG, Text

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
CLAIM = "the cache never helps"


def locate(quote, text):
    return Sources().locate(quote, Text(text))


@pytest.mark.parametrize(
    "marks", ['""', "“”", "„“", "„”", "””", "''", "‘’", "‚‘", "«»", "»«", "‹›", "「」", "『』"]
)
def test_quotations_are_found_in_any_marks(marks):
    assert find_quotes(f"You say {marks[0]}{CLAIM}{marks[1]}, wrongly.") == [CLAIM]


@pytest.mark.parametrize(
    ("text", "quotes"),
    [
        ('A "quick win" for the so-called "Big Data Team".', []),
        ("It's the users' data, and in the '90s we didn't keep the admins' keys.", []),
        ('A 5" disk is not much like a 3" disk.', []),
        (f'`"{CLAIM}"` and\n```\n"{CLAIM}"\n> {CLAIM}\n```', []),
        (f'An "open mark.\n\nThen "{CLAIM}".', [CLAIM]),
        (f'"{CLAIM}" and "{CLAIM}"', [CLAIM]),
        (f"« {CLAIM} »", [CLAIM]),
        ("'it doesn't hold the users' data at all'", ["it doesn't hold the users' data at all"]),
        ("'10 nodes are not enough' you say", ["10 nodes are not enough"]),
        (f"\"he said '{CLAIM}' twice\"", [f"he said '{CLAIM}' twice"]),
        ('"call `f("x")` on every row"', ['call `f("x")` on every row']),
        ("你说“缓存从来没有任何帮助”是错的", ["缓存从来没有任何帮助"]),
        ("> the cache\n> never helps\n> — purist\n\nWrong.", [CLAIM]),
        (f'> **Purist:** "{CLAIM}"', [CLAIM]),
        (f'> **The maximalist, in round one:** "{CLAIM}"', [CLAIM]),
        (f'> {CLAIM} a "hot" key', [f'{CLAIM} a "hot" key']),
        (f"> [!NOTE]\n> {CLAIM}", []),
    ],
)
def test_only_real_quotations_are_found(text, quotes):
    assert find_quotes(text) == quotes


SOURCE = """# Findings

The team’s “fast path” is **not** safe — it drops 15 of 1,000 writes.
Latency fell by 5.5 ms, from -5 to 50, in the non-blocking
    build. The migra-
tion can't run on Fridays, and the tool is notable for its ﬁxes.
Rollback does not, in any of our trials, lose data. Use 5–10 nodes.
The plan, which we did not expect, works well. Retries are unsafe here.
> Quoted text runs
> over two lines.
"""


@pytest.mark.parametrize(
    ("quote", "line"),
    [
        ("The team's 'fast path' is not safe", 3),
        ("the team’s fast path is *not* safe--it drops", 3),
        ("It drops 15 of 1,000 writes!", 3),
        ("[I]t drops 15 of 1,000 writes,", 3),
        ("is not safe ... 1,000 writes", 3),
        ("…Latency fell […] from −5 to 50…", 4),
        ("in the non‑blocking build", 4),
        ("The migration can’t run", 5),
        ("notable for its fixes", 6),
        ("Use 5-10 nodes", 7),
        ("The plan . . . works well", 8),
        ("Quoted text runs over two lines", 9),
    ],
)
def test_a_quote_verifies_despite_typography(quote, line):
    assert locate(quote, SOURCE) == f"line {line}"


@pytest.mark.parametrize(
    "quote",
    [
        "",
        '"..."',
        "an invented claim about safety",
        "fast path is safe",
        "fast path is ... safe",
        "... safe — it drops 15",
        "Rollback does ... lose data",
        "Use 5 ... nodes",
        "lose data. Use 5",
        "Use 510 nodes",
        "it drops 5 of 1,000 writes",
        "5 of 1,000 writes",
        "it drops 15 of 1",
        "it drops 1 5 of 1,000",
        "Latency fell by 5",
        "Latency fell by 55 ms",
        "5 ms, from -5",
        "from 5 to 50",
        "5 to 50, in the",
        "from -5 to 5",
        "from -5 to -50",
        "blocking build. The migration",
        "The migration can",
        "the tool is not able",
        "the tool is not",
        "safe here",
        "its fixes. Rollback does",
        "works well ... The plan",
    ],
)
def test_a_quote_with_another_meaning_does_not_verify(quote):
    assert locate(quote, SOURCE) is None


def test_a_later_faithful_occurrence_is_found_after_a_near_miss():
    assert locate("5 nodes are enough", "15 nodes are enough.\n5 nodes are enough.") == "line 2"


def test_pages_are_cited_and_a_quote_may_cross_them():
    text = "[page 1]\nIntro.\n[page 3]\nThe cache never\n[page 4]\nhelps at all."
    assert locate(CLAIM, text) == "page 3"
    assert locate("at all", text) == "page 4"


def test_scripts_without_spaces_verify_across_line_breaks_but_keep_their_negations():
    assert locate("缓存不能提高性能", "我们认为缓存不能\n提高性能的上限") == "line 1"
    assert locate("能提高性能", "我们认为缓存不能提高性能") is None


def test_composed_and_decomposed_accents_are_the_same():
    assert locate("le café est fermé", "Le cafe\u0301 est ferme\u0301.") == "line 1"


def test_one_run_keeps_its_sources_apart():
    sources = Sources()
    texts = [Text(CLAIM), Text("nothing"), Text("\n" + CLAIM)] * 2
    assert [sources.locate(CLAIM, text) for text in texts] == ["line 1", None, "line 2"] * 2


prose = st.lists(st.text("abcéßж", min_size=1, max_size=9), min_size=4, max_size=90)


@seeded
@given(prose, prose, st.randoms(use_true_random=False))
def test_any_run_of_words_verifies_however_it_is_set(before, quoted, random):
    def typeset(words):
        styles, gaps = ["{}", "**{}**", "“{}”", "`{}`"], [" ", "\n", "\xa0", " — ", "  "]
        return "".join(random.choice(styles).format(w) + random.choice(gaps) for w in words)

    text = typeset(before) + "\nstart " + typeset(quoted)
    line = text[: text.index("start")].count("\n") + 1
    assert locate("Start " + typeset(quoted), text) == f"line {line}"


numbers = st.from_regex(r"-?[15]{1,2}(\.[05])?0?", fullmatch=True)


@seeded
@given(numbers, numbers, st.sampled_from(["it costs {} a day", "{} a day", "it costs {}"]))
def test_a_quote_verifies_only_with_the_same_number(written, quoted, form):
    found = locate(form.format(quoted), f"So it costs {written} a day.")
    assert (found is not None) == (written == quoted)


@seeded
@given(
    prose, prose, st.sampled_from(["not", "**never**", "no"]), st.sampled_from(["", "...", "[…]"])
)
def test_a_dropped_negation_never_verifies(before, after, negation, mark):
    text = " ".join(["start", *before, negation, *after, "end"])
    assert locate(text.replace(negation, mark), text) is None


@seeded
@given(st.text("ab 5\n\"'“”>`.-*…[]\ud800ßİ\u0301"), st.text("ab 5\n\"'>`.-*…ßİ\u0301"))
def test_no_text_breaks_the_check(turn, source):
    for quote in [turn, *find_quotes(turn)]:
        place = locate(quote, source)
        assert place is None or 1 <= int(place.removeprefix("line ")) <= source.count("\n") + 1


def test_a_quotation_is_found_where_it_spans_two_searches_of_a_long_text():
    text = f"[page 2]\n{'y' * (LONG - 6)}\n\nThe [cache](a.md) never\n\nhelps."
    assert locate(CLAIM, text) == "page 2"
