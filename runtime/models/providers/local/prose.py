"""Grammars for sentences that add up to a given number of words.

A grammar cannot count, so there is a rule for each number of words written so far. That also
keeps it deterministic, and so cheap to check at every token.
"""

import re
from collections.abc import Iterable, Sequence

from runtime.models.providers.local.gbnf import Rules, literal
from runtime.values.calls import Shape

SENTENCE_WORDS = 28
"""No sentence starts with less room than this, where the word range allows."""

_CLAUSE_WORDS = 10
_QUESTION_WORDS = 22
_QUOTE_WORDS = (6, 30)
_MAX_QUOTES = 200

_FOREIGN = r"\u00c0-\u167f\u1681-\u1fff\u3041-\ud7ff"
"""Letters of other scripts, without Unicode's spaces and quotation marks."""
_ASKING = ("What", "Why", "How", "Which", "Who", "Is", "Are", "Do", "Does", "Can", "Would")

_MARK = "...\u200b"
_SPILL = f'" " [A-Za-z0-9$] [a-z]{{0,9}} "{_MARK}"'
"""A model that is denied a space at the limit runs its words together. So it may start one
more word, which is marked for `mend` to take back."""
_SPILLED = re.compile(rf" \S+{re.escape(_MARK)}")

_BLOCK_END = re.compile(r"^[ \t]*(?:#.*|[-*+>]\s|\d+[.)]\s|\r?$)", re.MULTILINE)
_QUOTATION_MARK = re.compile('["“”„«»]')
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?![a-z\s])")
_CLAUSE_END = re.compile(r"[,;:]\s+")


def has_foreign_letters(text: str) -> bool:
    return any(letter.isalpha() for letter in re.findall(f"[{_FOREIGN}]", text))


def mend(text: str) -> str:
    """End a sentence that met the word limit after its last whole word, with an ellipsis."""
    return _SPILLED.sub("...", text)


