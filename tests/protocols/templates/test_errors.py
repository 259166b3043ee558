"""A template that loads, and fails in a debate, is named by its key."""

import pytest

from tests.support.debates import debate

TEST, TEXT = "1 // 0", "{{ 1 // 0 }}"
IN_A_PHASE = {
    "prompt": {"prompt": TEXT},
    "when": {"when": TEST},
    "until": {"until": TEST, "rounds": 2},
    "restart_if": {"restart_if": TEST, "restart_from": "open"},
    "render": {"render": TEXT},
    "require[0].that": {"require": [{"that": TEST, "otherwise": "Again."}]},
    "items.text": {"items": {"from": "points", "text": TEXT}},
    "items.label": {"items": {"from": "points", "label": TEXT}},
    "items.keep": {"items": {"from": "points", "keep": TEST}},
    "gate.when": {"gate": {"kind": "confirm", "question": "Go?", "when": TEST}},
    "gate.question": {"gate": {"kind": "confirm", "question": TEXT}},
    "gate.warning": {"gate": {"kind": "confirm", "question": "Go?", "warning": TEXT}},
}
AT_THE_TOP = {
    "verdict.answer": {"verdict": {"from": "rule", "answer": TEST}},
    "verdict.fails": {"verdict": {"from": "rule", "fails": TEST}},
    "verdict.detail.cost": {"verdict": {"from": "rule", "detail": {"cost": TEST}}},
    "memo.answer": {"memo": {"answer": TEST}},
    "a.md was not written: when": {"files": [{"path": "a.md", "template": "A", "when": TEST}]},
}
CASES = {f"phases.open.{key}": (phase, {}) for key, phase in IN_A_PHASE.items()}
CASES |= {key: ({}, top) for key, top in AT_THE_TOP.items()}


@pytest.mark.parametrize("key", CASES)
async def test_the_error_names_its_key(key):
    changed, top = CASES[key]
    first = {"id": "open", "speakers": "a", "prompt": "Go.", "output": {"points": {"list": [1, 2]}}}
    last = {"id": "rule", "speakers": "synthesizer", "sees": "open", "prompt": "Rule."}
    protocol = {"seats": {"a": {}}, "phases": [first | changed, last], "verdict": {"from": "rule"}}
    result = (await debate(protocol | top, question="Is it so?")).result
    told = "\n".join((result.reason, *(flag.text for flag in result.flags)))
    assert f"{key}: line 1: integer division" in told
