"""Files with changes that the user has not saved. Commands and snapshots see the disk, so edits are made there."""

import asyncio
import tempfile
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from acp import RequestError

from playfilo import Agent, Block, Text, Tool, ToolContext, ToolError, ToolResult
from playfilo.history.jsontext import JsonObject
from playfilo.hooks import BeforeTool
from playfilo.hosts.acp.editor import Editor
from playfilo.hosts.acp.steps import file_of

MAX_BUFFER = 4 * 1024 * 1024

_PATIENCE_SECONDS = 10
_UNSAVED = "[This is the text in the user's editor, which has unsaved changes. Commands see the file on disk.]"
_SAVE, _LEAVE = "Save them, then go on", "No, leave the file alone"


class Buffers:
    def __init__(self, agent: Agent, editor: Editor) -> None:
        self._agent, self._editor = agent, editor
        self._once_on_disk: defaultdict[Path, set[int]] = defaultdict(set)

    def follow(self) -> None:
        for tool in self._agent.tools:
            if tool.name == "read":
                self._agent.add_tool(self._through_editor(tool))
        self._agent.on("tool_call", self._before_change)

    def _through_editor(self, read: Tool) -> Tool:
        async def run(arguments: JsonObject, context: ToolContext) -> ToolResult | str:
            file = file_of(arguments["path"], context.cwd)
            if (text := await self._unsaved(file)) is None:
                return await read.run(arguments, context)
            await read.run({"path": arguments["path"], "limit": 1}, context)  # It raises if the file is out of bounds.
            with tempfile.NamedTemporaryFile("w", encoding="utf-8") as copy:
                copy.write(self._agent.mask(text))
                copy.flush()
                unconfined = ToolContext(context.cwd, context.output_folder, context.environ)
                try:
                    page = await read.run(arguments | {"path": copy.name}, unconfined)
                except ToolError as error:
                    page = ToolResult.of(str(error), is_error=True)
            page = ToolResult.of(page) if isinstance(page, str) else page
            # The copy is gone, so the model must not be sent to it.
            shown = [Text(part.text.replace(copy.name, str(file))) for part in page.content if isinstance(part, Text)]
            return ToolResult((*shown, Text(_UNSAVED)), is_error=page.is_error)

        return replace(read, run=run)

    async def _before_change(self, call: BeforeTool) -> Block | None:
        """In a hook, the saved changes count as the user's own, so that a restore protects them."""
        if call.name not in ("write", "edit") or self._agent.permissions == "read-only":
            return None
        file = file_of(call.arguments.get("path"), self._agent.cwd)
        if not file or await self._unsaved(file) is None:
            return None
        question = f"The model wants to change {file.name}, which has unsaved changes."
        if not (self._editor.can_save and await self._editor.ask(question, [_SAVE, _LEAVE]) == _SAVE):
            return Block(f"{file} has unsaved changes in the user's editor. Ask them to save it.")
        if (text := await self._unsaved(file)) is not None:  # They may have typed on.
            try:
                await self._editor.save(file, text)
            except RequestError as error:
                return Block(f"The user's editor could not save its changes to {file}: {error}. Ask them to save it.")
            self._once_on_disk[file].add(_fingerprint(text))
        return None

    async def _unsaved(self, file: Path | None) -> str | None:
        if not file or (saved := await asyncio.to_thread(_text_of, file)) is None:
            return None
        # An editor reloads a changed file a moment later. Until then its text is an earlier one of the disk's.
        self._once_on_disk[file].add(_fingerprint(saved))
        with suppress(TimeoutError):
            text = await asyncio.wait_for(self._editor.buffer(file), _PATIENCE_SECONDS)
            if text is not None and _fingerprint(text) not in self._once_on_disk[file]:
                return text
        return None


def _text_of(file: Path) -> str | None:
    """`None` for anything that an editor would not hold as it is."""
    with suppress(OSError, ValueError):
        if file.is_file() and file.stat().st_size <= MAX_BUFFER and "\0" not in (text := file.read_text("utf-8")):
            return text
    return None


def _fingerprint(text: str) -> int:
    """Editors differ in what they make of a BOM, of line ends and of the last one."""
    return hash(text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n"))
