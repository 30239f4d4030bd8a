from functools import partial

from tests.support.fake_server import Reply, call
from tests.support.rpc import connected
from tests.support.running import agent_on


async def test_the_mode_is_set_and_a_question_is_a_dialog(server, project):
    server.script(Reply(calls=[call("write", path="a", content="one\n")]))
    async with connected(partial(agent_on, server)) as client:
        assert (await client.data("get_state"))["permissions"] == "full"
        assert "The modes are" in await client.error("set_permissions", mode="none")
        assert await client.data("set_permissions", mode="ask") == {"mode": "ask"}
        client.send("prompt", message="Go")
        question = await client.until("extension_ui_request", method="select")
        client.send("extension_ui_response", id=question["id"], value=question["options"][-1])
        follow_up = await client.until("extension_ui_request", method="input")
        client.send("extension_ui_response", id=follow_up["id"], value="Call it b.")
        await client.until("agent_settled")
    assert question["title"].endswith("+one") and "Call it b." in server.requests[-1].messages[-1].text
    assert not (project / "a").exists()


async def test_a_command_becomes_a_job_and_is_stopped(server, project):
    server.script(Reply(calls=[call("bash", command="echo up; sleep 300")]))
    async with connected(partial(agent_on, server)) as client:
        client.send("prompt", message="Go")
        await client.until("tool_execution_update")
        assert await client.data("send_to_background") == {"sent": True}
        await client.until("agent_settled")
        assert [(job["id"], job["running"]) for job in (await client.data("get_jobs"))["jobs"]] == [(1, True)]
        assert "no job 2" in await client.error("stop_job", jobId=2)
        client.send("stop_job", jobId=1)
        assert (await client.until("job_end"))["job"]["running"] is False
