import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runtime.text.words import (
    count_sentences,
    count_words,
    ends_with_question,
    excerpt,
    find_phrases,
    missing_sections,
    shorten,
    slug,
)
from runtime.values.text import estimate_tokens

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
any_text = st.text(st.characters(exclude_categories=()))


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("", 0),
        ("## The claim\n\n- well-known — it's 3.5x\n\n---\n| * |", 5),
        ("Привет, мир", 2),
        ("한국어는 띄어쓰기를 합니다", 3),
        ("यह एक वाक्य है", 4),
        ("是", 1),
    ],
)
def test_a_word_holds_a_letter_or_a_digit(text, count):
    assert count_words(text) == count


def test_a_long_document_is_counted_exactly():
    assert count_words("a long-ish word — " * 100_001) == 300_003


@pytest.mark.parametrize(
    ("text", "low", "high"),
    [
        ("我们应该把数据库迁移到新的集群。", 7, 11),
        ("私たちはデータベースを新しいクラスタに移行するべきです。", 9, 14),
        ("เราควรย้ายฐานข้อมูลไปยังคลัสเตอร์ใหม่", 6, 10),
        ("使用PostgreSQL还是MySQL", 4, 5),
    ],
)
def test_scripts_without_spaces_are_counted_by_length(text, low, high):
    assert low <= count_words(text) <= high


@pytest.mark.parametrize(
    "text",
    [
        "Why?",
        "**So why?**\n\n",
        'You ask "why?"',
        "« Pourquoi ? »",
        "Really?!",
        "「为什么？」",
        "لماذا؟",
        "Γιατί;",
        "Γιατί\u037e",
        "なぜですか。",
    ],
)
def test_a_question_ends_in_any_script_and_behind_closing_marks(text):
    assert ends_with_question(text)


@pytest.mark.parametrize("text", ["", "Why? Because.", "return x;", "Stop!", "Why?\n\nThanks"])
def test_other_endings_are_not_questions(text):
    assert not ends_with_question(text)


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("...", 0),
        ("No full stop", 1),
        ("One. Two! Three?", 3),
        ("Dr. Lee, e.g. in Fig. 3, saw 2.5 ms in main.py vs. Go.", 1),
        ("It takes 5 ms. That is slow.", 2),
        ("Choose option A. It is cheaper.", 2),
        ("The answer is no. We tried.", 2),
        ("It is slow. pip is slower.", 2),
        ('He said "stop." Then he left.', 2),
        ('"Why?" she asked... and left.', 1),
        ("Run `a. B` on logs, traces, etc. and wait.", 1),
        ("1. First point\n2. Second point", 2),
        ("这是一句。这是另一句！", 2),
    ],
)
def test_only_the_end_of_a_sentence_counts(text, count):
    assert count_sentences(text) == count


@pytest.mark.parametrize(
    "text",
    [
        "# Key risks\nSome.",
        "###### KEY RISKS ##\r\nSome.",
        "## 2. Key risks\nSome.",
        "## **II. Key Risks**\nSome.",
        "## Key risks (three)\nSome.",
        "## Key risks: lock-in",
        "## Key risks\n### Cost\nSome.",
        "## Key risks\n**Cost**\nSome.",
        "## Key risks\n```\ncode\n```",
        "**Key risks**\nSome.",
        "**Key risks:** some.",
        "1. __Key risks__: some.",
        "Key risks: some.",
    ],
)
def test_a_section_is_found_however_its_heading_is_written(text):
    assert missing_sections(text, ["Key risks"]) == []


@pytest.mark.parametrize(
    "text",
    [
        "The key risks are few.",
        "**Key risks** are few.",
        "## Key risks",
        "## Key risks\n\n---\n## Other\nSome.",
        "## Key risks\n### Cost\n## Other\nSome.",
        "**Key risks:**\n**Plan:** some.",
        "## No key risks\nSome.",
        "```\n## Key risks\nSome.\n```",
    ],
)
def test_a_section_that_is_absent_or_empty_is_missing(text):
    assert "Key risks" in missing_sections(text, ["Key risks", "Plan"])


def test_phrases_are_whole_words_in_any_case():
    text = "On the *other*\nHAND, it depends. Maybelline isn’t sure."
    phrases = ["on the other hand", "maybe", "it depend", "isn't sure", ""]
    assert find_phrases(text, phrases) == ["on the other hand", "isn't sure"]
    assert find_phrases("但另一方面也对", ["另一方面"]) == ["另一方面"]


@pytest.mark.parametrize("text", ['You say "it depends".', "> It depends.\n\nNo.", "`it depends`"])
def test_a_quoted_phrase_is_not_the_authors(text):
    assert find_phrases(text, ["it depends"]) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Shouldn't we use Café 2.0?", "shouldnt-we-use-cafe-2-0"),
        ("../../etc/passwd", "etc-passwd"),
        ("要不要迁移？", "要不要迁移"),
        ("क्या करें?", "क्या-करें"),
        ("🎉 ??? \ud800", "debate"),
        ("word " * 9 + "unfinished", "-".join(["word"] * 9)),
    ],
)
def test_a_slug_stays_readable(text, expected):
    assert slug(text) == expected


@seeded
@given(any_text, st.integers(1, 80))
def test_any_text_gives_a_safe_slug(text, limit):
    name = slug(text, limit)
    assert 0 < len(name.encode()) <= limit
    assert name.isprintable()
    assert name == name.strip("-")
    assert re.fullmatch(r"(?:[a-z0-9-]|[^\x00-\x7f\s])+", name)


def test_an_excerpt_keeps_both_ends_and_says_how_much_is_missing():
    text = " ".join(f"w{n}" for n in range(2000))
    head, mark, tail = excerpt(text, 100).split("\n\n")
    assert text.startswith(head + " ")
    assert text.endswith(" " + tail)
    assert f"{len(text) - len(head) - len(tail):,} characters left out" in mark
    assert excerpt(text, estimate_tokens(text)) == text
    assert "left out" in excerpt(text, 0)


@seeded
@given(st.text(min_size=1, max_size=20), st.integers(20, 300))
def test_an_excerpt_fits_in_any_script(piece, tokens):
    assert estimate_tokens(excerpt(piece * 200, tokens)) <= tokens


@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        (11, "One two three. Four five, six seven eight nine ten eleven."),
        (5, "One two three. …"),
        (8, "One two three. Four five, six seven eight…"),
        (2, "One two…"),
    ],
)
def test_shortening_prefers_the_end_of_a_sentence(limit, expected):
    assert shorten("One two three. Four five, six seven eight nine ten eleven.", limit) == expected


@seeded
@given(any_text, st.integers(0, 5))
def test_shortened_text_is_within_its_limit(text, limit):
    assert count_words(shorten(text, limit)) <= limit
