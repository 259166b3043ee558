"""Debates of a realistic size: long research, and turns near their limits that quote it."""

import json
import os
import random
import re
from functools import cache, partial
from unittest import mock

import httpx2
import msgspec
import trio
import trio.testing
from msgspec.structs import replace

from runtime.documents.briefs import read_brief
from runtime.documents.upload import Upload
from runtime.models.provider import Spec
from runtime.models.providers.api import ApiProvider
from runtime.models.testing.fake_replies import fake_reply
from runtime.protocols.language.loading import beside, bundled, load, locate
from runtime.settings import Settings
from runtime.values.text import Text
from tests.support.debates import debate
from tests.support.fake_answers import WORDS, blocks_of
from tests.support.fake_claude import FakeClaude

LEAD_MODEL, SEAT_MODEL, THIRD_MODEL = "claude-opus-5-6", "claude-sonnet-5-6", "claude-haiku-5-5"
CALL_SECONDS = 2.0
BARE = {"review": False, "screen": False, "max_redos": 0}
"""Options that leave only the protocol's own calls."""

# With these a word takes six characters, counting its space, as in English.
_SHORT = "the of to a in that is for it with as on by this but we its 12% 3.5 team's"
_VOCABULARY = [*WORDS, *_SHORT.split() * 2]
_SENTENCE = 16
_WORDS_A_QUOTE = 150


