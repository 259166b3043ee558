"""What a turn quotes, and whose words it says they are.

Quotation marks also voice an objection, imagine a question or hold a phrase at arm's length.
Such words are in no source, and their author never said that they were. The cues are English.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import PurePosixPath
from textwrap import dedent
from typing import NamedTuple

from runtime.protocols.checks.quotes import MIN_WORDS, NEGATIONS
from runtime.text.markdown import fences, inline_code, mask_code
from runtime.text.quotation_marks import MARKS, Span, quoted_spans, unwrap
from runtime.text.words import count_words

MATERIAL, ANY_SEAT, ANYONE = "(material)", "(seat)", "(anyone)"
"""Whom a turn may name as a source, besides one seat or one document."""

_MATERIAL_NOUNS = (
    "notes?|documents?|docs|documentation|brief|PEP|RFC|spec|specification|standard|study|report|"
    "research|survey|contract|lease|agreement|policy|statute|README|postmortem|article|manual"
)
_OTHER_NOUNS = "paper|memo|text|source|authors?|file|comment|docstring|log|output|case|question"
_VERBS = (
    r"(?:say|tell|write|read|warn|list|record|report|claim|admit|assert|insist|call|answer|accept|"
    r"add|explain|confirm|recommend|mention|maintain|contend|grant|allow|put|find"
    r")(?:s|ed)?|(?:state|note|argue|concede|promise|describe|agree|acknowledge|conclude|propose|"
    r"declare|observe|require|define|hope|quote|cite|estimate|assume|guarantee|provide|prove)[sd]?|"
    r"said|told|wrote|written|admitted|found|repl(?:y|ies|ied)|specif(?:y|ies|ied)|points? out|"
    r"words|wording|sentence|statement|assertion|admission|concession|warning"
)
_REPORTS = re.compile(rf"\b(?:{_VERBS})\b", re.I)
_REPORTS_NEXT = re.compile(rf"\band (?:{_VERBS})(?: that)?\Z", re.I)
_ACCORDING = re.compile(r"(?:\baccording to|\bper|\bquot\w+|\A\W*(?:from|in)) (?:the )?\Z", re.I)
_CLAUSE_BEGINS = re.compile(
    r"(?:\A|[^\w\s]|\b(?:and|but|yet|so|that|when|where|what|as|because|since|though|while|then|"
    r"now|here|earlier|later|first|paper|opening|rebuttal|defen[cs]e|round \w+))\s*\Z",
    re.I,
)
_LABEL = re.compile(r"\W*(?:the )?", re.I)
_NO_REPORT = re.compile(r"\b(?:nowhere|nothing|suppose|imagine)\b|\A\W*if\b", re.I)
_NOT_THE_SPEAKER = re.compile(
    r"\b(?:if|would|will|could|might|(?<!according )to|for|against|adopt) (?:the )?\Z", re.I
)
_GLOSSING = "effectively|essentially|basically|in effect|amounts? to|boils? down|really|so-called"
_GLOSS = re.compile(rf"\b(?:{_GLOSSING})\b", re.I)
_IMAGINED = re.compile(
    rf"\b(?:would|will|could|might|may|should|must|suppose|imagine|if|means?|like|{_GLOSSING})\b"
    r"|['’](?:d|ll)\b",
    re.I,
)
_INFINITIVE = re.compile(r"\bto(?: (?:say|tell|ask)\b|\s*\Z)")
_WRITING = re.compile(
    r"\s*(?:own |first |central |main )?(?:.*\b(?:paper|opening|case|plan|proposal|argument|"
    r"rebuttal|defen[cs]e|challenge|answer|reply|turn|note|table|summary|source)\b.*)?"
)
_TURNS_AWAY = re.compile(
    r"\b(?:but|yet|rather|instead|while|whereas|which|so)\b|(?:[,;]|\band) (?:I|we|my|our)\b"
)
_SENTENCE_BREAK = re.compile(rf"(?<!\bp)(?<!\bpp)[.!?][{MARKS})*_]*\s+(?![a-z])|\n\s*\n|\n[-*+\d]")
_CITATION = re.compile(
    rf"[{MARKS}]?[.,]?\s*(?:[(\[](?P<cited>[^()\[\]\n]{{1,120}})[)\]]"
    r"|(?<=\n)[> *_]*(?:[—–―]|--)(?P<signed>.{1,80})|[—–―] ?(?P<dashed>[^\n.]{1,30})\.?$"
    rf"|(?P<tag>(?:as )?(?:[\w.'’-]+ ){{0,3}}(?:says?|said|writes?|wrote|states?|puts? it)\b"
    r"(?: [\w.'’-]+){0,3})[.,;])",
    re.M,
)
_ADDRESS = re.compile(r"\W*(?:to |on )?(?:the )?[\w'’-]+(?: [\w'’-]+)?[.,:*]", re.I)
_LOCATOR = re.compile(r"\b(?:pp?\.|pages?|lines?|section|clause) ?\d|§|\w\.[a-z]{2,4}\b", re.I)

_FILE = re.compile(r"(?<![\w./-])((?:[\w.-]+/)*[\w-][\w.-]*\.[A-Za-z]\w{0,5})(?![\w(])")
_LINE = re.compile(r"\w:\d|\blines? \d|#L\d", re.I)
_HOLDS = re.compile(
    r"(?:\b(?:has|reads|contains|says|shows|is|does|runs|calls|uses|sets|defines|returns|checks)"
    r"(?: th(?:is|e)(?: \w+)?)?|[:,]|\d)[\s:*`)]*\Z"
)
_PROPOSED = re.compile(
    r"\b(?:instead|replace|add|change|fix|fixed|patch|propose|suggest|write|rewrite|try|insert|"
    r"put|use|run|create|new|needs?|becomes?|lacks?|missing|example|after)\b(?![./]\w)",
    re.I,
)
_STATEMENT = re.compile(r"(?=.*\S\s+\S)(?:.*[=(){}\[\];<>]|(?:\S+\s+){3}\S)", re.S)


class Claim(NamedTuple):
    text: str
    sourced: bool = False
    """Its author says that the words are in a source."""
    own: bool = False
    """Its author imagines, denies or proposes the words, so they may differ from a source's."""
    by: frozenset[str] = frozenset()
    """The seats and documents that it is said to be from. Empty if it may be from any."""
    negated: bool = False
    """A "not" stands just before it."""
    file: str = ""
    """For code, the file that is said to hold it."""


