import json

from runtime.service.viewer.drafts import readable


def test_a_typed_reply_reads_as_lines_wherever_it_is_cut():
    fields = {"main_claim": "Café\nnow", "cases": [{"name": "Peak", "weight": 3}], "note": None}
    whole = json.dumps(fields)
    for end in range(1, len(whole)):
        assert not set(readable(whole[:end])) & set('{}[]"\\')
    assert readable(f"```json\n{whole}\n```") == "Main claim: Café\nnow\nName: Peak\nWeight: 3"


def test_prose_is_left_alone():
    for draft in ('Use {"a": 1} here.', "{braces} open this one."):
        assert readable(draft) == draft
