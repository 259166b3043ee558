"""A reply, or the reason for having none, from what a program printed."""

import re
from typing import Any

import msgspec

from runtime.system.children import child_environment
from runtime.system.processes import Finished
from runtime.system.secrets import scrub
from runtime.values.calls import Request

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[()][0-9A-B])")
_LOG_KEYS = {"level", "severity", "timestamp", "time", "ts", "msg", "logger", "event", "type"}
_DETAIL_END = 200

_LONGEST_NOTICE = 40
"""In words."""
_ALLOWANCE = r"(?:allowance|quota|limits?|credits?|balance|usage)"
_SPENT = r"(?:used up|exceeded|exhausted|reached|spent|too low|run out)"
QUOTA = re.compile(
    rf"\byour\b[^.]*\b{_ALLOWANCE}\b[^.]*\b{_SPENT}"
    rf"|\byou(?:['’]ve| have)? (?:hit|{_SPENT})\b[^.]*\b{_ALLOWANCE}\b"
    rf"|\b(?:quota|usage limit|credit balance) (?:is |was |has been )?{_SPENT}"
    r"|\bout of (?:credits|quota)\b",
    re.IGNORECASE,
)
LOGIN = re.compile(
    r"\bnot (?:logged|signed) in\b|\bplease (?:log|sign) ?in\b|\brun\b[^.]*\blogin\b"
    r"|\binvalid api key\b|\b(?:failed to authenticate|authentication (?:failed|required))"
    r"|\b401 unauthorized\b|\b(?:session|login|token) (?:has )?expired\b|\bsign in again\b",
    re.IGNORECASE,
)
_ERROR = re.compile(r"(?:api )?(?:error|fatal):|rate limit (?:exceeded|reached)", re.IGNORECASE)


def plain(text: str) -> str:
    """Without colours and cursor movements."""
    return _ESCAPE.sub("", text).strip()


def without_log_lines(text: str, request: Request) -> str:
    """Without the JSON log records that stand before or after the reply."""
    fields = set((request.json_schema or {}).get("properties", ()))

    def is_noise(line: str) -> bool:
        keys = set(json_object(line))
        return not line.strip() or bool(keys & _LOG_KEYS and not keys <= fields)

    lines = text.split("\n")
    kept = [number for number, line in enumerate(lines) if not is_noise(line)]
    if kept:
        return "\n".join(lines[kept[0] : kept[-1] + 1]).strip()
    # A typed reply with a stray field can look like a log record.
    return text if fields else ""


def json_object(text: str) -> dict[str, Any]:
    """Empty if `text` is anything else."""
    try:
        return msgspec.json.decode(text, type=dict)
    except (msgspec.DecodeError, RecursionError):
        return {}


def is_notice(text: str, request: Request) -> bool:
    """Whether this is the program speaking to its user, which some do with an exit status of 0."""
    words = request.shape.words
    if request.schema:
        could_be_a_reply = "{" in text
    else:
        could_be_a_reply = words is not None and words[1] <= _LONGEST_NOTICE
    if could_be_a_reply or len(text.split()) > _LONGEST_NOTICE:
        return False
    return bool(QUOTA.search(text) or LOGIN.search(text) or _ERROR.match(text))


def without_secrets(reply: str, passed: tuple[str, ...]) -> str:
    """A program can quote only the variables that it saw."""
    return scrub(reply, environment=child_environment(passed))


def printed(finished: Finished) -> str:
    """Both ends of both streams, since the cause of a failure may be at any of them."""
    streams = (" ".join(scrub(plain(text)).split()) for text in (finished.stdout, finished.stderr))
    return "; ".join(_ends(text) for text in streams if text) or "no output"


def _ends(text: str) -> str:
    if len(text) <= 2 * _DETAIL_END:
        return text
    return f"{text[:_DETAIL_END]} … {text[-_DETAIL_END:]}"
