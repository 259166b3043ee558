"""The host's workers over MCP, through the official client in this process."""

import trio
from mcp import Client

from runtime.engine.manager import open_manager
from runtime.engine.options import Options
from runtime.models.host.requests import Requests
from runtime.models.pool import Models
from runtime.models.testing.fake_replies import fake_reply
from runtime.service.admission import Admission
from runtime.service.folder_store import open_local_backend
from runtime.service.mcp import build_server
from runtime.settings import Settings


async def test_a_worker_for_each_seat_plays_a_debate_to_its_end(tmp_path):
    operator = Options.of(model="host", audit=True, review=False)
    prompts, endings = {}, {}

    async def call(tool, **arguments):
        reply = await client.call_tool(tool, arguments)
        assert not reply.is_error, reply.content
        return reply.structured_content

    async def work(seat):
        task = await call("get_task", id=id, seat=seat)
        while "prompt" in task:
            prompts.setdefault(seat, []).append(task["prompt"])
            parked = Requests((await backend.events(id, 0, 0)).events).named(task["requests"][0])
            text = fake_reply(parked.request)
            task = await call("submit_reply", id=id, request=parked.key, text=text)
        endings.setdefault(seat, []).append(task["next"])
        if "fresh worker" in task["next"]:
            await work(seat)

    async with (
        open_manager(Models(Settings())) as manager,
        open_local_backend(manager, tmp_path / "store", operator, grace=0) as backend,
        Client(build_server(backend, Admission(manager, operator))) as client,
    ):
        id = (await call("start_debate", protocol="advocates", question="Now?", gates="auto"))["id"]
        staffing = await call("get_task", id=id)
        assert ("lead (a fresh one)" in staffing["next"], "prompt" in staffing) == (True, False)
        wrong = await client.call_tool("submit_reply", {"id": id, "request": "x", "text": "Yes."})
        assert wrong.is_error
        async with trio.open_nursery() as nursery:
            for seat in ("lead", "proponent", "critic", "synthesizer"):
                nursery.start_soon(work, seat)
        assert (await backend.result(id)).status == "complete"

    assert endings["critic"] == ["Stop. critic has nothing more to do."]
    assert "needs a fresh worker" in endings["synthesizer"][0]
    assert ["<question>" in prompt for prompt in prompts["synthesizer"]] == [True, True]
