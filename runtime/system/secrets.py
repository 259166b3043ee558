"""Finding secrets in text, and removing them and nothing else."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping

from runtime.values.brief import SCRUBBED
from runtime.values.text import STRETCH

Span = tuple[int, int]

_SECRET_NAME = re.compile(
    r"(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL)S?(?:_|$)"
    r"(?!(?:\w+_)?(?:FILE|PATH|DIR|NAME|TYPE|HEADER)$)",
    re.IGNORECASE,
)
# Shorter values, such as "true", and plain words, such as "postgres", stand in ordinary text too.
_SHORTEST_SECRET = 8
_PLAIN_WORD = re.compile(r"[A-Za-z][a-z]{0,11}")

_OVERLAP = 2_000
"""Characters, within which any key shows itself to be one."""

_TOKEN = r"[\w-]{20,}"
_KEYS = {
    "sk-": r"[\w-]{16,}",
    "gh": r"[pousr]_\w{20,}",
    "hf_": r"[A-Za-z0-9]{30,}",
    "npm_": r"[A-Za-z0-9]{36}",
    "xox": r"[a-z]-[\w-]{10,}",
    "AIza": r"[\w-]{35}",
    "eyJ": r"[\w-]{8,}+\.(?:[\w-]{8,}+\.[\w-]{8,}|[\w-]{500,})",
    **dict.fromkeys(("AKIA", "ASIA"), r"[A-Z0-9]{16}\b"),
    **dict.fromkeys(("github_pat_", "glpat-", "gsk_", "xai-", "pypi-AgE"), _TOKEN),
    **dict.fromkeys(("sk_live_", "rk_live_"), _TOKEN),
}
"""How the well-known keys begin, and how they go on."""
_LABELS = (
    *("API_KEY", "api_key", "apiKey", "api-key", "SECRET_KEY", "CLIENT_SECRET", "client_secret"),
    *("SECRET_ACCESS_KEY", "secret_access_key", "API key", "API Key"),
)
_AFTER_LABEL = r"""["']? ?[:=|] ?["']?"""
# Each begins with a literal, which `re` finds far faster than an alternation.
_SHAPES = tuple(
    re.compile(pattern, re.ASCII)
    for pattern in (
        *(rf"({start}(?:(?<!\w{start})|(?<=\\n{start})){rest})" for start, rest in _KEYS.items()),
        *(rf"{label}{_AFTER_LABEL}(?=[\w+/-]*\d)([\w+/-]{{24,}}=*)" for label in _LABELS),
        r"Bearer ([\w.~+/-]{19,}[\w~+/-]=*)",
    )
)
# A page wraps a key at the end of a line, and the lines of a table's cell are joined with a space.
_PIECE = re.compile(r"(?: |\r?\n)(-*\w[\w-]*+)(?![=:(/@]|\.\w)", re.ASCII)
_OPENINGS = tuple(
    re.compile(rf"{opening}(?={_PIECE.pattern})", re.ASCII)
    for opening in (
        *(rf"({start}(?<!\w{start})[\w-]{{0,200}}+)" for start in _KEYS),
        *(rf"{label}{_AFTER_LABEL}([\w-]{{1,200}}+)" for label in _LABELS),
    )
)
_LONGEST_KEY, _SHORTEST_PIECE = 300, 10
_WORDS = re.compile(
    r"[A-Z]?[a-z]{0,15}(?:[A-Z][a-z]{2,15})*\d{0,5}|[A-Z]{1,15}\d{0,5}|\w{0,4}(?:x+|X+|0+)|\w*EXAMPLE"
)
"""One part of a name, or of a placeholder."""

_URL_PASSWORD = re.compile(r"""://[^\s/:@"'\[]*:(?!\d+[?#,;)\]>])([^\s/"`]{1,200})@""")
_PLACEHOLDER = re.compile(
    r"[$%{<\[].*[}>\]]|\$\w+|%(?:\(\w+\))?s|\*+|x+|\.+|redacted"
    r"|(?:your|my|db)?_?(?:pwd|pass|passwd|password|token|secret)",
    re.IGNORECASE,
)

_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
# Between a key's lines may stand a diff's margin, a comment sign or a string's quotes and escapes.
# Before its first may stand headers too. A leading "+" is left, since it may be a patch's.
_BETWEEN = r"(?:(?!-----END)(?>\\[nr]|[\s\S]))"
_BASE64 = r"[A-Za-z0-9/][A-Za-z0-9+/]"
_FIRST_LINE = re.compile(rf"{_BETWEEN}{{0,300}}?(?=[A-Za-z0-9/]{_BASE64}{{58}})({_BASE64}+=*)")
_NEXT_LINE = re.compile(rf"{_BETWEEN}{{0,40}}?({_BASE64}{{59,}}=*)")
_LAST_LINES = re.compile(rf"{_BETWEEN}{{0,160}}?-----END")
_SHORT_LINE = re.compile(rf"\\[nr]|(=?{_BASE64}{{3,}}=*|{_BASE64}{{1,2}}=+)")


def scrub(
    text: str, secrets: Iterable[str] = (), environment: Mapping[str, str] = os.environ
) -> str:
    """Remove `secrets`, the environment's secrets, keys and passwords in URLs.

    Every line keeps its number.
    """
    known = (*secrets, *_named_as_secrets(environment))
    spans = (*_known(text, known), *_shaped(text), *_wrapped(text), *_private_keys(text))
    pieces: list[str] = []
    at = 0
    for start, end in sorted(spans):
        if start > at or not pieces:  # Secrets that touch or overlap get one mark.
            pieces += [text[at:start], SCRUBBED]
        pieces.append("\n" * text.count("\n", max(start, at), end))
        at = max(at, end)
    return "".join([*pieces, text[at:]]) if pieces else text


def _named_as_secrets(variables: Mapping[str, str]) -> Iterator[str]:
    for name in filter(_SECRET_NAME.search, variables):
        value = variables[name].strip()
        is_path = value.startswith("/") and os.path.exists(value)  # noqa: PTH110  Path.exists can raise.
        if not (is_path or _PLAIN_WORD.fullmatch(value)):
            yield value


def _known(text: str, known: Iterable[str]) -> Iterator[Span]:
    for value in {each.strip() for each in known}:
        at = -1
        while len(value) >= _SHORTEST_SECRET and (at := text.find(value, at + 1)) >= 0:
            yield at, at + len(value)


def _matches(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """Sought a window at a time, since no other thread runs during a search."""
    for start in range(0, len(text), STRETCH):
        for found in pattern.finditer(text, start, start + STRETCH + _OVERLAP):
            # The window's end may have cut it short.
            if found.start() < start + STRETCH and (whole := pattern.match(text, found.start())):
                yield whole


def _is_random(text: str) -> bool:
    return not all(map(_WORDS.fullmatch, re.split(r"[-_./]", text)))


def _wrapped(text: str) -> Iterator[Span]:
    """A key in pieces: its opening, and the random-looking words that follow."""
    for found in (found for opening in _OPENINGS for found in _matches(opening, text)):
        joined, end = found[0], found.end()
        while len(joined) < _LONGEST_KEY and (piece := _PIECE.match(text, end)):
            if not _continues(joined, piece[1]):
                break
            joined, end = joined + piece[1], piece.end()
        if end > found.end() and any(_shaped(joined)):
            yield found.start(1), end


def _continues(key: str, piece: str) -> bool:
    if piece.endswith("-"):  # Lines break there first, so it may be as short as a word.
        return True
    if piece.islower() and not key.islower() and any(_shaped(key)):  # A hash after a whole key.
        return False
    return _is_random(piece) and (len(piece) >= _SHORTEST_PIECE or not key.islower())


def _shaped(text: str) -> Iterator[Span]:
    for found in (found for shape in _SHAPES for found in _matches(shape, text)):
        if _is_random(found[1]):
            yield found.span(1)
    for found in _matches(_URL_PASSWORD, text):
        if not _PLACEHOLDER.fullmatch(found[1]):
            yield found.span(1)


def _private_keys(text: str) -> Iterator[Span]:
    """The lines of base64 after a header. Code that only mentions the header has none."""
    for header in _matches(_PRIVATE_KEY, text):
        at, line = 0, _FIRST_LINE.match(text, header.end())
        while line:
            yield line.span(1)
            at, line = line.end(), _NEXT_LINE.match(text, line.end())
        if at and (last := _LAST_LINES.match(text, at)):
            short = _SHORT_LINE.finditer(text, at, last.end())
            yield from (found.span(1) for found in short if found[1] and not found[1].isdigit())