def quotations(texts: Iterable[str], longest: int = _QUOTE_WORDS[1]) -> list[str]:
    """Exact stretches of `texts`: whole sentences if any fit, or else clauses, or else runs."""
    blocks = [block for text in texts for block in _BLOCK_END.split(text)]
    sentences = [s.strip() for block in blocks for s in _SENTENCE_END.split(block)]
    whole = [s for s in sentences if not _QUOTATION_MARK.search(s)]
    parts = [part.strip() for s in sentences for part in _QUOTATION_MARK.split(s)]
    clauses = [clause for part in parts for clause in _CLAUSE_END.split(part)]
    start = re.compile(rf"\S+(?:\s+\S+){{0,{longest - 1}}}")
    runs = [match[0] for part in parts if (match := start.match(part))]
    shortest = min(_QUOTE_WORDS[0], max((len(run.split()) for run in runs), default=1))
    for pool in (whole, clauses, runs):
        if found := list(dict.fromkeys(q for q in pool if shortest <= len(q.split()) <= longest)):
            return found[:: len(found) // (_MAX_QUOTES + 1) + 1]
    return []


def turn(rules: Rules, shape: Shape, low: int, high: int) -> str:
    """A Markdown reply of `low` to `high` words: sections, a quotation first, a question last.

    It is built backwards. `rest[n]` is the rule for all that follows a part which ends at word n.
    """
    headings = [f"## {name}" for name in shape.sections] or [""]
    sizes = [len(heading.split()) for heading in headings]
    low += len(shape.sections)  # Enough also for a reader who does not take `##` for a word.
    spare = high - sum(sizes)
    quotes = quotations(shape.quote_from, min(_QUOTE_WORDS[1], max(_QUOTE_WORDS[0], spare // 3)))
    quoted = max((len(quote.split()) for quote in quotes), default=0)
    asked = 3 if shape.ends_with_question else 0
    high = max(high, sum(sizes) + quoted + len(headings) + asked)
    low = min(low, high)
    spare = high - sum(sizes) - quoted - len(headings) - asked

    rest = dict.fromkeys(range(high + 1), "")
    if asked:
        rest = _question(rules, low, high)
        kept = min(_QUESTION_WORDS - asked, spare // (len(headings) + 2))
        high, spare = high - asked - kept, spare - kept
        low = min(low - asked, high)
    share = spare // len(headings)
    settle = max(low, high - SENTENCE_WORDS)
    for index in reversed(range(len(headings))):
        after = len(headings) - 1 - index
        later = sum(sizes[index + 1 :]) + after
        # A section may borrow from those after it to finish a sentence.
        limit = high - later - after * share * 3 // 4
        enough = low - later - after * share
        starts = _sentences(rules, rest, enough, settle - later - after * share, limit)
        if quotes and not index:
            starts = {sizes[0]: _quotation(rules, quotes, starts, sizes[0])}
        head = ("\n\n" if index else "") + (f"{headings[index]}\n\n" if headings[index] else "")
        rest = {n - sizes[index]: f"{literal(head)} {rule}" for n, rule in starts.items()}
    return rest[0]


def phrase(rules: Rules, low: int, high: int, *, capitalized: bool) -> str:
    """One line of `low` to `high` words, which needs no full stop."""
    word, capital = _word(rules), _word(rules, "A-Z")
    settle = max(low, high - SENTENCE_WORDS)
    following = ""
    for count in range(high, 0, -1):
        choices = ["[.?]?"] if count >= low else []
        if count < high:
            choices.append(f"{_gap(count, low, high)} {word} {following}")
        else:
            choices.append(_SPILL)
        if count < settle:
            choices.append(f'[.?] " " {capital} {following}')
        following = rules.add(*choices)
    # What must have several words is no figure, and a model that starts on digits stays on them.
    first = (capital if low > 1 else _word(rules, "A-Z0-9")) if capitalized else word
    start = f'"-"? {first} {following}'
    return rules.add(start) if low else rules.add(start, '""')


def _sentences(
    rules: Rules, rest: dict[int, str], enough: int, settle: int, limit: int
) -> dict[int, str]:
    """For each count so far, a rule for one sentence or more, and then `rest`.

    They may stop once they reach word `enough`, stop at the first full stop from `settle` on,
    and are stopped at `limit`.
    """
    word, capital = _word(rules), _word(rules, "A-Z")
    starts: dict[int, str] = {}
    following = ""
    for count in range(limit, 0, -1):
        choices = [f"[.?] {rest[count]}"] if count >= enough else []
        if count < limit:
            choices.append(f"{_gap(count, enough, limit)} {word} {following}")
            if count < max(enough, settle):
                choices.append(f'[.?] (" " | "\\n\\n") {starts[count]}')
        else:
            choices.append(f"{_SPILL} {rest[count]}")
        following = rules.add(*choices)
        starts[count - 1] = f"{capital} {following}"
    return starts


def _question(rules: Rules, enough: int, limit: int) -> dict[int, str]:
    """For each count so far, a rule for a last paragraph that is a question."""
    word, asking = _word(rules), rules.add(*map(literal, _ASKING))
    starts = {}
    following = rules.add('"?"', f'{_SPILL} "?"')
    for count in range(limit, 2, -1):
        starts[count - 3] = f'"\\n\\n" {asking} " " {word} " " {word} {following}'
        more = f"{_gap(count - 1, enough, limit)} {word} {following}"
        following = rules.add('"?"', more) if count > enough else rules.add(more)
    return starts


def _quotation(rules: Rules, quotes: Sequence[str], rest: dict[int, str], count: int) -> str:
    paragraphs = {f'"{quote}"\n\n': len(quote.split()) for quote in quotes}
    return rules.add(*(f"{literal(text)} {rest[count + n]}" for text, n in paragraphs.items()))


def _gap(count: int, enough: int, limit: int) -> str:
    """What parts two words. Near the limit there is no comma, so the clause ends the sentence."""
    return '" "' if count >= max(enough, limit - _CLAUSE_WORDS) else '[,;]? " "'


def _word(rules: Rules, first: str = "A-Za-z0-9") -> str:
    # Only a number has inner stops: a model that is made to stop would go on through them.
    foreign = _FOREIGN if rules.foreign else ""
    letter = rules.add(f"[-'’/_]? [A-Za-z0-9{foreign}]")
    word = f'[{first}{foreign}] {letter}{{0,23}} ("%" | "++" | [\'’])?'
    figure = '"$"? [0-9] [0-9]{0,11} ([.,] [0-9] [0-9]{0,5}){0,3} [%A-Za-z]{0,2}'
    return rules.add(word, figure) if "0-9" in first else rules.add(word)
