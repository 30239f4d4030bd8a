"""No failure looks like success, and none jams the session."""

import base64
import io
from itertools import pairwise

import PIL.Image
import pytest

from playfilo import PlayfiloError, events
from tests.llm.pictures import picture
from tests.support.fake_server import ANTHROPIC, Failure, Reply, Tokens, call
from tests.support.fake_server.chat import strict_template
from tests.support.running import agent_on, configure, playfilo
from tests.support.tags import tag_in

WRITTEN = '<tool_call>{"name": "write", "arguments": {"path": "a.txt", "content": "x"}}</tool_call>'
LOOK = Reply(calls=[call("read", path="dot.png")])


@pytest.fixture(autouse=True)
def impatient(home):
    configure(home, "[retry]\nfirst_wait = 0\nattempts = 2")


@pytest.fixture
def notices():
    class Notices(list):
        def __call__(self, event):
            self.extend([event.text] if isinstance(event, events.Notice) else [])

        def __bool__(self):
            return True

    return Notices()


def images_sent(server):
    return [sum(len(seen.images) for seen in request.messages) for request in server.requests]


def assert_prefixes(requests):
    sent = [request.body["messages"] for request in requests]
    assert all(later[: len(earlier)] == earlier for earlier, later in pairwise(sent))


def test_no_answer_is_retried_and_then_fails(server, project):
    server.script("", " \n", Reply(thinking="Hm"))
    done = playfilo("-p", "hello", *server.args(), code=1)
    assert (done.stdout, len(server.requests)) == ("", 3)
    assert "an empty reply" in done.stderr and "only thinking (gave up after 2 retries)" in done.stderr


async def test_silence_after_its_calls_is_a_success_but_not_after_the_next_prompt(server, project, notices):
    server.script(Reply(calls=[call("bash", command="true")]), "", "", "Here.")
    async with agent_on(server, on_event=notices) as agent:
        assert (await agent.prompt("go")).text == ""
        assert notices == ["The model ended its turn without a word."]
        assert (await agent.prompt("hello?")).text == "Here."


async def test_a_reply_that_is_all_thinking_at_its_limit_fails(server, project):
    server.script(Reply(thinking="So", stop="length"))
    async with agent_on(server) as agent:
        with pytest.raises(PlayfiloError, match="still thinking"):
            await agent.prompt("go")


async def test_a_call_as_text_is_never_run_and_the_model_is_told(server, project, notices):
    server.script(WRITTEN, Reply(calls=[call("bash", command="true")]), WRITTEN, "Done.")
    async with agent_on(server, on_event=notices) as agent:
        assert (await agent.prompt("go")).text == "Done."
    async with agent_on(server, continue_latest=True) as agent:
        await agent.prompt("and now?")
    assert [request.messages[-1].text.startswith("No tool was called") for request in server.requests[:4]] == [
        0,
        1,
        0,
        1,
    ]
    assert_prefixes(server.requests)
    assert len(notices) == 2 and "--tool-call-parser" in notices[0]
    assert not (project / "a.txt").exists()


async def test_a_second_call_as_text_is_a_failure(server, project):
    server.default = WRITTEN
    async with agent_on(server) as agent:
        with pytest.raises(PlayfiloError, match="as text again"):
            await agent.prompt("go")
    assert len(server.requests) == 2


async def test_a_call_that_the_server_announces_and_drops_is_asked_for_once_more(server, project, notices):
    dropped = Reply("I will run it.", stop="tool_calls")
    server.script(dropped, Reply(calls=[call("bash", command="touch ran")]), dropped, Reply("Done.", stop="tool_calls"))
    async with agent_on(server, on_event=notices) as agent:
        assert (await agent.prompt("go")).text == "Done."
    assert ["none arrived" in request.messages[-1].text for request in server.requests] == [False, True, False, True]
    assert (project / "ran").exists() and "--tool-call-parser" in notices[0]


async def test_a_refused_image_gives_way_to_a_remark_for_good(server, project, notices):
    good, bad = picture(), picture("JPEG")
    refusal = Failure("invalid", "Could not process image")
    server.refuse = lambda request: refusal if any(bad.data in seen.images for seen in request.messages) else None
    async with agent_on(server, on_event=notices) as agent:
        await agent.prompt("one", images=[good])
        assert (await agent.prompt("two", images=[bad])).text == "OK."
        assert bad in [part for node in agent.path if node.message for part in node.message.content]
    async with agent_on(server, continue_latest=True) as agent:
        await agent.prompt("three")
    assert images_sent(server) == [1, 2, 1, 1]
    assert server.requests[2].messages[-1].text == "two\n(An image was left out: the model's server refused it.)"
    assert_prefixes([server.requests[0], *server.requests[2:]])
    assert len(notices) == 1 and "Could not process image" in notices[0]


async def test_older_images_go_if_the_newest_was_not_the_cause(server, project):
    (project / "dot.png").write_bytes(base64.b64decode(picture().data))
    refusal = Failure.http(500, {"error": {"message": "image input is not supported"}})
    server.script(LOOK, LOOK, refusal, refusal, "Done.")
    async with agent_on(server) as agent:
        assert (await agent.prompt("go")).text == "Done."
    assert images_sent(server) == [0, 1, 2, 1, 0]


async def test_a_large_image_is_scaled_the_same_way_each_time(server, project):
    async with agent_on(server) as agent:
        await agent.prompt("see", images=[picture(size=(9000, 90))])
        await agent.prompt("again")
    (data,) = server.requests[0].messages[0].images
    assert PIL.Image.open(io.BytesIO(base64.b64decode(data))).size == (2000, 20)
    assert_prefixes(server.requests)


async def test_refused_and_retried_replies_are_counted(server, project):
    used = Tokens(100_000, 0)  # $0.30
    server.script(Reply("No", stop="refusal", usage=used), Reply(usage=used), Reply("Yes", usage=used))
    async with agent_on(server, ANTHROPIC) as agent:
        with pytest.raises(PlayfiloError, match="declined"):
            await agent.prompt("one")
        assert agent.stats().session.usage.input == 100_000
        await agent.prompt("two")
        assert agent.stats().session.usage.cost.total == pytest.approx(0.9)
        assert agent.stats().context_tokens < 101_000


async def test_a_jump_goes_through_a_template_that_makes_roles_alternate(server, project):
    def jump(request):
        return Reply(
            calls=[call("tobe", target=tag_in(request.messages[2].sent)[0], carryover_message="Try another way.")]
        )

    server.refuse = strict_template
    server.script(*[Reply(calls=[call("bash", command="true")])] * 2, jump, "Done.")
    async with agent_on(server) as agent:
        assert (await agent.prompt("go")).text == "Done."
    assert "Try another way." in server.requests[-1].messages[-1].text


async def test_the_servers_window_and_what_has_no_effect_are_told(server, project, notices):
    server.answers["/v1/models"]["data"][0]["max_model_len"] = 32_000
    async with agent_on(server, on_event=notices, thinking="medium") as agent:
        await agent.prompt("one")
        await agent.prompt("two")
        assert agent.context_window == 32_000
    assert ["no effect" in notice for notice in notices] == [True]
