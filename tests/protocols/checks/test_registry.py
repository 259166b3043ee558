from runtime.models.testing.scripted import fake_reply
from runtime.protocols.checks.registry import CHECKS, NamedCheck
from tests.support.debates import debate

PROTOCOL = """
seats.speaker = {}
verdict.from = "ruling"

[[phases]]
id = "opening"
speakers = "debaters"
prompt = "Open."
checks = ["gives_figure"]

[[phases]]
id = "ruling"
speakers = "synthesizer"
sees = ["opening"]
prompt = "Rule."
output.answer = {}
"""


class GivesFigure(NamedCheck):
    name = "gives_figure"

    def instruction(self, quotable):
        return "Give a figure."

    def problem(self, draft, job, stage, sources):
        return "" if any(map(str.isdigit, draft.text)) else "It gives no figure."


async def test_one_object_is_all_that_a_new_check_needs(monkeypatch, tmp_path):
    def reply(request):
        return "It costs 40." if "It gives no figure." in request.prompt else fake_reply(request)

    monkeypatch.setitem(CHECKS, GivesFigure.name, GivesFigure())
    (tmp_path / "p.toml").write_text(PROTOCOL)
    held = await debate(tmp_path / "p.toml", reply, question="Is it worth it?")
    first, second = (call for call in held.calls() if call.phase == "opening")
    assert "- Give a figure." in first.request.prompt
    assert second.reply.text == held.turns()[0].text == "It costs 40."
