"""A verdict's findings as a SARIF 2.1.0 log."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "note"}


def sarif(detail: Mapping[str, Any]) -> dict[str, Any]:
    """Only findings that stand are results. Files that nobody read are notifications."""
    rules = [
        {
            "id": severity,
            "shortDescription": {"text": f"A defect of {severity} severity"},
            "defaultConfiguration": {"level": level},
        }
        for severity, level in _LEVELS.items()
    ]
    notes = [
        *(("error", f"Nobody read all of {path}.") for path in detail["unread"]),
        *(("note", f"Skipped {f['path']}: {f['reason']}.") for f in detail["skipped"]),
    ]
    invocation = {
        "executionSuccessful": detail["complete"],
        "toolExecutionNotifications": [
            {"level": level, "message": _message(text)} for level, text in notes
        ],
    }
    run = {
        "tool": {"driver": {"name": "Moot", "rules": rules}},
        "invocations": [invocation],
        "results": [_result(each) for each in detail["findings"]],
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _result(finding: Mapping[str, Any]) -> dict[str, Any]:
    region = {
        "startLine": finding["start"],
        "endLine": finding["end"],
        "snippet": {"text": finding["code"]},
    }
    place = {"artifactLocation": {"uri": quote(finding["file"])}, "region": region}
    return {
        "ruleId": finding["severity"],
        "level": _LEVELS[finding["severity"]],
        "message": _message(f"{finding['title']}\n\n{finding['failure']}\n\nFix: {finding['fix']}"),
        "locations": [{"physicalLocation": place}],
        "properties": {name: finding[name] for name in ("id", "status", "reproduced")},
    }


def _message(text: str) -> dict[str, str]:
    """Even in plain text, SARIF reads brackets as a link and braces as a placeholder."""
    return {"text": re.sub(r"[{}]", r"\g<0>\g<0>", re.sub(r"[\\\[\]]", r"\\\g<0>", text))}
