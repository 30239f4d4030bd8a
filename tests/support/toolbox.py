"""Calling a tool as the loop does."""

import os

import jsonschema

from playfilo.agent.tool import ToolContext
from playfilo.history.messages import text_of

SECRET = "sk-test-0123456789abcdefghijklmnop"


def context_in(folder, **changes):
    fields = {"output_folder": folder.parent / "kept" / "output", "environ": dict(os.environ), "secrets": (SECRET,)}
    return ToolContext(folder, **fields | changes)


async def call(tool, folder, **arguments):
    jsonschema.validate(arguments, tool.parameters)
    return await tool.run(arguments, context_in(folder))


async def said(tool, folder, **arguments):
    return text_of((await call(tool, folder, **arguments)).content)
