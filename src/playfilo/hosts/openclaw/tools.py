"""The tools of a turn. OpenClaw runs its own, and has its say before each call of ours."""

from collections.abc import Sequence
from dataclasses import replace

from playfilo import Agent, Block, Image, PlayfiloError, Text, Tool, ToolContext, ToolError, ToolResult, hooks
from playfilo.history.entries import as_list, as_object
from playfilo.history.images import acceptable
from playfilo.history.jsontext import JsonObject
from playfilo.hosts.openclaw.link import Link
from playfilo.hosts.openclaw.turn import OfferedTool
from playfilo.text import clip_middle

MAX_RESULT = 50_000
"""Characters in one part of a result."""

_ON_FILES = ("files", "keep")
"""With these, `tobe` would write and read files where OpenClaw's policy cannot see it."""


class Toolbox:
    def __init__(self, agent: Agent, link: Link, offered: Sequence[OfferedTool]) -> None:
        """The agent must have been opened with our offered tools alone."""
        self._agent = agent
        self._link = link
        self._ours = {tool.name for tool in agent.tools}
        self._call_ids: dict[int, str] = {}
        self._is_over = False
        for tool in agent.tools:
            if tool.name == "tobe":
                agent.add_tool(_without_files(tool))
        for each in offered:
            if not each.ours:
                self._offer(each)
        agent.on("tool_call", self._before_call)
        agent.on("before_request", self._before_request)

    def _offer(self, offered: OfferedTool) -> None:
        async def run(arguments: JsonObject, _: ToolContext) -> ToolResult:
            answer = await self._call(offered.name, self._call_ids.pop(id(arguments)), arguments)
            self._is_over |= answer.get("last") is True
            return _result(answer)

        try:
            self._agent.add_tool(Tool(offered.name, offered.description, offered.parameters, run, offered.writes))
        except PlayfiloError as error:
            self._link.tell("notice", text=f"Left out a tool. {error}")

    async def _call(self, name: str, call_id: str, arguments: JsonObject) -> JsonObject:
        return await self._link.ask("call", name=name, id=call_id, arguments=arguments)

    async def _before_call(self, call: hooks.BeforeTool) -> hooks.BeforeTool | Block:
        if call.name not in self._ours:
            # A tool is not told its call's id, but it is given this very object.
            self._call_ids[id(call.arguments)] = call.call_id
            return call
        try:
            answer = await self._call(call.name, call.call_id, call.arguments)
        except PlayfiloError as error:
            return Block(str(error))
        if not isinstance(allowed := answer.get("allowed"), dict):
            return Block(" ".join(part.text for part in _result(answer).content if isinstance(part, Text)))
        return replace(call, arguments=allowed)

    async def _before_request(self, _: hooks.BeforeRequest) -> None:
        if self._is_over:  # A tool such as `sessions_yield` has ended the turn.
            await self._agent.abort()


def _without_files(tobe: Tool) -> Tool:
    async def run(arguments: JsonObject, context: ToolContext) -> ToolResult | str:
        if arguments.get("files") == "restore" or arguments.get("keep"):
            raise ToolError("No jump was made: here it cannot restore or copy files. Leave out `files` and `keep`.")
        return await tobe.run(arguments, context)

    shown = {name: schema for name, schema in tobe.parameters["properties"].items() if name not in _ON_FILES}
    return replace(tobe, parameters=tobe.parameters | {"properties": shown}, run=run)


def _result(answer: JsonObject) -> ToolResult:
    parts = [_part(as_object(part)) for part in as_list(answer.get("content"))]
    return ToolResult(tuple(parts) or (Text("[No output]"),), is_error=answer.get("failed") is True)


def _part(part: JsonObject) -> Text | Image:
    if part.get("type") == "image":
        return picture(str(part.get("data")), str(part.get("mimeType")))
    return Text(clip_middle(str(part.get("text", f"[Left out: {part.get('type')}]")), MAX_RESULT))


def picture(data: str, mime_type: str) -> Text | Image:
    return acceptable(Image(data, mime_type)) or Text("[Left out: an image that is damaged or too large]")