class Names:
    """How a turn may refer to its sources. `addressed` is who "you" is, if it is one seat."""

    def __init__(
        self, titles: Mapping[str, str], documents: Collection[str], addressed: str = ""
    ) -> None:
        self._named: dict[str, set[str]] = {}
        for seat, title in titles.items():
            for name in (seat, seat.replace("_", " "), title.removeprefix("The ")):
                self._named.setdefault(name.lower(), set()).add(seat)
        for document in documents:
            self._named.setdefault(PurePosixPath(document).name.lower(), set()).add(document)
        self._you = addressed or ANY_SEAT
        names = "|".join(map(re.escape, sorted(self._named, key=len, reverse=True))) or "(?!)"
        self._pattern = re.compile(
            rf"(?<!\ba )(?<!\ban )(?<!\bany )(?<![\w-])(?:(?P<name>{names})|(?P<you>your?)"
            rf"|(?P<material>(?:the|its) (?:[\w'’-]+ )?(?:{_MATERIAL_NOUNS})"
            r"|(?:PEP|RFC|section|clause|page) \d+)"
            rf"|(?P<other>it|he|she|the (?:{_OTHER_NOUNS})|[\w-]+\.[a-z]{{2,4}}))(?![\w-])",
            re.I,
        )

    def mentions(self, text: str) -> list[re.Match[str]]:
        return list(self._pattern.finditer(text))

    def addressed(self, paragraph: str) -> frozenset[str]:
        """Who "you" is in a paragraph that opens with a name, as in "**To the critic.** You…"."""
        opening = _ADDRESS.match(paragraph)
        if opening and any(mention["name"] for mention in self.mentions(opening[0])):
            return self.meant(paragraph) - {ANY_SEAT, ANYONE, MATERIAL}
        return frozenset()

    def meant(self, text: str) -> frozenset[str]:
        """Every source that `text` names."""
        meant: set[str] = set()
        for mention in self.mentions(text):
            if mention["name"]:
                meant |= self._named.get(mention["name"].lower(), {ANYONE})
            else:
                meant.add(
                    self._you if mention["you"] else MATERIAL if mention["material"] else ANYONE
                )
        return frozenset(meant)


def claims(text: str, names: Names, files: Collection[str]) -> Iterator[Claim]:
    """Each quotation, and each piece of code said to be in a file. `files` are those in view."""
    spans = quoted_spans(text)
    prose = mask_code(text, inline=False)
    for start, end in spans:
        # An earlier quotation counts as one word, and no cue, but its full stop ends a sentence.
        words = prose[start:end].rstrip(" \n.!?")
        prose = prose[:start] + "x" * len(words) + prose[start + len(words) :]
    for start, end in spans:
        if count_words(quote := unwrap(text[start:end])) >= MIN_WORDS:
            yield _claim(quote, prose, (start, end), names)
    for start, end, code in _code(text):
        lead_in, citation = _lead_in(prose, start), _citation(prose, end)
        if _STATEMENT.match(code) and (file := _file_named(lead_in, citation, files)):
            yield Claim(code, sourced=True, file=file)