def _sentence(rng, count=_SENTENCE):
    words = rng.choices(_VOCABULARY, k=count)
    words[count // 2] += rng.choice(("", "", ",", ",", " —")) * (count > 2)
    return " ".join(words).capitalize() + "."


def research(words, seed=0):
    """Three Markdown documents with this many words in all."""
    rng = random.Random(seed)

    def section():
        paragraphs = (" ".join(_sentence(rng) for _ in range(5)) for _ in range(3))
        return "\n\n".join((f"## {_sentence(rng, 4)[:-1]}", *paragraphs))

    sections = [section() for _ in range(max(round(words / (15 * _SENTENCE + 4)), 3))]
    return [Upload(f"study-{n}.md", "\n\n".join(sections[n::3]).encode()) for n in range(3)]


def brief(protocol, words, seed=0):
    """Options that put the protocol's example question, with this many words of research."""
    path = locate(protocol)
    example = read_brief(beside(path, load(path).example))
    documents = research(words, seed)
    return {"question": example.question, "cases": example.cases, "documents": documents}


def full_reply(request):
    """A valid reply near its word limit. Prose has emphasis, lists and exact quotations."""
    if (schema := request.json_schema) is None:
        return _prose(request)
    # The headings of a typed turn count towards its limit too.
    limit = request.shape.words and (request.shape.words[1] * 8 // 10,) * 2
    filled = Text(msgspec.json.encode(schema if limit else _filled(schema)).decode())
    reply = fake_reply(replace(request, schema=filled, shape=replace(request.shape, words=limit)))
    return _with_figures(reply) if "calculations" in schema["properties"] else reply


def _with_figures(reply):
    """The reply with declarations that the check of figures can read."""
    fields = json.loads(reply)
    hours = range(20, 120, 20)
    how = {"basis": "From the pilot, scaled to the whole fleet.", "check": "Time the first five."}
    fields["estimates"] = [{"figure": f"{n} hours to move the next group", **how} for n in hours]
    fields["calculations"] = [f"{n} hours + 20 hours = {n + 20} hours" for n in hours]
    fields["targets"] = [f"stop above {n} days for one group" for n in hours]
    return json.dumps(fields)


def _filled(schema):
    """The schema with half-full lists, and with strings as long as a model would make them."""
    if "properties" in schema:
        return schema | {"properties": {k: _filled(v) for k, v in schema["properties"].items()}}
    if "items" in schema:
        count = min((schema["minItems"] + schema["maxItems"]) // 2, max(schema["minItems"], 7))
        return schema | {"items": _filled(schema["items"]), "minItems": count}
    if "x-sentences" in schema:
        return schema | {"x-words": [12 * schema["x-sentences"][1]] * 2}
    asked = re.search(r"About (\d+) words", schema.get("description", ""))
    most = schema.get("x-words", (0, int(asked[1]) if asked else 25))[1]
    return schema | {"x-words": [most, most]}


def _prose(request):
    rng, shape = random.Random(request.digest), request.shape
    sources = [block.body for block in request.blocks if block.label.startswith("document")]
    headings = [f"## {name}" for name in shape.sections] or [""]
    total = (shape.words[1] if shape.words else 400) * 97 // 100
    sentences = [_sentence(rng) for _ in range(max(total // _SENTENCE - 1, len(headings)))]
    for at in range(0, len(sentences), _WORDS_A_QUOTE // _SENTENCE):
        if quotable := (shape.quote_from if at == 0 else ()) or sources:
            sentences[at] = f'As written, "{_passage(rng.choice(quotable), rng)}" here.'
    if shape.ends_with_question:
        sentences[-1] = _sentence(rng)[:-1] + "?"
    parts, share = [], -(-len(sentences) // len(headings))
    for index, heading in enumerate(headings):
        section = sentences[index * share : (index + 1) * share] or [_sentence(rng, 4)]
        parts += [heading, *(_block(section[at : at + 4], at) for at in range(0, len(section), 4))]
    return "\n\n".join(filter(None, parts))


def _block(sentences, at):
    """A paragraph, or every third time a list whose entries open in bold."""
    if at % 12 == 4:
        return "\n".join(re.sub(r"^(\S+ \S+)", r"- **\1**", each) for each in sentences)
    return " ".join(sentences)


def _passage(text, rng):
    """Thirteen words in a row, from a random place outside headings and quotations."""
    pattern = re.compile(r'(?<=\. )(?:[^\s"*]+ ){12}[^\s"*.,—]+(?=[ ,.])')
    found = pattern.search(text, rng.randrange(len(text))) or pattern.search(text)
    return found[0] if found else " ".join(text.split()[:8])


class _Prompted(ApiProvider):
    """Claude's real provider, which first tells the fake server what to answer."""

    def __init__(self, model, fake, replies, reply):
        super().__init__(
            Spec("anthropic", model), http_client=httpx2.AsyncClient(transport=fake.transport)
        )
        self._replies, self._reply = replies, reply

    async def complete(self, request, progress):
        self._replies[request.prompt] = self._reply(request)
        return await super().complete(request, progress)


def answering(replies, seconds=CALL_SECONDS):
    """A fake server that looks each prompt up in `replies`, and takes `seconds` over it."""
    timing = {"first_content": seconds / 10, "duration": seconds}
    return FakeClaude(lambda body: replies["\n\n".join(blocks_of(body))], **timing)


async def on_claude(protocol, words, *, seconds=CALL_SECONDS, reply=full_reply, **options):
    """A debate on the default models, and the server that saw it.

    It needs a virtual clock. No socket is opened.
    """
    replies = {}
    fake = answering(replies, seconds)
    with mock.patch.dict(os.environ, fake.environment("http://127.0.0.1:9"), clear=True):
        providers = {
            f"anthropic:{model}": _Prompted(model, fake, replies, reply)
            for model in (LEAD_MODEL, SEAT_MODEL, THIRD_MODEL)
        }
        defaults = {"model": None, "review": None, "screen": None, "gates": "auto", "seed": 0}
        given = defaults | brief(protocol, words) | options
        return await debate(protocol, providers=providers, settings=Settings(), **given), fake


@cache
def simulated(
    protocol, words, mode=None, *, bare=False, review=None, seconds=CALL_SECONDS, **parameters
):
    """`on_claude` for code outside trio. Each debate is held once in a process."""
    options = {"mode": mode, "parameters": parameters, "seconds": seconds, "review": review} | (
        BARE if bare else {}
    )
    clock = trio.testing.MockClock(autojump_threshold=0)
    held, fake = trio.run(partial(on_claude, protocol, words, **options), clock=clock)
    assert held.result.status == "complete", held.result.reason
    return held, fake


def every_mode():
    """Each bundled protocol's name, with each of its modes."""
    return [(name, mode) for name in bundled() for mode in load(name).modes or [None]]
