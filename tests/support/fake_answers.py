"""The fake server's default answer: nonsense that meets whatever the request asks for."""

import html
import json
import random
import re
import zlib

WORDS = (  # noqa: SIM905
    "budget cache change client cost data deadline delay design evidence failure growth index "
    "latency limit load margin measure migration outage owner plan queue record release risk "
    "rollback schema service storage team traffic upgrade user version window affects bounds "
    "delays exceeds favours hides lowers needs protects raises reveals shapes slows supports "
    "careful cheap early fragile gradual large modest older simple stable steady urgent"
).split()


_STATED = "The reply must fit this JSON Schema:\n"


def blocks_of(body):
    """The texts of the first user message, without a schema that it states."""
    return [text for text in _texts(body) if not text.startswith(_STATED)]


def _texts(body):
    content = body["messages"][0]["content"]
    return [content] if isinstance(content, str) else [b.get("text", "") for b in content]


def schema_of(body):
    """The one that is enforced, or else the one that the prompt states."""
    if (last := _texts(body)[-1]).startswith(_STATED):
        return json.loads(last.removeprefix(_STATED))
    return body.get("output_config", {}).get("format", {}).get("schema")


def stated_in(prompt):
    """The schema that ends a prompt, if one does."""
    _, found, schema = prompt.rpartition(_STATED)
    return json.loads(schema) if found else None


def default_answer(body):
    """Depends on the model, the prompt and the schema, but not on cache marks or limits."""
    blocks, system = blocks_of(body), body.get("system", "")
    system = system if isinstance(system, str) else "".join(b["text"] for b in system)
    seed = 0
    for text in (body["model"], system, *blocks):
        seed = zlib.crc32(text.encode(), seed)
    rng = random.Random(seed)
    if schema := schema_of(body):
        return json.dumps(_value(schema, rng))
    return _prose(blocks, rng)


def _sentences(count, rng):
    words = rng.choices(WORDS, k=max(count, 1))
    return " ".join(
        " ".join(words[at : at + 12]).capitalize() + "." for at in range(0, len(words), 12)
    )


def _length(text, default):
    if found := re.search(r"(\d+) to (\d+) words", text):
        return (int(found[1]) + int(found[2])) // 2
    if found := re.search(r"at most (\d+) words", text, re.IGNORECASE):
        return min(int(found[1]) * 3 // 4, default)
    return default


def _prose(blocks, rng):
    def stated(start):
        return re.findall(rf"^- {start}(.*)\.$", blocks[-1], re.MULTILINE)

    headings = re.findall(r'"(#+ [^"]+)"', "".join(stated("Use these headings")))
    authors = stated("Quote, word for word and in quotation marks, a passage from a turn by ")
    quotes = [f'You wrote "{passage}".' for a in authors if (passage := _passage(blocks, a))]
    question = ["What would change that?"] * len(stated("End with a question"))
    fixed = len(" ".join(headings + quotes + question).split())
    sections = headings or [""]
    share, extra = divmod(_length(" ".join(stated("Write ")), 200) - fixed, len(sections))
    parts = []
    for index, heading in enumerate(sections):
        parts += [heading, _sentences(share + (index < extra), rng)]
    return "\n\n".join(filter(None, [*parts, *quotes, *question]))


def _passage(blocks, author):
    """Ten words that stand together in the author's latest turn, and are not a quotation."""
    for block in reversed(blocks):
        turns = re.findall(r'^<turn author="([^"]*)".*\n((?s:.*?))\n</turn>', block, re.MULTILINE)
        for name, text in reversed(turns):
            if author in (name, html.unescape(name)):
                runs = [run.split()[:10] for run in re.split(r'^#.*|["“”\n]', text, flags=re.M)]
                return " ".join(max(runs, key=len))
    return ""


def _least(description, default):
    """The lower end of the first bounds in a description that do not count words."""
    bounds = r"(?:(\d+) to \d+|(?:at least|exactly) (\d+))\b(?! words)"
    found = re.search(bounds, description, re.IGNORECASE)
    return int(found[1] or found[2]) if found else default


def _value(schema, rng, index=0):
    """`index` is the value's place in an array, whose items must differ."""
    description = schema.get("description", "")
    if "const" in schema:
        return schema["const"]
    if "enum" in schema:
        return schema["enum"][index % len(schema["enum"])]
    if "anyOf" in schema:
        first = min(schema["anyOf"], key=lambda option: option.get("type") == "null")
        return _value({"description": description} | first, rng, index)
    kind = schema["type"]
    match kind if isinstance(kind, str) else min(kind, key="null".__eq__):
        case "object":
            return {name: _value(part, rng) for name, part in schema["properties"].items()}
        case "array":
            count = max(_least(description, 1), 1)
            return [_value(schema["items"], rng, place) for place in range(count)]
        case "string" if "word for word" in description.lower():
            return ""
        case "string":
            return _sentences(_length(description, 8), rng)
        case "integer" | "number":
            return _least(description, 1) + index
        case "boolean":
            return False
    return None