def _lead_in(prose: str, start: int) -> str:
    """The sentence so far, or the one before if that ends in a colon."""
    before = prose[max(0, start - 400) : start]
    if (introduced := before.rstrip(f" \n>*_{MARKS}")).endswith(":"):
        before = introduced
    return _SENTENCE_BREAK.split(before)[-1].rstrip(f" \n>*_{MARKS}").replace("`", "")


def _citation(prose: str, end: int) -> str:
    found = _CITATION.match(prose, end)
    return found[found.lastgroup].replace("`", "") if found and found.lastgroup else ""


def _claim(quote: str, prose: str, span: Span, names: Names) -> Claim:
    lead_in, citation = _lead_in(prose, span[0]), _citation(prose, span[1])
    last_words = " ".join(lead_in.split()[-6:])
    negated = bool(NEGATIONS.search(" ".join(lead_in.split()[-4:])))
    by = _cited(citation, names) or _introduced(lead_in, names)
    if not by:
        own = negated or bool(_IMAGINED.search(last_words) or _PROPOSED.search(last_words))
        return Claim(quote, own=own, negated=negated)
    if ANYONE in by:
        return Claim(quote, sourced=True, negated=negated)
    # In "you told the critic that", either may be the author.
    by |= names.meant(lead_in) - {ANYONE}
    if ANY_SEAT in by and (addressed := names.addressed(prose[: span[0]].rpartition("\n\n")[2])):
        by = by - {ANY_SEAT} | addressed
    return Claim(quote, sourced=True, by=by, negated=negated)


def _cited(citation: str, names: Names) -> frozenset[str]:
    """The sources that the words after a quotation give for it."""
    named = frozenset() if _IMAGINED.search(citation) else names.meant(citation) - {ANYONE}
    # A longer remark in brackets may name a seat without citing it.
    if named and len(citation.split()) <= 5:
        return named
    return frozenset({ANYONE} if _LOCATOR.search(citation) else ())


def _introduced(lead_in: str, names: Names) -> frozenset[str]:
    """The sources that the words before a quotation give for it."""
    if _NO_REPORT.search(lead_in):
        return frozenset()
    loosely: set[str] = set()
    for mention in names.mentions(lead_in):
        before, rest = lead_in[: mention.start()], lead_in[mention.end() :]
        named = names.meant(mention[0])
        if _NOT_THE_SPEAKER.search(before) or _GLOSS.search(rest):
            continue
        if mention[0].lower() in ("you", "it") and not _CLAUSE_BEGINS.search(before):
            continue  # As in "this gives you".
        verb = _REPORTS.search(rest)
        if verb and len(rest[: verb.start()].split()) <= (1 if mention["other"] else 4):
            subject, said = rest[: verb.start()], rest[verb.end() :]
            if _unsaid(subject) or _TURNS_AWAY.search(rest):
                continue
            # "Your paper says" is a claim about a source, and "your users say" is not.
            if mention[0].lower() == "your" and not _WRITING.fullmatch(subject):
                continue
            if len(said.split()) <= 4:
                return named
            if not (_IMAGINED.search(said) or mention["other"]):
                loosely |= named | {ANYONE}
        elif not (_unsaid(rest) or mention["other"]):
            if not rest.strip(" ,:*"):
                if _ACCORDING.search(before) or (":" in rest and _LABEL.fullmatch(before)):
                    return named
                if rest:
                    continue
            runs_on = mention[0].lower() == "you" and not rest
            # "You ignore this:" may bring in the documents, but not a third seat.
            if rest.endswith(":") or runs_on or _REPORTS_NEXT.search(rest):
                loosely |= named | {ANYONE if re.search(r"\b(?:I|[Mm]y)\b", lead_in) else MATERIAL}
    return frozenset(loosely)


def _unsaid(words: str) -> bool:
    return any(cue.search(words) for cue in (NEGATIONS, _IMAGINED, _INFINITIVE))


def _code(text: str) -> Iterator[tuple[int, int, str]]:
    for start, end, missing in fences(text):
        lines = text[start:end].split("\n")
        if "diff" not in lines[0]:  # A diff is a change that its author proposes.
            yield start, end, dedent("\n".join(lines[1 : None if missing else -1])).strip()
    for found in inline_code(text):
        yield *found.span(), found[0].strip("` ")


def _file_named(lead_in: str, citation: str, files: Collection[str]) -> str:
    """A name such as `setup.py` may mean any such file, unless it is in view or has a line."""
    if _PROPOSED.search(lead_in) or _IMAGINED.search(lead_in) or NEGATIONS.search(lead_in):
        return ""
    for words in (citation, lead_in if _HOLDS.search(lead_in) else ""):
        for file in reversed(_FILE.findall(words)):
            near = len(words.rpartition(file)[2].split()) <= 6
            if near and (_LINE.search(words) or any(_same_file(file, each) for each in files)):
                return str(file)
    return ""


def _same_file(one: str, other: str) -> bool:
    return PurePosixPath(one).name == PurePosixPath(other).name
